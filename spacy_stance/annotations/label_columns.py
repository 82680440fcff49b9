"""Identify the text, target, label and sampling columns of a labelled table."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from spacy_stance.annotations.items import PROVENANCE_COLUMN, STRATUM_COLUMN, STRATUM_SIZE_COLUMN
from spacy_stance.annotations.spellings import make_spelling_key
from spacy_stance.jobs.metadata import Metadata, read_verified_metadata
from spacy_stance.tables import LabelledForm
from spacy_stance.tables.cells import is_blank, normalize_whitespace, to_printable
from spacy_stance.tables.nested import expand_field
from spacy_stance.tables.posts import TEXT_COLUMN_HINT, ContextSource, resolve_context_source
from spacy_stance.tables.table import (
    ADJUDICATED_COLUMN,
    CONTEXT_COLUMN,
    RESULT_ROW_COLUMN,
    Table,
    has_predictions,
)

ANNOTATOR_NAME_COLUMNS = ("coder", "annotator", "rater")
ANNOTATOR_COLUMN = re.compile(r"(label|coder|annotator|rater)[ _.-]*(?!s$)(?=\w)", re.IGNORECASE)
"""Matches the prefix of an annotator column name, such as `label_ann` or `coder 2`."""
UNAMBIGUOUS_ANNOTATOR_COLUMN = re.compile(r"coder|annotator|rater|label[ _-]*[0-9]{1,2}$", re.I)
NON_ANNOTATOR_WORDS = {
    *("old", "orig", "original", "prev", "previous", "backup", "bak", "copy", "draft"),
    *("model", "pred", "predicted", "prediction", "auto", "llm", "gpt", "chatgpt"),
}
"""Column name keywords that indicate superseded or machine-generated labels."""


@dataclass(frozen=True)
class LabelColumns:
    """Column indices in `table`. `labels` is keyed by annotator name."""

    table: Table
    text: int
    target: int | None
    labels: dict[str, int]
    context: ContextSource
    annotator: int | None
    adjudicated: int | None
    result_row: int | None
    stratum: tuple[int, int] | None
    provenance: int | None


def find_label_columns(
    table: Table, form: LabelledForm, spellings: Mapping[str, str]
) -> LabelColumns:
    """Return the indices of a labelled table's columns.

    Args:
        table: The labelled table.
        form: The caller's column options.
        spellings: The recognized labels, which distinguish a column of labels from one of comments.
    """
    result_row = table.find_column(RESULT_ROW_COLUMN)
    table, text = expand_field(
        table, form.text_column if result_row is None else "text", TEXT_COLUMN_HINT
    )
    table, target = _find_target_column(table, form)
    label_names = form.get_label_columns()
    if not label_names:
        label_names, warnings = _infer_label_columns(table, spellings)
        table = replace(table, warnings=[*table.warnings, *warnings])
    labels = {}
    for name in label_names:
        table, index = expand_field(table, name, "Name the column of labels with `label_column`.")
        labels[re.sub(r"(?i)^label[ _.-]+(?=\D)", "", normalize_whitespace(name))] = index
    table, context_source = _find_context(table, form)
    annotator_indices = (table.find_column(name) for name in ANNOTATOR_NAME_COLUMNS)
    annotator = next(
        (
            index
            for index in annotator_indices
            if index is not None and index not in labels.values()
        ),
        None,
    )
    adjudicated = table.find_column(ADJUDICATED_COLUMN)
    if (
        adjudicated is not None
        and result_row is None
        and not _filter_label_columns(table, [adjudicated], spellings)
    ):
        adjudicated = None
    stratum = None
    if (
        table.find_column(STRATUM_COLUMN) is not None
        or table.find_column(STRATUM_SIZE_COLUMN) is not None
    ):
        hint = "It holds the sample's weights. Copy it back from the file that `sample` wrote."
        stratum = (
            table.require_column(STRATUM_COLUMN, hint),
            table.require_column(STRATUM_SIZE_COLUMN, hint),
        )
    return LabelColumns(
        table,
        text,
        target,
        labels,
        context_source,
        annotator,
        adjudicated,
        result_row,
        stratum,
        table.find_column(PROVENANCE_COLUMN),
    )


def _infer_label_columns(table: Table, spellings: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Return the names of the columns that hold annotators' labels, and any warnings.

    Raises:
        DataError: It is ambiguous whether a column contains a second annotator's labels.
    """
    defaults = ["label", "gold"] if has_predictions(table) else ["label", "gold", "stance"]
    primary = [name for name in defaults if table.find_column(name) is not None][:1]
    if primary and table.find_column(RESULT_ROW_COLUMN) is None:
        return primary, []
    candidates = [
        index
        for index, name in enumerate(table.columns)
        if ANNOTATOR_COLUMN.match(normalize_whitespace(name))
    ]
    additional = [
        table.columns[index] for index in _filter_label_columns(table, candidates, spellings)
    ]
    ignored = [name for name in additional if _is_non_annotator_column(name)]
    additional = [name for name in additional if name not in ignored]
    ambiguous = [
        name
        for name in additional
        if not UNAMBIGUOUS_ANNOTATOR_COLUMN.match(normalize_whitespace(name))
    ]
    if (
        primary
        and ambiguous
        and _filter_label_columns(table, [table.require_column(primary[0], "")], spellings)
    ):
        raise table.make_column_error(
            f"has labels in {primary[0]!r} and in {ambiguous[0]!r}, "
            "which may not be an annotator's",
            "Name each annotator's column with `label_column`.",
        )
    warnings = [
        f"Ignored the column {to_printable(name, 60)!r}. If it is an annotator's, name every "
        "annotator's column with `label_column`."
        for name in ignored
    ]
    return [*primary, *additional] or ["label"], warnings


def _is_non_annotator_column(name: str) -> bool:
    words = re.findall("[a-z]+|[A-Z][a-z]+|[A-Z]+", name)
    return not NON_ANNOTATOR_WORDS.isdisjoint(map(str.lower, words))


def _filter_label_columns(
    table: Table, indices: list[int], spellings: Mapping[str, str]
) -> list[int]:
    """Return the column `indices` in which most non-blank cells are valid labels."""
    label_margins = Counter[int]()
    for row in table.rows() if indices else ():
        for index in indices:
            if not is_blank(row.cells[index]):
                label_margins[index] += (
                    1 if make_spelling_key(row.cells[index]) in spellings else -1
                )
    return [index for index in indices if label_margins[index] > 0]


def _find_context(table: Table, form: LabelledForm) -> tuple[Table, ContextSource]:
    """Find the context that `form` sets, or else the prediction context recorded in `table`."""
    if form.about or form.about_column:
        return resolve_context_source(table, form.about, form.about_column)
    if table.find_column(CONTEXT_COLUMN) is not None:
        return resolve_context_source(table, None, CONTEXT_COLUMN)
    metadata = read_verified_metadata(table) if has_predictions(table) else Metadata()
    stance_metadata = metadata.stance_metadata
    return resolve_context_source(table, stance_metadata.about, stance_metadata.about_column)


def _find_target_column(table: Table, form: LabelledForm) -> tuple[Table, int | None]:
    if form.target is None:
        hint = "Name the column of targets with `target_column`, or give one for all with `target`."
        return expand_field(table, form.target_column, hint)
    if table.find_column(form.target_column) is not None:
        raise table.make_column_error("has its own targets", "Leave out `target`.")
    return table, None
