"""The columns that a job adds, and the conversion of predictions to their cells."""

import re
from collections.abc import Sequence
from typing import Any

from spacy_stance.records import CATEGORIES, Humor, Stance

type ColumnTypes = dict[str, type]
"""Maps each column's name to the type of its cells."""
type Cells = list[Any]
"""Consecutive cells of one row. Each has its column's type, or is None."""

DECIMALS = 6
RELEVANCE = "stance_relevance"
INPUT_ROW = "input_row"
"""The column of 1-based input row numbers. The header and blank lines are not counted."""
IS_TRAINING_TEXT = "is_training_text"
"""The column that flags fine-tuning texts. It is added only for a fine-tuned model."""
HUMOR_COLUMNS: ColumnTypes = {
    "is_humor": bool,
    "humor_probability": float,
    "humor_rating": float,
    "humor_controversy": float,
    "humor_offense": float,
}
"""The rater's column types. Each name, without the prefix `humor_`, is a field of `Humor`."""
CATEGORY_COLUMNS: ColumnTypes = {f"humor_{name}": float for name in CATEGORIES}
"""The column types of `Humor.categories`. They are added only for a rater that has categories."""
EVIDENCE_COLUMNS: ColumnTypes = {
    "humor_evidence": str,
    "humor_evidence_start": int,
    "humor_evidence_end": int,
    "humor_evidence_offense": float,
}


def get_stance_columns(labels: Sequence[str], has_relevance: bool) -> ColumnTypes:
    """Return the label column, followed by the score columns.

    Args:
        labels: The model's labels. Each gets a probability column.
        has_relevance: Whether to add the relevance column.
    """
    score_columns = [f"p_{label}" for label in labels]
    if has_relevance:
        score_columns.append(RELEVANCE)
    return {"stance": str, **dict.fromkeys(score_columns, float)}


def build_stance_cells(stance: Stance, labels: Sequence[str]) -> Cells | None:
    """Return the cells of the stance columns.

    Args:
        stance: The prediction.
        labels: The model's labels, in column order.

    Returns:
        The cells, or None for a text without words if the model has no neutral label.
    """
    if stance.label not in labels:
        return None
    scores = [stance.scores[label] for label in labels]
    if stance.relevance is not None:
        scores.append(stance.relevance)
    return [stance.label, *map(_round_score, scores)]


def build_humor_cells(humor: Humor) -> Cells:
    """Return the cells of `HUMOR_COLUMNS`, and of `CATEGORY_COLUMNS` if `humor` has categories."""
    scores = [getattr(humor, name.removeprefix("humor_")) for name in HUMOR_COLUMNS]
    if humor.categories:
        scores += [humor.categories[name] for name in CATEGORIES]
    return list(map(_round_score, scores))


def build_evidence_cells(humor: Humor) -> Cells:
    """Return the cells of `EVIDENCE_COLUMNS`, which are None if `humor` has no evidence."""
    if not humor.evidence:
        return [None] * len(EVIDENCE_COLUMNS)
    [sentence] = humor.evidence
    return [sentence.text, sentence.start_char, sentence.end_char, _round_score(sentence.score)]


def has_column_types(cells: Sequence[object], columns: ColumnTypes) -> bool:
    """Return whether `cells` are all None, or all have the types in `columns`.

    Args:
        cells: The values to check.
        columns: The expected types, in the same order.
    """
    is_empty = all(cell is None for cell in cells)
    return is_empty or all(map(isinstance, cells, columns.values(), strict=False))


def parse_score(cell: object) -> float:
    """Parse `cell` as a score, treating a comma as a spreadsheet's decimal separator."""
    return float(str(cell).replace(",", "."))


def find_numbered_column(columns: Sequence[str], name: str) -> int | None:
    """Return the index of the column that a job added, or None.

    Args:
        columns: The header of the results.
        name: The base name. Among `name`, `name.1`, `name.2`..., the highest suffix is selected.
    """
    index_by_suffix = {}
    for index, column in enumerate(columns):
        if match := re.fullmatch(rf"{name}(?:\.(\d+))?", column):
            index_by_suffix[int(match[1] or 0)] = index
    return index_by_suffix[max(index_by_suffix)] if index_by_suffix else None


def _round_score(value: float) -> float:
    return value if isinstance(value, bool) else round(float(value), DECIMALS)
