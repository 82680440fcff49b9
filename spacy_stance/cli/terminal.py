"""Print to a terminal. User text is never interpreted as markup or escape codes."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Column, Table

from spacy_stance.cli.parameters import format_parameters
from spacy_stance.errors import InputWarning, SpacyStanceError

LOG_INTERVAL_SECONDS = 30
"""The interval between progress lines when stderr is not a terminal."""
_PRINTED_WARNINGS: set[str] = set()


def _create_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_message(*lines: str, stderr: bool = False) -> None:
    """Print messages, converting the Python parameters in them to command-line options.

    Args:
        *lines: The messages.
        stderr: Whether to print to standard error.
    """
    print_verbatim(*map(format_parameters, lines), stderr=stderr)


def print_verbatim(*lines: str, stderr: bool = False) -> None:
    """Print lines that contain user text, replacing only their control characters.

    Args:
        *lines: The lines.
        stderr: Whether to print to standard error.
    """
    for line in lines:
        _create_console(stderr).print(_replace_control_characters(line), soft_wrap=True)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table to standard output.

    Args:
        title: The line above the table.
        header: The column names.
        rows: The cells, which are converted to strings.
    """
    print_verbatim("", title)
    table = Table(
        *(Column(_replace_control_characters(name), overflow="fold") for name in header),
        box=box.SIMPLE_HEAD,
    )
    table.show_edge = table.pad_edge = False
    for row in rows:
        table.add_row(*map(_replace_control_characters, row))
    _create_console().print(table)


def handle_user_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that a user error prints a message and exits without a traceback."""

    @wraps(command)
    def run_command(*args: object, **kwargs: object) -> None:
        try:
            with _print_warnings():
                command(*args, **kwargs)
        except BrokenPipeError:
            raise  # The reader closed the pipe, as `| head` does. Typer exits silently.
        except (SpacyStanceError, OSError) as error:
            print_message(f"Error: {error}", stderr=True)
            raise typer.Exit(1) from error

    return run_command


def filter_unprinted_notes(notes: Iterable[str]) -> list[str]:
    """Return the `notes` that the running command has not already printed as warnings."""
    return [note for note in notes if note not in _PRINTED_WARNINGS]


@contextmanager
def _print_warnings() -> Iterator[None]:
    """Within the block, print each Python warning as a message, without its source line."""

    def print_warning(message: Warning | str, *_: object, **__: object) -> None:
        _PRINTED_WARNINGS.add(str(message))
        print_message(f"Warning: {message}", stderr=True)

    _PRINTED_WARNINGS.clear()
    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = print_warning
        yield


@contextmanager
def show_progress_bar(units: str = "pairs") -> Iterator[Callable[[int, int], None]]:
    """Yield a progress callback that shows the throughput and the remaining time.

    Args:
        units: The plural name of a unit of work.
    """
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console = _create_console(stderr=True)
    with Progress(
        *columns, console=console, speed_estimate_period=3600, disable=not console.is_terminal
    ) as bar:
        task_id = bar.add_task("Validating the input", total=None)
        last_log_time = bar.get_time()

        def update_bar(completed: int, total: int) -> None:
            nonlocal last_log_time
            task = bar.tasks[0]
            if task.total is None:  # Exclude resumed units from the throughput.
                bar.reset(task_id, total=total, completed=completed, description="Scoring")
                return
            bar.update(task_id, completed=completed)
            if task.speed:
                bar.update(task_id, description=f"{task.speed:,.1f} {units}/s")
            if bar.disable and task.speed and bar.get_time() - last_log_time > LOG_INTERVAL_SECONDS:
                last_log_time, remaining = bar.get_time(), TimeRemainingColumn().render(task)
                print_message(
                    f"{completed:,} of {total:,}, {task.description}, {remaining} remaining",
                    stderr=True,
                )

        yield update_bar


def _replace_control_characters(value: object) -> str:
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in str(value))
