"""Locate the header in a grid of cells, below any title and above any survey metadata rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from spacy_stance.errors import DataError
from spacy_stance.tables.cells import is_blank, make_name_key, to_text
from spacy_stance.tables.source import TableSource
from spacy_stance.tables.table import Row, Table, is_results_header, make_row_error

type CellGrid = Callable[[], Iterator[list[Any]]]
"""A callable that returns a new iterator over all rows of a file or a sheet."""

HEADER_SEARCH_ROWS = 50
QUALTRICS_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']\s*:""")
QUALTRICS_LABELS = {
    ("startdate", "startdate"),
    ("enddate", "enddate"),
    ("recordeddate", "recordeddate"),
    ("responseid", "responseid"),
    ("v1", "responseid"),
}
"""The (column name, second-row cell) pairs that identify a Qualtrics export.

An xlsx export has no `ImportId` row to identify it.
"""


def build_table(source: TableSource, grid: CellGrid, warnings: list[str]) -> Table:
    """Build a `Table` whose header is the row with `source.key_column`, or else the widest row.

    Args:
        source: The file.
        grid: The cells of `source`.
        warnings: The warnings that the reader has accumulated.
    """
    top_rows = read_top_rows(grid)
    if not top_rows:
        raise DataError(f"{source.name} is empty. Export it again.")
    is_survey = _find_survey_rows(top_rows[0], top_rows[1:])
    fallback = top_rows[0] if is_survey else max(top_rows, key=lambda row: len(row.cells))
    header = find_header(top_rows, source.key_column) or fallback
    warnings = list(warnings)
    if title_count := top_rows.index(header):
        warnings.append(
            f"Skipped {title_count} title row(s) above the header, row {header.number}."
        )
    # A last column that has values is kept even if its header cell is empty.
    width = min(count_cells(grid, header), max(len(row.cells) for row in top_rows[title_count:]))
    names = _pad_cells(header.cells, width)
    survey_rows = (
        [] if is_results_header(names) else _find_survey_rows(header, top_rows[title_count + 1 :])
    )
    if survey_rows:
        numbers = " and ".join(str(row.number) for row in survey_rows)
        warnings.append(f"Skipped row {numbers}: a survey tool's extra header row(s).")
        labels = _pad_cells(survey_rows[0].cells, width)
        names = [
            label if is_blank(name) else name for name, label in zip(names, labels, strict=True)
        ]
    last_header_number = [header, *survey_rows][-1].number

    def read_rows() -> Iterator[Row]:
        offset = header.number
        for number, cells in islice(enumerate(grid(), 1), header.number, None):
            offset += not cells  # A blank line has no cells, unlike `,,` or an empty xlsx row.
            if number <= last_header_number:
                continue
            # Fast path: most rows have full width, and need no other check.
            if len(cells) == width and isinstance(cells[-1], str) and cells[-1].strip():
                yield Row(number, cells, offset)
                continue
            used_count = _count_used_cells(cells)
            if used_count > width or (used_count and len(cells) < len(header.cells)):
                count = used_count if used_count > width else len(cells)
                raise make_row_error(
                    source.name,
                    number,
                    f"it has {count} cells, but the header has {width}. Name every column, give "
                    "each a cell, and put quotes around a text with a separator or a line break.",
                )
            if used_count:
                yield Row(number, _pad_cells(cells, width), offset)

    return Table(source.name, deduplicate_names(names), read_rows, warnings)


def read_top_rows(grid: CellGrid) -> list[Row]:
    """Return the first `HEADER_SEARCH_ROWS` non-empty rows, without trailing empty cells."""
    rows = (Row(n, cells[: _count_used_cells(cells)]) for n, cells in enumerate(grid(), 1))
    return list(islice((row for row in rows if row.cells), HEADER_SEARCH_ROWS))


def find_header(top_rows: list[Row], key_column: str) -> Row | None:
    """Return the first row that contains `key_column`, unless an earlier row could be a header.

    Args:
        top_rows: The result of `read_top_rows`.
        key_column: A column name. It may also occur as a value, as `text` often does.
    """
    for index, row in enumerate(top_rows):
        if make_name_key(key_column) in map(make_name_key, row.cells):
            is_data = any(_could_be_header(above, len(row.cells)) for above in top_rows[:index])
            return None if is_data else row
    return None


def count_cells(grid: CellGrid, row: Row) -> int:
    """Return the number of cells that `row` has in `grid`, including trailing empty ones."""
    return len(next(islice(grid(), row.number - 1, None)))


def deduplicate_names(header: Sequence[Any]) -> list[str]:
    """Return the cells of `header` as unique names, adding numeric suffixes such as `note.1`."""
    names = [to_text(cell) for cell in header]
    original_names, counts = set(names), Counter[str]()
    for index, name in enumerate(names):
        counts[name] += 1
        if counts[name] > 1:
            while f"{name}.{counts[name] - 1}" in original_names:
                counts[name] += 1
            names[index] = f"{name}.{counts[name] - 1}"
    return names


def _could_be_header(row: Row, width: int) -> bool:
    """Return whether `row` spans `width` columns and consists mostly of name-like cells.

    This excludes a title row that contains a date.
    """
    texts = (to_text(cell).strip() for cell in row.cells)
    name_count = sum(bool(text) and not text[0].isdigit() for text in texts)
    return len(row.cells) >= width > 1 and name_count > width / 2


def _find_survey_rows(header: Row, rows_below: Sequence[Row]) -> list[Row]:
    """Return the rows that Qualtrics or SurveyMonkey inserted before the first response."""
    for count, row in enumerate(rows_below[:2], 1):
        if all(QUALTRICS_IMPORT_ID.match(to_text(cell)) for cell in row.cells):
            return list(rows_below[:count])
    if not rows_below:
        return []
    first_row = rows_below[0]
    cells = dict(zip(map(_normalize_label, header.cells), first_row.cells, strict=False))
    labels = {(name, _normalize_label(cell)) for name, cell in cells.items()}
    has_no_respondent = "collectorid" in cells and is_blank(cells.get("respondentid", "absent"))
    is_surveymonkey = has_no_respondent or "Open-Ended Response" in first_row.cells
    return [first_row] if is_surveymonkey or labels & QUALTRICS_LABELS else []


def _normalize_label(cell: Any) -> str:
    return re.sub(r"[\s_]", "", to_text(cell)[:40]).lower()


def _count_used_cells(cells: list[Any]) -> int:
    count = len(cells)
    while count and is_blank(cells[count - 1]):
        count -= 1
    return count


def _pad_cells(cells: list[Any], width: int) -> list[Any]:
    return cells if len(cells) == width else [*cells[:width], *[None] * (width - len(cells))]
