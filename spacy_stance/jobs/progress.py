"""The progress callback of a job, and its default implementation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

type ProgressCallback = Callable[[int, int], None]
"""Receives the completed and the total number of distinct pairs."""


@contextmanager
def show_tqdm_progress(unit: str) -> Iterator[ProgressCallback]:
    """Yield a callback that updates a progress bar in a notebook or a terminal.

    Args:
        unit: The name of one unit of work, such as "pair".
    """
    with tqdm(desc="Scoring", unit=unit) as bar:

        def update_bar(completed: int, total: int) -> None:
            bar.total = total
            bar.update(completed - bar.n)

        yield update_bar
