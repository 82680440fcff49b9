"""Prints a status message if an operation runs for longer than `MESSAGE_DELAY_SECONDS`."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

MESSAGE_DELAY_SECONDS = 3.0


@contextmanager
def print_message_after_delay(message: str) -> Iterator[threading.Timer]:
    """Print `message` to stderr if the block runs for longer than `MESSAGE_DELAY_SECONDS`.

    Args:
        message: The status message that describes the running operation.
    """
    timer = threading.Timer(MESSAGE_DELAY_SECONDS, print, [message], {"file": sys.stderr})
    timer.start()
    try:
        yield timer
    finally:
        timer.cancel()
        timer.join()
