"""Validate every input row before the model loads, so that invalid input fails early."""

from collections.abc import Iterator
from dataclasses import dataclass

from spacy_stance.errors import DataError
from spacy_stance.jobs.columns import Cells
from spacy_stance.jobs.corpus import Corpus
from spacy_stance.tables.cells import to_text
from spacy_stance.tables.formats import TableFormat
from spacy_stance.tables.formula_escaping import escape_formula
from spacy_stance.tables.posts import is_missing_value, is_truncated
from spacy_stance.tables.table import RowTooLargeError, TableContent, make_row_error


@dataclass
class RowCounts:
    """The row counts of a job. All except `output_rows` count input rows.

    Attributes:
        input_rows: The rows read.
        output_rows: The rows written: one per input row and target.
        without_text: The rows whose text is blank or missing.
        without_target: The rows with a text, whose per-row target is blank or missing.
        like_formulas: The rows with a cell that a spreadsheet would evaluate as a formula.
        marked_missing: The subset of `without_text` with a missing value such as `NA`.
        truncated: The rows whose text the export truncated, such as a long retweet.
    """

    input_rows: int = 0
    output_rows: int = 0
    without_text: int = 0
    without_target: int = 0
    like_formulas: int = 0
    marked_missing: int = 0
    truncated: int = 0


def count_rows(corpus: Corpus, output_format: TableFormat) -> RowCounts:
    """Count the rows, and raise a `DataError` for the first invalid one.

    Args:
        corpus: The input.
        output_format: Formula-like cells are counted only if this format evaluates them.
    """
    counts = RowCounts()
    for row, text, targets, _ in corpus.iterate_posts():
        counts.input_rows += 1
        counts.output_rows += len(targets)
        counts.truncated += is_truncated(text)
        if not text:
            counts.without_text += 1
            counts.marked_missing += is_missing_value(to_text(row.cells[corpus.text_index]))
        elif "" in targets:
            counts.without_target += 1
        if output_format.evaluates_formulas:
            cells = list(map(to_text, row.cells))
            counts.like_formulas += list(map(escape_formula, cells)) != cells
    if not counts.input_rows:
        raise DataError(f"{corpus.table.path} has a header but no rows. Export it again.")
    return counts


def check_output_limits(corpus: Corpus, output_format: TableFormat) -> None:
    """Raise a `DataError` for a row that exceeds the limits of the output format.

    Args:
        corpus: The input.
        output_format: The format of the results file.
    """
    if output_format.check_limits is None:
        return
    row_number = 1

    def iterate_rows() -> Iterator[Cells]:
        nonlocal row_number
        for post, _, cells in corpus.iterate_pairs():
            row_number = post.row.number
            yield cells

    content = TableContent(corpus.get_output_columns([]), iterate_rows, corpus.table.arrow_types)
    try:
        output_format.check_limits(content)
    except RowTooLargeError as error:
        raise make_row_error(corpus.table.path, row_number, str(error)) from error
