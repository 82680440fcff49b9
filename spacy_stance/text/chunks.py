"""Splits a stream of texts into chunks whose prediction needs a bounded amount of memory."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

MAX_TEXTS = 2048
MAX_PAIRS = 20_000
MAX_CHARS = 1_000_000
_WINDOW_CHARS = 1024
"""The approximate length of a window. A long text has one pair per window and target."""


class TextWithTargets(Protocol):
    """The attributes from which `iter_chunks` estimates an item's cost."""

    @property
    def text(self) -> str:
        """The input text, whose length counts toward `MAX_CHARS`."""

    @property
    def targets(self) -> Sequence[str]:
        """The targets to predict for the text."""


def iter_chunks[T: TextWithTargets](
    items: Iterable[T], *, initial_size: int = MAX_TEXTS, max_size: int = MAX_TEXTS
) -> Iterator[list[T]]:
    """Yield chunks that double in size. A chunk ends early at `MAX_PAIRS` or `MAX_CHARS`.

    A small first chunk reports progress earlier, and large chunks need less padding.

    Args:
        items: The items, which are consumed lazily and in order.
        initial_size: The number of items in the first chunk.
        max_size: The maximum number of items in a later chunk.
    """
    chunk: list[T] = []
    size = initial_size
    pair_count = char_count = 0
    for item in items:
        chunk.append(item)
        pair_count += len(item.targets) * (1 + len(item.text) // _WINDOW_CHARS)
        char_count += len(item.text)
        if len(chunk) >= size or pair_count >= MAX_PAIRS or char_count >= MAX_CHARS:
            yield chunk
            chunk = []
            size = min(2 * size, max_size)
            pair_count = char_count = 0
    if chunk:
        yield chunk
