"""Read Excel workbooks with calamine. Numbers and dates keep their types.

calamine does not report hidden rows and columns, formulas without a value, or the exact digits of
long integers. Those are parsed from the sheet's XML, if a byte search shows that it has any.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from itertools import chain, zip_longest
from typing import Any
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from spacy_stance.errors import DataError
from spacy_stance.tables.cells import is_blank, make_name_key, to_printable
from spacy_stance.tables.header import build_table, find_header, read_top_rows
from spacy_stance.tables.source import TableSource
from spacy_stance.tables.table import Row, Table
from spacy_stance.tables.xlsx_writer import MAX_DIGITS

MAX_UNPACKED_BYTES = 4_000_000_000
BLOCK_BYTES = 1 << 20
XML_FEATURES = [
    re.compile(pattern)
    for pattern in (b"</f>", b":f>", rb"v>-?[0-9]{16}", rb"""hidden=["'](1|true)""")
]
"""Matches the XML of a formula, a long integer, or a hidden row or column."""
FORMULA_SYNTAX = re.compile(
    r"""(?x)(?>
        "[^"]*"                                 # string
      | [\w.]+\(                                # function
      | '[^']*'! | [\w.]+! | \w*\[[^\]]*\]+     # sheet or table
      | \$?[A-Z]{1,3}(?:\$?[0-9]+|:\$?[A-Z]{1,3})\b   # cell or columns
      | [0-9.]+(?:E[-+]?[0-9]+)? | TRUE | FALSE | [-+*/^&<>=%,;:$(){}\s]
    )*[0-9A-Z")\]%]?(?<=[0-9A-Z")\]%])"""
)
SAMPLE_COLUMN_PREFIX = "result_"
"""The name prefix of a sample file's intentionally hidden columns, which cause no warning."""


@dataclass
class _SheetDetails:
    """Sheet XML data that calamine does not expose. Row and column indices are 0-based.

    Attributes:
        overrides: Values that replace calamine's, by row and column.
        uncalculated: The formulas that have no calculated value, by row and column.
        hidden_rows: The hidden rows' indices.
        hidden_columns: The hidden columns' indices.
    """

    overrides: dict[int, dict[int, str | int]] = field(default_factory=lambda: defaultdict(dict))
    uncalculated: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)


@dataclass(frozen=True)
class _Sheet:
    values: CalamineSheet
    details: _SheetDetails

    def read_rows(self) -> Iterator[list[Any]]:
        """Yield rows of equal width, starting from cell A1."""
        values, overrides = self.values, self.details.overrides
        # calamine starts at the first row, but at the first column that is in use.
        margin = [None] * (values.start[1] if values.start else 0)
        width = max([len(margin) + values.width, *(max(row) + 1 for row in overrides.values())])
        rows = values.iter_rows(preserve_errors=True, empty_as_none=True) if values.start else ()
        for index, (row, _) in enumerate(zip_longest(rows, range(max(overrides, default=-1) + 1))):
            cells = [*margin, *map(_convert_value, row or ())]
            cells += [None] * (width - len(cells))
            for column, value in overrides.get(index, {}).items():
                cells[column] = value
            yield cells

    def has_column(self, name: str) -> bool:
        return find_header(read_top_rows(self.read_rows), name) is not None


def read_xlsx(source: TableSource) -> Table:
    """Read the first visible sheet that has the key column, or else the first visible sheet."""
    try:
        with ZipFile(source.path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                size = f"over {MAX_UNPACKED_BYTES:,} bytes"
                raise DataError(f"{source.name} unpacks to {size}. Save it as CSV.")
            with CalamineWorkbook.from_path(source.path) as workbook:
                sheet, warnings = _select_sheet(source, workbook, archive)
    except (BadZipFile, CalamineError) as error:
        hint = "Save it again as .xlsx, without any stray cells far from the table."
        raise DataError(f"{source.name} cannot be read as a workbook ({error}). {hint}") from error
    table = build_table(source, sheet.read_rows, warnings)
    table = _restore_formula_texts(table, sheet.details, source.key_column)
    return _report_hidden_cells(_fill_merged_cells(table, sheet.values), sheet.details)


def _select_sheet(
    source: TableSource, workbook: CalamineWorkbook, archive: ZipFile
) -> tuple[_Sheet, list[str]]:
    def load_sheet(name: str) -> _Sheet:
        values = workbook.get_sheet_by_name(name, load_merged_cells=True)
        return _Sheet(values, _parse_sheet_details(archive, name))

    worksheets = [info for info in workbook.sheets_metadata if info.typ == SheetTypeEnum.WorkSheet]
    visible = [info.name for info in worksheets if info.visible == SheetVisibleEnum.Visible]
    hidden = [info.name for info in worksheets if info.name not in visible]
    sheets = map(load_sheet, chain(visible, hidden))
    first = next(sheets)
    matches = (sheet for sheet in chain([first], sheets) if sheet.has_column(source.key_column))
    sheet = next(matches, first)
    name = sheet.values.name
    if name in hidden:
        raise DataError(
            f"No visible sheet of {source.name} has a column called {source.key_column!r}. "
            f"Name another column, or unhide the sheet {name!r}."
        )
    warning = f"Read only the sheet {name!r}, of {len(worksheets)} sheets."
    return sheet, [warning] if len(worksheets) > 1 else []


def _convert_value(cell: Any) -> Any:
    """Normalize the type of `cell`.

    calamine returns an integer as a float, and a datetime at midnight as a date.
    """
    cell_type = type(cell)
    if cell_type is float and cell.is_integer() and abs(cell) < 10**MAX_DIGITS:
        return int(cell)
    if cell_type is date:
        return datetime.combine(cell, time())
    return cell.value if cell_type is CellError else cell


def _restore_formula_texts(table: Table, details: _SheetDetails, key_column: str) -> Table:
    """Read uncalculated formulas in `key_column` as texts, and warn about other columns."""
    if not details.uncalculated:
        return table
    keys = list(map(make_name_key, table.columns))
    key_index = keys.index(make_name_key(key_column)) if make_name_key(key_column) in keys else None
    other_cells = [
        (row, column)
        for row, formulas in details.uncalculated.items()
        for column in formulas
        if column != key_index
    ]

    def read_rows() -> Iterator[Row]:
        for row in table.rows():
            formulas = details.uncalculated.get(row.number - 1, {})
            if key_index is not None and key_index in formulas:
                row.cells[key_index] = formulas[key_index]
            yield row

    warnings = list(table.warnings)
    if other_cells:
        warnings.append(
            f"{len(other_cells):,} formula(s), from cell {xl_rowcol_to_cell(*other_cells[0])}, "
            "may never have been calculated. Open the workbook in a spreadsheet, and save it."
        )
    return replace(table, rows=read_rows, warnings=warnings)


def _fill_merged_cells(table: Table, values: CalamineSheet) -> Table:
    """Copy each merged range's value to all of its cells, if the range starts in a data row.

    A range that spans every named column is a heading, and is not filled.
    """
    width = len(table.columns)
    named_count = sum(not re.fullmatch(r"(\.[0-9]+)?", name) for name in table.columns)
    ranges_by_row: dict[int, list[tuple[int, range]]] = defaultdict(list)
    for (top, left), (bottom, right) in values.merged_cell_ranges:
        columns = range(left, min(right + 1, width))
        if len(columns) == 1 or 1 < len(columns) < named_count:
            ranges_by_row[top + 1].append((bottom + 1, columns))

    def read_rows() -> Iterator[Row]:
        fills: dict[int, tuple[int, Any]] = {}
        for number, cells, offset in table.rows():
            for last_number, columns in ranges_by_row.get(number, ()):
                fills |= dict.fromkeys(columns, (last_number, cells[columns[0]]))
            for column, (last_number, value) in fills.items():
                if number <= last_number and is_blank(cells[column]):
                    cells[column] = value
            yield Row(number, cells, offset)

    return replace(table, rows=read_rows) if ranges_by_row else table


def _report_hidden_cells(table: Table, details: _SheetDetails) -> Table:
    """Add warnings for hidden rows and columns, which are read as in Excel's CSV export."""
    hidden_names = [
        name
        for index, name in enumerate(table.columns)
        if any(index in columns for columns in details.hidden_columns)
    ]
    warnings = list(table.warnings)
    if names := [name for name in hidden_names if not name.startswith(SAMPLE_COLUMN_PREFIX)]:
        quoted_names = ", ".join(repr(to_printable(name, 60)) for name in names)
        warnings.append(
            f"Read the hidden column(s) {quoted_names}, which results will contain. "
            "Delete them from the sheet to exclude them."
        )
    rows = table.rows() if details.hidden_rows else ()
    if numbers := [row.number for row in rows if row.number - 1 in details.hidden_rows]:
        warnings.append(
            f"Read {len(numbers):,} hidden or filtered row(s), from row {numbers[0]}. "
            "Delete them from the sheet to exclude them."
        )
    return replace(table, warnings=warnings)


def _parse_sheet_details(archive: ZipFile, sheet_name: str) -> _SheetDetails:
    details = _SheetDetails()
    part = _find_sheet_part(archive, sheet_name)
    if not _has_xml_features(archive, part):
        return details
    zero_formulas: list[tuple[int, int, str]] = []
    has_calculated_value = False
    for row, column, cell in _parse_cells(archive, part, details):
        value, cell_type = cell.findtext("{*}v", ""), cell.get("t", "n")
        formula = cell.findtext("{*}f")
        # A formula whose value is the empty string has the type `str`.
        if formula and value in ("", "#NAME?") and cell_type != "str":
            details.overrides[row][column] = f"={formula}"
            if not value and FORMULA_SYNTAX.fullmatch(formula):
                details.uncalculated[row][column] = f"={formula}"
        elif formula and value == "0" and cell_type == "n":
            zero_formulas.append((row, column, formula))
        elif cell_type == "n" and re.fullmatch("-?[0-9]{16,100}", value):
            details.overrides[row][column] = int(value)
        elif value in ("", "0") and _has_empty_formula(cell):
            details.overrides[row][column] = "="
        elif formula:
            has_calculated_value = True
    # XlsxWriter, which pandas prefers, stores 0 for each formula and requests a recalculation.
    if not has_calculated_value and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml"):
        for row, column, formula in zero_formulas:
            is_formula = FORMULA_SYNTAX.fullmatch(formula)
            (details.uncalculated if is_formula else details.overrides)[row][column] = f"={formula}"
    return details


def _has_empty_formula(cell: Element) -> bool:
    """Return whether `cell` is the text `=`. A shared formula is empty too, but has attributes."""
    formula = cell.find("{*}f")
    return formula is not None and not formula.text and not formula.attrib


def _parse_cells(
    archive: ZipFile, part: str, details: _SheetDetails
) -> Iterator[tuple[int, int, Element]]:
    """Yield each cell's row, column and element, and add hidden indices to `details`."""
    row = -1
    with archive.open(part) as file:
        for _, element in iterparse(file):
            tag = element.tag.rpartition("}")[2]
            is_hidden = element.get("hidden") in ("1", "true")
            if tag == "col" and is_hidden:
                first, last = int(element.attrib["min"]), int(element.attrib["max"])
                details.hidden_columns.append(range(first - 1, last))
            elif tag == "row":
                row = int(element.get("r", row + 2)) - 1
                if is_hidden:
                    details.hidden_rows.add(row)
                column = -1
                for cell in element.iterfind("{*}c"):
                    reference = cell.get("r")
                    column = xl_cell_to_rowcol(reference)[1] if reference else column + 1
                    yield row, column, cell
                element.clear()


def _has_xml_features(archive: ZipFile, part: str) -> bool:
    """Return whether the bytes of `part` match `XML_FEATURES`. This is faster than XML parsing."""
    window = b""
    with archive.open(part) as file:
        while block := file.read(BLOCK_BYTES):
            window = window[-20:] + block
            if any(pattern.search(window) for pattern in XML_FEATURES):
                return True
    return False


def _find_sheet_part(archive: ZipFile, sheet_name: str) -> str:
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == sheet_name)
    relationship_id = next(value for key, value in attributes.items() if key.endswith("}id"))
    relationships = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(
        relationship.attrib["Target"]
        for relationship in relationships
        if relationship.get("Id") == relationship_id
    )
    return target[1:] if target.startswith("/") else f"xl/{target}"
