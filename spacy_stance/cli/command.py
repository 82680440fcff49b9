"""Behavior shared by all commands: argument parsing, and reliable handling of Ctrl-C."""

import signal
import sys
import threading
from _thread import interrupt_main
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from spacy_stance.cli.parameters import use_options
from spacy_stance.cli.terminal import print_message
from spacy_stance.environment import escape_unencodable_output

REPEAT_INTERVAL_SECONDS = 0.1


class Group(TyperGroup):
    """The top-level command."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Run a command with its arguments unexpanded.

        On Windows, Typer would expand `~`, variables and globs in every argument, targets included.
        """
        escape_unencodable_output()
        kwargs["windows_expand_args"] = False
        return super().main(*args, **kwargs)


class Command(TyperCommand):
    """A subcommand."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Reject a repeated single-value option in `args`, instead of using its last value."""
        _, _, occurrences = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(occurrences).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                print_message(
                    f"Error: {option.opts[0]} takes one value. Give it only once.", stderr=True
                )
                raise typer.Exit(1)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Run the command of `ctx`, formatting parameter names in its messages as CLI options."""
        # A message may name another command's option, as `report` does for `sample`.
        commands = [*ctx.find_root().command.commands.values(), self]
        parameters = [parameter for command in commands for parameter in command.params]
        with repeat_interrupts(), use_options(parameters):
            return super().invoke(ctx)


@contextmanager
def repeat_interrupts() -> Iterator[None]:
    """Repeat `KeyboardInterrupt` until the block exits, since a library import can suppress it."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    interrupted = threading.Event()
    finished = threading.Event()

    def repeat_interrupt() -> None:
        while not finished.wait(REPEAT_INTERVAL_SECONDS):
            interrupt_main()

    repeater = threading.Thread(target=repeat_interrupt, daemon=True)

    def handle_interrupt(*_: object) -> None:
        if not interrupted.is_set():
            interrupted.set()
            repeater.start()
        elif finished.is_set() or sys.exception() is not None:
            return  # Do not interrupt the cleanup after the first interrupt.
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        finished.set()
        if interrupted.is_set():
            repeater.join()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if interrupted.is_set():
            raise KeyboardInterrupt  # A library may have raised another exception type.
