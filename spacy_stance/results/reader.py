"""Open the output of `predict`, and parse its rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from spacy_stance.errors import DataError
from spacy_stance.jobs.columns import (
    INPUT_ROW,
    IS_TRAINING_TEXT,
    RELEVANCE,
    find_numbered_column,
    parse_score,
)
from spacy_stance.jobs.metadata import Metadata, read_verified_metadata
from spacy_stance.jobs.model import MULTILINGUAL_HINT
from spacy_stance.records import Stance
from spacy_stance.tables import Row, Table, open_table
from spacy_stance.tables.cells import NameCanonicalizer, is_blank, normalize_whitespace, to_text
from spacy_stance.tables.dataframes import Frame, convert_frame_to_table, is_frame
from spacy_stance.tables.posts import TEXT_COLUMN_HINT, ContextSource, get_row_text
from spacy_stance.tables.table import make_row_error
from spacy_stance.text_keys import contains_text

TRUE_VALUES = ("true", "1", "1.0")
RESULTS_HINT = "Give a file that `spacy-stance predict` wrote."


class ResultRow(NamedTuple):
    """A parsed row of results. `position` is the 1-based position among the data rows."""

    position: int
    row: Row
    text: str
    stance: Stance


@dataclass(frozen=True)
class ResultsTable:
    """A table of results with the indices of its columns. Iterating yields its predicted rows.

    Attributes:
        table: The underlying table.
        metadata: The metadata of the job that predicted the stance columns.
        text_index: The index of the text column.
        target_index: The index of the target column.
        stance_index: The index of the predicted label's column.
        score_indices: The index of each label's probability column.
        relevance_index: The index of the relevance column, if there is one.
        context_source: The constant context, or the column of contexts.
        subset: If set, only these rows are streamed, by position, and the file is not read.
    """

    table: Table
    metadata: Metadata
    text_index: int
    target_index: int
    stance_index: int
    score_indices: dict[str, int]
    relevance_index: int | None
    context_source: ContextSource
    subset: dict[int, Row] | None = None

    @property
    def labels(self) -> list[str]:
        """The model's labels, in column order."""
        return list(self.score_indices)

    def __iter__(self) -> Iterator[ResultRow]:
        """Stream the rows that have a prediction."""
        result = None
        for result in self.select_rows(lambda position, row: True):
            yield result
        if result is None:
            raise self.make_no_predictions_error()

    def select_rows(self, is_selected: Callable[[int, Row], bool]) -> Iterator[ResultRow]:
        """Parse and yield the predicted rows for which `is_selected(position, row)` is true."""
        rows = enumerate(self.table.rows(), 1) if self.subset is None else self.subset.items()
        for position, row in rows:
            if is_selected(position, row) and not is_blank(row.cells[self.stance_index]):
                yield self.parse_row(position, row)

    def parse_row(self, position: int, row: Row) -> ResultRow:
        """Parse `row`, which has a prediction and is at the 1-based `position`."""
        target = self._target_canonicalizer(row.cells[self.target_index])
        stance = self._parse_stance(row, target, normalize_whitespace(row.cells[self.stance_index]))
        return ResultRow(position, row, get_row_text(self.table, row, self.text_index), stance)

    def make_no_predictions_error(self) -> DataError:
        """Return the error for results in which no row has a prediction."""
        hint = MULTILINGUAL_HINT if self.metadata.other_language else RESULTS_HINT
        return DataError(f"{self.table.path} has no row with an answer. {hint}")

    def get_context(self, row: Row) -> str | None:
        """Return the context that the text of `row` was predicted with, if any."""
        return self.context_source.get_context(self.table, row)

    def get_input_row(self, result: ResultRow) -> int | None:
        """Return the input row number of `result`, which is not recorded up to version 0.4.0."""
        number = self.read_input_row(result.row)
        return int(number) if number.isdecimal() else None

    def read_input_row(self, row: Row) -> str:
        """Return the `input_row` cell of `row`, or "" if the column is absent."""
        if self.input_row_index is None:
            return ""
        return to_text(row.cells[self.input_row_index]).strip().removesuffix(".0")

    def is_training_text(self, result: ResultRow) -> bool:
        """Return True if the text of `result` is in the model's fine-tuning data."""
        return self.find_training_rows([result.row])[0]

    def find_training_rows(self, rows: Sequence[Row]) -> list[bool]:
        """Return whether the text of each of `rows` is in the model's fine-tuning data."""
        index = self.table.find_column(IS_TRAINING_TEXT)
        hashes = self._training_hashes
        if index is None and not hashes:
            return [False] * len(rows)
        flags = ("" if index is None else normalize_whitespace(row.cells[index]) for row in rows)
        return [
            flag.casefold() in TRUE_VALUES
            or contains_text(hashes, get_row_text(self.table, row, self.text_index))
            for flag, row in zip(flags, rows, strict=True)
        ]

    @cached_property
    def _target_canonicalizer(self) -> NameCanonicalizer:
        return NameCanonicalizer()

    @cached_property
    def input_row_index(self) -> int | None:
        """The index of the `input_row` column, which is absent up to version 0.4.0."""
        return find_numbered_column(self.table.columns, INPUT_ROW)

    @cached_property
    def _training_hashes(self) -> frozenset[str]:
        return frozenset(self.metadata.tuned_on)

    def _parse_relevance(self, row: Row) -> float | None:
        """Return the relevance of `row`, or None if the cell is not a probability."""
        if self.relevance_index is not None:
            with suppress(ValueError):
                return _parse_probability(row.cells[self.relevance_index])
        return None

    def _parse_stance(self, row: Row, target: str, label: str) -> Stance:
        try:
            scores = {
                name: _parse_probability(row.cells[index])
                for name, index in self.score_indices.items()
            }
            return Stance(
                target, label, scores[label], scores, relevance=self._parse_relevance(row)
            )
        except (KeyError, ValueError) as error:
            problem = f"its stance or a probability is not a model's answer ({error})."
            raise make_row_error(
                self.table.path, row.number, f"{problem} {RESULTS_HINT}"
            ) from error


def open_results(
    path: str | Path | Frame, text_column: str | None = None, encoding: str | None = None
) -> ResultsTable:
    """Open the output of `predict`. Iterating yields each predicted row with its `Stance`.

    Args:
        path: A results file or DataFrame.
        text_column: The name of the text column. By default it is read from the metadata file.
        encoding: The encoding of a text file. By default it is detected.
    """
    return find_result_columns(*open_table_with_metadata(path, encoding), text_column)


def open_table_with_metadata(
    path: str | Path | Frame, encoding: str | None = None
) -> tuple[Table, Metadata]:
    """Open a table, and verify that its metadata matches. A DataFrame has empty metadata.

    Args:
        path: A results file or DataFrame.
        encoding: The encoding of a text file. By default it is detected.
    """
    if is_frame(path):
        return convert_frame_to_table(path), Metadata()
    table = open_table(path, "stance", encoding=encoding)
    return table, read_verified_metadata(table)


def find_result_columns(
    table: Table, file_metadata: Metadata, text_column: str | None
) -> ResultsTable:
    """Locate the text, target and prediction columns of a table.

    Args:
        table: The results.
        file_metadata: The metadata of `table`, which may describe a later `rate` job.
        text_column: The name of the text column, or None to read it from `file_metadata`.
    """
    metadata = file_metadata.stance_metadata
    stance_index = table.require_column("stance", RESULTS_HINT)
    following = map(normalize_whitespace, table.columns[stance_index + 1 :])
    labels = metadata.labels or [name[2:] for name in following if name.startswith("p_")]
    if not labels:
        raise table.make_column_error("has no probabilities, such as 'p_favor'", RESULTS_HINT)
    context_column = metadata.about_column
    context_index = table.require_column(context_column, RESULTS_HINT) if context_column else None
    return ResultsTable(
        table,
        metadata,
        text_index=find_text_column(
            table, metadata if metadata.exists else file_metadata, text_column
        ),
        target_index=table.require_column("target", RESULTS_HINT),
        stance_index=stance_index,
        score_indices={label: table.require_column(f"p_{label}", RESULTS_HINT) for label in labels},
        relevance_index=_find_relevance_column(table.columns, stance_index, metadata),
        context_source=ContextSource(metadata.about, context_index),
    )


def find_text_column(table: Table, metadata: Metadata, name: str | None) -> int:
    """Return the index in `table` of the column `name`, or else of `metadata.text_column`."""
    return table.require_column(name or metadata.text_column, TEXT_COLUMN_HINT)


def _find_relevance_column(columns: list[str], stance_index: int, metadata: Metadata) -> int | None:
    """Return the relevance column's index. Without metadata, the column must follow `stance`."""
    if metadata.exists:
        name = metadata.relevance_column
        return columns.index(name) if name in columns else None
    following = range(stance_index, len(columns))
    return next(
        (index for index in following if columns[index].partition(".")[0] == RELEVANCE), None
    )


def _parse_probability(cell: object) -> float:
    value = parse_score(cell)
    if not 0 <= value <= 1:
        raise ValueError(f"{value} is not between 0 and 1")
    return value
