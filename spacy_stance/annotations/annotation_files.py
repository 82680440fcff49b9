"""Collect the annotations of each text and target, across columns, repeated rows and files."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from spacy_stance.annotations.items import (
    MAX_LABELLED_ROWS,
    PROVENANCE_ADAPTER,
    PROVENANCE_COLUMN,
    STRATUM_COLUMN,
    STRATUM_SIZE_COLUMN,
    UNRELATED,
    UNSURE,
    AnnotatedItem,
    Stratum,
    list_label_choices,
    make_ascii_key,
)
from spacy_stance.annotations.label_columns import LabelColumns, find_label_columns
from spacy_stance.annotations.spellings import build_label_spellings, make_spelling_key
from spacy_stance.errors import DataError, InputError
from spacy_stance.tables import LabelledForm
from spacy_stance.tables.cells import (
    NameCanonicalizer,
    is_blank,
    make_name_key,
    normalize_whitespace,
    to_printable,
    to_text,
)
from spacy_stance.tables.dataframes import Frame, convert_frame_to_table, is_frame
from spacy_stance.tables.formats import open_table
from spacy_stance.tables.posts import get_row_target, get_row_text, is_missing_value
from spacy_stance.tables.table import Row, Table, has_predictions, make_row_error

type LabelSources = str | Path | Frame | Sequence[str | Path | Frame]
"""A labelled file or DataFrame, or a sequence of files and DataFrames."""
type _ItemKey = tuple[str | int, ...]

SAMPLE_SHEET_WARNING = "Read only the sheet 'Sample', of 2 sheets."
"""The reader warning that every sample workbook triggers, and that is therefore suppressed."""
EXTRA_LABEL_SYNONYMS = {
    UNSURE: ["?", "not sure", "unclear", "uncertain", "don't know", "can't tell"],
    UNRELATED: ["irrelevant", "off topic", "off-topic", "not relevant"],
}


class AnnotationFiles:
    """The annotations in one or more labelled tables.

    Args:
        sources: Tables of texts, targets and labels.
        labels: The model's labels.
        form: The column names, if they differ from the `sample` format.

    Attributes:
        items: Each distinct text and target, labelled or not.
        paths: The name of each table.
        empty_text_count: The number of rows that have no text.
        warnings: Messages about assumptions and skipped rows.
    """

    def __init__(
        self, sources: LabelSources, labels: Sequence[str], form: LabelledForm | None = None
    ) -> None:
        self.form = form or LabelledForm()
        self.spellings = _build_label_aliases(labels, self.form)
        self.warnings: list[str] = []
        self.empty_text_count = 0
        self._items: dict[_ItemKey, AnnotatedItem] = {}
        self._canonicalize_target = NameCanonicalizer()
        tables = self._open_tables(sources)
        self.paths = [table.path for table in tables]
        for table, name in zip(tables, _derive_annotator_names(self.paths), strict=True):
            self._read_table(table, name)
        self.items = list(self._items.values())
        if not any(item.is_labelled for item in self.items):
            hint = f"Fill in its column of labels with: {', '.join(labels)}."
            raise DataError(f"{self.paths[0]} has no row with both a text and a label. {hint}")
        _check_same_design(self.items)

    def _open_tables(self, sources: LabelSources) -> list[Table]:
        source_list: Sequence[Any] = sources if isinstance(sources, list | tuple) else [sources]
        form = self.form
        tables = []
        for source in source_list:
            if is_frame(source):
                tables.append(convert_frame_to_table(source))
                continue
            table = open_table(source, form.text_column, encoding=form.encoding)
            if any(table.path.resolve() == earlier.path.resolve() for earlier in tables):
                raise InputError(f"{table.path} is given twice. Give each annotator's file once.")
            tables.append(table)
        if not tables:
            raise InputError("The list of labelled files is empty. Give at least one.")
        return tables

    def _read_table(self, table: Table, file_annotator: str) -> None:
        columns = find_label_columns(table, self.form, self.spellings)
        table = columns.table
        self.warnings += [warning for warning in table.warnings if warning != SAMPLE_SHEET_WARNING]
        # In results, two rows with the same text are distinct posts, not two annotations.
        keeps_duplicates = has_predictions(table)
        occurrences = Counter[tuple[str, _ItemKey]]()
        for row in table.rows():
            item = self._parse_item(row, columns)
            if item is None:
                self.empty_text_count += 1
                continue
            row_annotator = (
                ""
                if columns.annotator is None
                else normalize_whitespace(row.cells[columns.annotator])
            )
            key = _get_item_key(item)
            if keeps_duplicates:
                occurrences[row_annotator, key] += 1
                key = (*key, occurrences[row_annotator, key])
            item = self._items.setdefault(key, item)
            if len(self._items) > MAX_LABELLED_ROWS:
                problem = f"the limit is {MAX_LABELLED_ROWS:,} labelled rows."
                raise make_row_error(table.path, row.number, f"{problem} Use a part of the file.")
            self._add_annotations(item, row, columns, row_annotator, file_annotator)

    def _add_annotations(
        self,
        item: AnnotatedItem,
        row: Row,
        columns: LabelColumns,
        row_annotator: str,
        file_annotator: str,
    ) -> None:
        table = columns.table
        can_be_copy = bool(row_annotator) or item.path != table.path
        for column_annotator, index in columns.labels.items():
            has_several = len(columns.labels) > 1
            annotator = column_annotator if has_several else row_annotator or file_annotator
            label = self._parse_label(table, row, index, item)
            if label and not (can_be_copy and item.answers.get(annotator) == label):
                item.answers[_get_unused_name(annotator, item.answers)] = label
        if columns.adjudicated is None:
            return
        if label := self._parse_label(table, row, columns.adjudicated, item):
            if item.adjudicated_label not in (None, label):
                problem = f"it is also settled as {item.adjudicated_label!r}. Keep one label."
                raise make_row_error(table.path, row.number, problem)
            item.adjudicated_label = label

    def _parse_item(self, row: Row, columns: LabelColumns) -> AnnotatedItem | None:
        table = columns.table
        text = get_row_text(table, row, columns.text)
        if not text or (is_missing_value(text) and columns.result_row is None):
            return None
        target = (
            normalize_whitespace(self.form.target)
            if columns.target is None
            else get_row_target(table, row, columns.target)
        )
        context = columns.context.get_context(table, row)
        item = AnnotatedItem(
            text, self._canonicalize_target(target), context, table.path, row.number
        )
        if columns.result_row is not None:
            item.result_row = _normalize_integer(row.cells[columns.result_row])
        if columns.stratum:
            code = make_name_key(row.cells[columns.stratum[0]])
            size = _normalize_integer(row.cells[columns.stratum[1]])
            if not code or not re.fullmatch("[1-9][0-9]{0,14}", size):
                problem = f"its {STRATUM_COLUMN} or {STRATUM_SIZE_COLUMN} is lost."
                raise make_row_error(table.path, row.number, f"{problem} Copy it from the sample.")
            item.stratum = Stratum(code, int(size))
        if columns.provenance is not None and not is_blank(row.cells[columns.provenance]):
            try:
                item.provenance = PROVENANCE_ADAPTER.validate_json(
                    to_text(row.cells[columns.provenance])
                )
            except ValueError as error:
                problem = f"its {PROVENANCE_COLUMN} has been changed. Copy it from the sample."
                raise make_row_error(table.path, row.number, problem) from error
        return item

    def _parse_label(self, table: Table, row: Row, column: int, item: AnnotatedItem) -> str | None:
        cell = row.cells[column]
        label = self.spellings.get(make_spelling_key(cell))
        if is_blank(cell) or (is_missing_value(cell) and not label):
            return None
        if not item.target:
            raise make_row_error(table.path, row.number, "the target is empty. Fill it in.")
        if not label:
            text = to_printable(cell, 40)
            choices = sorted(set(self.spellings.values()))
            problem = (
                f"the label {text!r} is not one of: {', '.join(choices)}. "
                "Correct it, or map it to one of those with `label_map`."
            )
            raise make_row_error(table.path, row.number, problem)
        return label


def _build_label_aliases(labels: Sequence[str], form: LabelledForm) -> dict[str, str]:
    choices = list_label_choices(labels)
    synonyms = {
        spelling: label for label in choices for spelling in EXTRA_LABEL_SYNONYMS.get(label, ())
    }
    return synonyms | build_label_spellings(choices, form.label_map)


def _derive_annotator_names(paths: list[Path]) -> list[str]:
    """Return a distinct annotator name for each file."""
    stems = [path.stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    return [f"{stem} {number}" for number, stem in enumerate(stems, 1)]


def _get_item_key(item: AnnotatedItem) -> _ItemKey:
    """Return the key that joins `item` across annotators' files."""
    if item.result_row is not None:
        return item.result_row, item.target, make_ascii_key(item.text)
    return item.target, normalize_whitespace(item.text), make_name_key(item.context)


def _get_unused_name(annotator: str, names: Collection[str]) -> str:
    """Return `annotator`, with a numeric suffix if `annotator` is already in `names`."""
    numbered_names = (f"{annotator} {number}" for number in count(len(names) + 1))
    return next(name for name in chain([annotator], numbered_names) if name not in names)


def _normalize_integer(cell: object) -> str:
    """Remove spreadsheet formatting from the integer in `cell`: 1204.0, 1,204 or 1 204,00."""
    return re.sub(r"[.,]0{1,2}$|[.,' ](?=[0-9]{3})", "", make_name_key(cell))


def _check_same_design(items: list[AnnotatedItem]) -> None:
    """Raise a `DataError` if `items` mix sampling designs, whose weights cannot be combined."""
    first = items[0]
    sizes: dict[str, int] = {}
    for item in items:
        stratum = item.stratum
        if (
            (item.result_row is None) != (first.result_row is None)
            or (stratum is None) != (first.stratum is None)
            or (stratum and sizes.setdefault(stratum.code, stratum.size) != stratum.size)
        ):
            problem = f"it was not drawn as row {first.row_number} of {first.path} was."
            hint = "Give only samples of the same results, with the same strata."
            raise make_row_error(item.path, item.row_number, f"{problem} {hint}")
