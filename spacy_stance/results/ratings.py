"""Read the humor and offense scores that `rate` and `predict` write."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from spacy_stance.jobs.columns import CATEGORY_COLUMNS, INPUT_ROW, find_numbered_column, parse_score
from spacy_stance.jobs.metadata import read_metadata
from spacy_stance.jobs.targets import MAX_TARGETS
from spacy_stance.tables import Row, Table
from spacy_stance.tables.cells import is_blank, make_name_key, to_text
from spacy_stance.tables.table import has_predictions, make_row_error

RATING_COLUMNS = ["humor_probability", "humor_rating", "humor_offense"]


class RatedRow(NamedTuple):
    """A table row with its humor probability, humor rating and offense rating."""

    row: Row
    probability: float
    rating: float
    offense: float
    categories: tuple[float, ...] = ()
    """The probability of each of `CATEGORIES`. Empty if the table has no category columns."""

    @property
    def scores(self) -> tuple[float, ...]:
        """The values of `RATING_COLUMNS`, followed by `categories`."""
        return self.probability, self.rating, self.offense, *self.categories


def has_ratings(table: Table) -> bool:
    """Return whether `table` has all of `RATING_COLUMNS`."""
    return all(table.find_column(name) is not None for name in RATING_COLUMNS)


def iter_row_ratings(table: Table) -> Iterator[tuple[Row, RatedRow | None]]:
    """Yield each row of `table` with its scores, or with None if it is unrated."""
    has_categories = all(table.find_column(name) is not None for name in CATEGORY_COLUMNS)
    names = [*RATING_COLUMNS, *CATEGORY_COLUMNS] if has_categories else RATING_COLUMNS
    columns = [table.require_column(name, "") for name in names]
    return ((row, _parse_rating(table, row, columns)) for row in table.rows())


def iter_post_ratings(table: Table, text_index: int) -> Iterator[RatedRow | None]:
    """Yield each post's scores once, or None if it is unrated. The row order has no effect.

    Args:
        table: The results, which may have one row for each post and target.
        text_index: The index of the text column.
    """
    is_representative_row = _make_post_filter(table, text_index)
    return (rating for row, rating in iter_row_ratings(table) if is_representative_row(row))


def _make_post_filter(table: Table, text_index: int) -> Callable[[Row], bool]:
    """Return a predicate that selects one row per post from results with one row per target.

    Among rows with the same text and `input_row`, only those with the first target encountered are
    selected. Results from version 0.4.0 or earlier have no `input_row`, so the predicate is exact
    only for targets common to all posts. If their metadata lists such targets, the rows of other
    targets are skipped.
    """
    target_index = table.find_column("target") if has_predictions(table) else None
    if target_index is None:
        return lambda row: True
    input_row_index = find_numbered_column(table.columns, INPUT_ROW)
    metadata = read_metadata(table.path).stance_metadata
    if input_row_index is None and metadata.exists and not metadata.targets:
        return lambda row: True
    shared_targets = set(map(make_name_key, metadata.targets)) if input_row_index is None else set()
    normalize_target = lru_cache(maxsize=MAX_TARGETS)(make_name_key)
    first_targets: dict[int, str] = {}

    def is_representative_row(row: Row) -> bool:
        target = normalize_target(to_text(row.cells[target_index]))
        if shared_targets and target not in shared_targets:
            return False
        input_row = None if input_row_index is None else row.cells[input_row_index]
        post_key = hash((to_text(input_row), to_text(row.cells[text_index])))
        return first_targets.setdefault(post_key, target) == target

    return is_representative_row


def _parse_rating(table: Table, row: Row, columns: list[int]) -> RatedRow | None:
    cells = [row.cells[index] for index in columns]
    if all(map(is_blank, cells)):
        return None
    category_cells = cells[len(RATING_COLUMNS) :]
    if category_cells and all(map(is_blank, category_cells)):
        problem = (
            "it has a rating and no categories, so the table may mix the results of two raters. "
            "Rate all the texts with one rater."
        )
        raise make_row_error(table.path, row.number, problem)
    try:
        scores = [parse_score(cell) for cell in cells]
    except ValueError:
        scores = [math.nan]
    if not all(map(math.isfinite, scores)):
        names = ", ".join(table.columns[index] for index in columns)
        problem = f"one of {names} is not a model's score. Rate the file again."
        raise make_row_error(table.path, row.number, problem)
    probability, rating, offense, *categories = scores
    return RatedRow(row, probability, rating, offense, tuple(categories))
