"""Process-wide settings: temporary environment variables and the encoding of stdout."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper


@contextmanager
def set_environment_defaults(**defaults: str) -> Iterator[None]:
    """Set environment variables within the block, unless they are already set.

    Args:
        **defaults: Maps each variable's name to its default value.
    """
    unset_names = [name for name in defaults if name not in os.environ]
    for name in unset_names:
        os.environ[name] = defaults[name]
    try:
        yield
    finally:
        for name in unset_names:
            os.environ.pop(name, None)


def escape_unencodable_output() -> None:
    """Configure stdout to backslash-escape unencodable characters, as stderr does.

    Redirected output on Windows has a legacy encoding such as cp1252, which cannot encode "→".
    """
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
