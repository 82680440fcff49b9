"""Read and write CSV, TSV and plain lines. Every cell is read as a string."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import clevercsv

from spacy_stance.errors import DataError
from spacy_stance.tables.cells import QuotedString, to_printable, to_text
from spacy_stance.tables.header import (
    CellGrid,
    build_table,
    count_cells,
    find_header,
    read_top_rows,
)
from spacy_stance.tables.source import TableSource, open_text_output
from spacy_stance.tables.table import (
    Row,
    Table,
    TableContent,
    add_row_context,
    is_results_header,
    make_row_error,
)

MAX_CELL_CHARS = 10_000_000
SAMPLE_CHARS = 20_000
SEPARATORS = ",;\t|"
LITERAL_QUOTES_WARNING = "Read each line as a row, and its quotes as text."
LINE_BREAK = re.compile("\r\n?|\n")
CHAT_LOG_LINE = re.compile(
    r"\u200e?\[?[0-9]{1,4}([./-][0-9]{1,4}){2},? [0-9]{1,2}([:.][0-9]{2}){1,2}[^\]\-]{0,8}(\]| -) "
)
"""The timestamp that starts each message in a WhatsApp export."""


def read_delimited_table(source: TableSource, is_txt: bool = False) -> Table:
    """Read a delimited file, detecting its separator and whether its quotes are literal.

    Args:
        source: The file.
        is_txt: Whether the header is optional, and literal quotes are preferred.
    """
    _reject_chat_log(source)
    separator = _detect_separator(source)
    grid = partial(_parse_records, source, separator)
    literal_grid = partial(grid, literal_quotes=True)
    warnings = source.get_warnings()
    if is_txt and source.key_column == "text" and _is_prose(literal_grid) and _is_prose(grid):
        return read_lines(source)
    if header := find_header(_try_read_top_rows(literal_grid), source.key_column):
        warnings += _check_quoting(source, separator, header, is_txt)
    if LITERAL_QUOTES_WARNING in warnings:
        grid = literal_grid
    if header := find_header(read_top_rows(grid), source.key_column):
        grid = partial(
            grid,
            skip_spaces=_has_space_after_separators(header),
            single_column=count_cells(grid, header) == 1,
        )
    return build_table(source, grid, warnings)


def read_lines(source: TableSource) -> Table:
    """Read the headerless `source` as one column, with a row for each non-blank line."""

    def read_rows() -> Iterator[Row]:
        offset = 0
        for number, line in enumerate(add_row_context(source.name, source.read_lines()), 1):
            if line.isspace():
                offset += 1
            else:
                yield Row(number, [line.rstrip("\r\n")], offset)

    warnings = [*source.get_warnings(), "Read each line as a post, the first one too."]
    return Table(source.name, [source.key_column], read_rows, warnings)


def write_delimited_table(path: Path, content: TableContent, separator: str) -> None:
    """Write `content` to `path` in UTF-8, with a byte-order mark.

    Without a byte-order mark, Excel assumes a legacy encoding.

    Args:
        path: The output file.
        content: The columns and rows.
        separator: The character between cells.
    """
    with open_text_output(path, "utf-8-sig") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(to_text, content.columns))
        writer.writerows(map(to_text, cells) for cells in content.rows())


def _read_file_prefix(source: TableSource) -> str:
    with source.open() as file:
        return to_text(file.read(SAMPLE_CHARS))


def _reject_chat_log(source: TableSource) -> None:
    """Raise a `DataError` if `source` is a chat log, whose messages can span lines."""
    first_line = LINE_BREAK.split(_read_file_prefix(source).lstrip(), maxsplit=1)[0]
    if CHAT_LOG_LINE.match(first_line):
        raise DataError(
            f"{source.name} is a chat log, not a table: "
            f"it starts {to_printable(first_line, 60)!r}. "
            "Convert it to a table with a row for each message. "
            "To score each line as it stands, pass `format='lines'`."
        )


def _detect_separator(source: TableSource) -> str:
    """Return the separator that is adjacent to `source.key_column` in the header.

    Dialect sniffing alone is unreliable if the texts contain commas.
    """
    sample = LINE_BREAK.sub("\n", _read_file_prefix(source)).replace("\0", "") + "\n"
    key_column = str(source.key_column)

    def has_key_cell(line: str, separators: str) -> bool:
        pattern = rf'(^|[{separators}])[ "]*{re.escape(key_column)}[ "]*([{separators}]|$)'
        return re.search(pattern, line, re.IGNORECASE) is not None

    header = next((line for line in sample.split("\n") if has_key_cell(line, SEPARATORS)), sample)
    present = [separator for separator in SEPARATORS if separator in header] or [","]
    candidates = [separator for separator in present if has_key_cell(header, separator)] or present
    if len(candidates) == 1:
        return candidates[0]
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter in candidates else candidates[0]


def _try_read_top_rows(grid: CellGrid) -> list[Row]:
    """Return the first rows of `grid`, or an empty list on a parse error.

    The error is raised later, when the whole file is parsed.
    """
    try:
        return read_top_rows(grid)
    except DataError:
        return []


def _is_prose(grid: CellGrid) -> bool:
    """Return whether `grid` is plain text. A table has a header or rows of equal width."""
    top_rows = _try_read_top_rows(grid)
    if header := find_header(top_rows, "text"):
        return len(header.cells) == 1 and header is not top_rows[0]
    widths = {len(cells) for cells in islice(grid(), len(top_rows)) if cells}
    is_rectangular = len(top_rows) > 1 and len(widths) == 1 and widths != {1}
    return not is_rectangular or _has_space_after_separators(top_rows[0])


def _has_space_after_separators(row: Row) -> bool:
    return {cell.startswith(" ") for cell in row.cells[1:]} == {True}


def _check_quoting(source: TableSource, separator: str, header: Row, is_txt: bool) -> list[str]:
    """Return `LITERAL_QUOTES_WARNING`, a warning that quotes join lines, or no warning.

    Quotes can be literal only if every line is a complete row with quoting disabled. Literal
    quoting is considered only if CSV parsing fails or joins lines.

    Raises:
        DataError: Quotes join lines, and it is ambiguous whether they are CSV quoting.
    """
    grid = partial(_parse_records, source, separator)
    literal_grid = partial(grid, literal_quotes=True)
    width = count_cells(literal_grid, header)
    body = islice(literal_grid(), header.number, None)
    if is_results_header(header.cells) or (
        width > 1 and any(len(row) not in (0, width) for row in body)
    ):
        return []
    is_tsv = separator == "\t" and width > 1
    joined_row = None
    has_unquoted_separator = False
    try:
        for number, cells in enumerate(grid(), 1):
            has_unquoted_separator |= number > header.number and len(cells) > width
            if joined_row is None and (joined := list(filter(LINE_BREAK.search, cells))):
                joined_row = Row(number, joined)
    except DataError:
        return [LITERAL_QUOTES_WARNING] if is_txt or is_tsv or width == 1 else []
    if joined_row is None:
        return []
    if is_txt:
        return [LITERAL_QUOTES_WARNING]
    excerpt = repr(joined_row.cells[0][:80])
    literal_hint = "If each line is a row, pass `format='txt'`."
    # A single column that was saved with semicolons also has unquoted commas.
    if (
        source.explicit_format
        or _has_csv_escapes(source, separator)
        or (
            not has_unquoted_separator
            and (source.has_bom() or _has_quoted_separator(grid, separator))
        )
    ):
        return [f"Quotes join several lines in row {joined_row.number}: {excerpt}. {literal_hint}"]
    if is_tsv:
        return [LITERAL_QUOTES_WARNING]
    raise make_row_error(
        source.name,
        joined_row.number,
        f"quotes join several lines, each of which could also be a row: {excerpt}. {literal_hint} "
        "If they are one cell, pass `format='csv'`, or save the table as xlsx.",
    )


def _has_csv_escapes(source: TableSource, separator: str) -> bool:
    """Return whether `source` contains an escape sequence that only a CSV writer produces.

    This is a doubled quote in a quoted cell, or a line break in a cell that differs from the row
    terminator, as in Excel's files.
    """
    doubled_quote = re.compile(f'(^|[{separator}])"[^"]*""')
    if any(map(doubled_quote.search, source.read_lines())):
        return True
    row_terminator = LINE_BREAK.findall(_read_file_prefix(source))[:1]
    return any(
        '"' in cell or LINE_BREAK.findall(cell)[:1] != row_terminator
        for cells in _parse_records(source, separator)
        for cell in filter(LINE_BREAK.search, cells)
    )


def _has_quoted_separator(grid: CellGrid, separator: str) -> bool:
    return any(separator in cell and not LINE_BREAK.search(cell) for row in grid() for cell in row)


def _parse_records(
    source: TableSource,
    separator: str,
    *,
    literal_quotes: bool = False,
    skip_spaces: bool = False,
    single_column: bool = False,
) -> Iterator[list[str]]:
    """Yield each row's cells. With `single_column`, a separator is part of the text.

    As in pandas, a line of only spaces and tabs has no cells, unless it contains `separator`.
    """
    make_reader = partial(
        csv.reader,
        delimiter=separator,
        skipinitialspace=skip_spaces,
        quoting=csv.QUOTE_NONE if literal_quotes else csv.QUOTE_MINIMAL,
        strict=True,  # Otherwise an unclosed quote consumes the rows after it.
    )
    row_lines: list[str] = []

    def read_and_buffer_lines() -> Iterator[str]:
        for line in source.read_lines():
            row_lines.append(line)
            yield line

    def mark_quoted_na(cells: list[str]) -> list[str]:
        """Mark a quoted NA in `cells` as a `QuotedString`. R leaves a missing value unquoted."""
        probes = next(make_reader(line.replace('"NA"', '"na"') for line in row_lines))
        return [
            QuotedString(cell) if (cell, probe) == ("NA", "na") else cell
            for cell, probe in zip(cells, probes, strict=True)
        ]

    def parse_rows() -> Iterator[list[str]]:
        try:
            for cells in make_reader(read_and_buffer_lines()):
                if "NA" in cells:
                    cells = mark_quoted_na(cells)
                elif len(cells) == 1 and not row_lines[0].strip(" \t\r\n"):
                    cells = []
                row_lines.clear()
                yield [separator.join(cells)] if single_column and len(cells) > 1 else cells
        except csv.Error as error:
            raise ValueError(
                f"{error}. A cell that starts with a quote must end with one and double those "
                f"inside it, and no cell may exceed {MAX_CELL_CHARS:,} characters."
            ) from error

    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
    return add_row_context(source.name, parse_rows())
