"""Load the predictions and other columns of results into arrays, in one pass."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, compress

import numpy as np
import pandas as pd
import pyarrow as pa

from spacy_stance.records import MAX_TEXT_CHARS
from spacy_stance.results.columns import BATCH_ROWS, ColumnReader, canonicalize_spellings
from spacy_stance.results.reader import ResultsTable
from spacy_stance.tables import Row
from spacy_stance.tables.cells import is_blank, to_text
from spacy_stance.tables.posts import get_row_text


@dataclass(frozen=True)
class PredictionArrays:
    """The rows of the results that have a prediction. Arrays have the shape (rows,).

    Attributes:
        row_numbers: Each row's number in its file, as displayed in a spreadsheet.
        positions: The row's 1-based position among the data rows.
        input_rows: The position of the row's source in the input table. It equals `positions` for
            results from version 0.4.0 or earlier.
        targets: The row's target.
        stances: The index of the row's predicted label.
        scores: (rows, labels) The probabilities.
        relevance: The probability that the row's text is about the row's target, or NaN.
        texts: The row's text, cached to avoid parsing the file a second time.
        contexts: The context used for the row's prediction, or "".
        is_training_text: Whether the row's text is in the model's fine-tuning data.
        columns: The requested columns, as `ColumnReader` returns them.
        retained_rows: The complete rows that `retained_numbers` selected, by position.
        unpredicted_count: The number of rows that have no prediction.
    """

    row_numbers: pd.Index
    positions: np.ndarray
    input_rows: np.ndarray
    targets: pd.Categorical
    stances: np.ndarray
    scores: np.ndarray
    relevance: np.ndarray
    texts: pd.Series
    contexts: pd.Series
    is_training_text: np.ndarray
    columns: dict[str, pd.Series]
    retained_rows: dict[int, Row]
    unpredicted_count: int

    def __len__(self) -> int:
        return len(self.row_numbers)

    def get_canonical_order(self) -> np.ndarray:
        """Return the row indices in a canonical order, invariant to the file's row order."""
        return np.lexsort((self.targets.codes, self.input_rows))


def load_predictions(
    results: ResultsTable,
    column_names: Collection[str] = (),
    retained_numbers: Collection[int] = (),
) -> PredictionArrays:
    """Load the rows of `results` that have a prediction, reading the table once.

    Args:
        results: The results table.
        column_names: The names or nested field paths of additional columns to load.
        retained_numbers: The positions or `input_row` values of the rows to retain in full.
    """
    reader = ColumnReader(results.table, column_names)
    retained_rows: dict[int, Row] = {}
    retained = np.array(list(retained_numbers), dtype=float)
    labels = results.labels
    batches, targets, texts, contexts, row_count = [], [], [], [], 0
    is_training_text: list[bool] = []
    for batch in batched(results.table.rows(), BATCH_ROWS, strict=False):
        has_prediction = [
            (cell := row.cells[results.stance_index]) in labels or not is_blank(cell)
            for row in batch
        ]
        positions = np.flatnonzero(has_prediction) + row_count + 1
        row_count += len(batch)
        if rows := list(compress(batch, has_prediction)):
            reader.read_batch(rows)
            targets.append(_read_strings(rows, results.target_index))
            texts.append(_read_texts(results, rows))
            contexts.append(_read_contexts(results, rows))
            is_training_text += results.find_training_rows(rows)
            row_numbers, input_rows, *outputs = _parse_batch(results, rows, positions)
            batches.append((positions, row_numbers, input_rows, *outputs))
            is_retained = np.isin(positions, retained) | np.isin(input_rows, retained)
            retained_rows |= {int(positions[i]): rows[i] for i in np.flatnonzero(is_retained)}
    if not batches:
        raise results.make_no_predictions_error()
    positions, row_numbers, input_rows, stances, scores, relevance = (
        np.concatenate(parts) for parts in zip(*batches, strict=True)
    )
    return PredictionArrays(
        pd.Index(row_numbers),
        positions,
        np.where(input_rows > 0, input_rows, positions).astype(int),
        pd.Categorical(canonicalize_spellings(pd.concat(targets))),
        stances,
        scores,
        relevance,
        pd.concat(texts, ignore_index=True),
        pd.concat(contexts, ignore_index=True),
        np.array(is_training_text),
        reader.get_columns(),
        retained_rows,
        row_count - len(row_numbers),
    )


def _read_strings(rows: Sequence[Row], index: int) -> pd.Series:
    """Return the column at `index` as strings. Arrow converts a string column in one call."""
    cells = [row.cells[index] for row in rows]
    with suppress(pa.ArrowException, UnicodeError):
        return pd.Series(pa.array(cells, pa.large_string()).fill_null(""), dtype="str")
    return pd.Series(list(map(to_text, cells)), dtype="str")


def _read_texts(results: ResultsTable, rows: list[Row]) -> pd.Series:
    texts = _read_strings(rows, results.text_index)
    for index in np.flatnonzero(texts.str.len() > MAX_TEXT_CHARS):
        # `get_row_text` raises an error with the row number.
        get_row_text(results.table, rows[index], results.text_index)
    return texts


def _read_contexts(results: ResultsTable, rows: list[Row]) -> pd.Series:
    if results.context_source.column is None:
        return pd.Series(results.context_source.default or "", range(len(rows)), "str")
    return pd.Series([results.get_context(row) or "" for row in rows], dtype="str")


def _parse_batch(results: ResultsTable, rows: list[Row], positions: np.ndarray) -> list[np.ndarray]:
    """Return the row numbers, input rows, stances, scores and relevance of `rows`."""
    label_indices = {label: index for index, label in enumerate(results.labels)}
    row_numbers = np.array([row.number for row in rows])
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        stances = np.array([label_indices[row.cells[results.stance_index]] for row in rows])
        scores = np.column_stack([_read_floats(rows, i) for i in results.score_indices.values()])
        relevance, input_rows = (
            np.full(len(rows), np.nan) if index is None else _read_floats(rows, index)
            for index in (results.relevance_index, results.input_row_index)
        )
        if np.all((scores >= 0) & (scores <= 1)) and not np.any((relevance < 0) | (relevance > 1)):
            return [row_numbers, input_rows, stances, scores, relevance]
    # A batch with decimal commas, stray spaces or an invalid cell is parsed row by row.
    parsed = list(map(results.parse_row, positions.tolist(), rows, strict=True))
    return [
        row_numbers,
        np.array([results.get_input_row(result) for result in parsed], dtype=float),
        np.array([label_indices[result.stance.label] for result in parsed]),
        np.array([list(result.stance.scores.values()) for result in parsed]),
        np.array([result.stance.relevance for result in parsed], dtype=float),
    ]


def _read_floats(rows: list[Row], index: int) -> np.ndarray:
    return np.fromiter(map(float, [row.cells[index] for row in rows]), float, len(rows))
