"""Write Excel workbooks with XlsxWriter. A string is never stored as a formula."""

import math
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from io import BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from spacy_stance.errors import DataError
from spacy_stance.tables.cells import to_text
from spacy_stance.tables.table import RowTooLargeError, TableContent

# Excel's limits.
MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_CHARS = 32_767
MAX_DIGITS = 15
MIN_YEAR = 1901
"""The minimum year of a date cell. Excel's epoch is 1900, which it treats as a leap year."""

TEXT_FORMAT = "@"
NUMBER_FORMAT = "General"
TIME_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}


def check_xlsx_limits(content: TableContent) -> None:
    """Raise a `DataError` if Excel would truncate or drop any of `content`."""
    hint = "Write .csv, .jsonl or .parquet instead."
    if len(content.columns) > MAX_COLUMNS:
        raise DataError(f"An .xlsx sheet holds only {MAX_COLUMNS:,} columns. {hint}")
    for number, cells in enumerate(chain([content.columns], content.rows()), 1):
        if number > MAX_ROWS:
            raise RowTooLargeError(f"An .xlsx sheet holds only {MAX_ROWS - 1:,} rows. {hint}")
        for text in map(to_text, cells):
            # Excel counts UTF-16 code units.
            could_exceed = 2 * len(text) > MAX_CELL_CHARS
            if could_exceed and len(text.encode("utf-16-le")) > 2 * MAX_CELL_CHARS:
                raise RowTooLargeError(
                    f"An .xlsx cell holds only {MAX_CELL_CHARS:,} characters. {hint}"
                )


def write_xlsx(path: Path, content: TableContent) -> None:
    """Write `content` to `path` as a single-sheet workbook.

    Args:
        path: The output file.
        content: Columns and rows that `check_xlsx_limits` accepts.
    """
    with create_workbook(path) as workbook:
        sheet = workbook.add_worksheet("Sheet")
        sheet.freeze_panes(1, 0)
        formats = {
            code: workbook.add_format({"num_format": code})
            for code in (TEXT_FORMAT, *TIME_FORMATS.values())
        }
        for row, cells in enumerate(chain([content.columns], content.rows())):
            for column, value in enumerate(cells):
                code = _get_format_code(value)
                if code == TEXT_FORMAT:
                    if text := to_text(value):
                        sheet.write_string(row, column, text, formats[code])
                elif code != NUMBER_FORMAT:
                    sheet.write_datetime(row, column, value, formats[code])
                elif isinstance(value, bool):
                    sheet.write_boolean(row, column, value)
                else:
                    sheet.write_number(row, column, value)


@contextmanager
def create_workbook(path: Path) -> Iterator[Workbook]:
    """Yield a workbook whose rows must be written in order, and then save it to `path`.

    Rows are spooled to a private directory beside `path`. Only the compressed file is in memory.

    Raises:
        OSError: A file cannot be written, for example because the disk is full.
    """
    buffer = BytesIO()
    with TemporaryDirectory(dir=path.parent) as directory:
        workbook = Workbook(
            buffer, {"constant_memory": True, "tmpdir": directory, "use_zip64": True}
        )
        try:
            yield workbook
            workbook.close()
        except FileCreateError as error:
            # Finalize XlsxWriter's unclosed ZipFile while `buffer` is still open.
            traceback.clear_frames(error.args[0].__traceback__)
            raise error.args[0] from None
        finally:
            _close_spool_files(workbook)
    path.write_bytes(buffer.getbuffer())


def _close_spool_files(workbook: Workbook) -> None:
    """Close the temporary files that `workbook` leaves open on error.

    Otherwise their finalizers print tracebacks.
    """
    for sheet in workbook.worksheets():
        for file in (sheet.fh, sheet.row_data_fh):
            with suppress(OSError):
                file.close()


def _get_format_code(value: Any) -> str:
    """Return the number format code for `value`.

    The text format is used if Excel would alter `value`, such as a 19-digit ID.
    """
    if isinstance(value, str):
        return TEXT_FORMAT
    if isinstance(value, float):
        return NUMBER_FORMAT if math.isfinite(value) else TEXT_FORMAT
    if isinstance(value, int):
        return NUMBER_FORMAT if abs(value) < 10**MAX_DIGITS else TEXT_FORMAT
    if getattr(value, "tzinfo", None) or getattr(value, "year", MIN_YEAR) < MIN_YEAR:
        return TEXT_FORMAT
    return next((code for cls, code in TIME_FORMATS.items() if isinstance(value, cls)), TEXT_FORMAT)
