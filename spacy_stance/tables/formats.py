"""Open and write tables, selecting the format by the file's extension."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from spacy_stance.errors import DataError, SpacyStanceError
from spacy_stance.files import write_atomically
from spacy_stance.tables.delimited import read_delimited_table, read_lines, write_delimited_table
from spacy_stance.tables.formula_escaping import escape_content, unescape_table
from spacy_stance.tables.json_rows import (
    read_json_array,
    read_json_lines,
    write_json_array,
    write_json_lines,
)
from spacy_stance.tables.metadata_file import read_metadata_json
from spacy_stance.tables.parquet import check_parquet_types, read_parquet, write_parquet
from spacy_stance.tables.source import COMPRESSIONS, TableSource
from spacy_stance.tables.table import (
    ADJUDICATED_COLUMN,
    RESULT_ROW_COLUMN,
    Row,
    Table,
    TableContent,
    is_results_header,
)
from spacy_stance.tables.xlsx_reader import read_xlsx
from spacy_stance.tables.xlsx_writer import check_xlsx_limits, write_xlsx


@dataclass(frozen=True)
class TableFormat:
    """A file format.

    Attributes:
        read: Opens a file.
        write: Writes a file.
        check_limits: Raises a `DataError` if the content exceeds the format's limits.
        evaluates_formulas: Whether a spreadsheet evaluates a cell that starts with `=`.
        is_text: Whether the file has an encoding, and may be compressed.
    """

    read: Callable[[TableSource], Table]
    write: Callable[[Path, TableContent], None]
    check_limits: Callable[[TableContent], None] | None = None
    evaluates_formulas: bool = False
    is_text: bool = True


CSV = TableFormat(
    read_delimited_table, partial(write_delimited_table, separator=","), evaluates_formulas=True
)
TSV = replace(CSV, write=partial(write_delimited_table, separator="\t"))
JSON_LINES = TableFormat(read_json_lines, write_json_lines)
FORMATS = {
    "csv": CSV,
    "tsv": TSV,
    "txt": replace(TSV, read=partial(read_delimited_table, is_txt=True)),
    "lines": replace(TSV, read=read_lines),
    "jsonl": JSON_LINES,
    "ndjson": JSON_LINES,
    "json": TableFormat(read_json_array, write_json_array),
    "parquet": TableFormat(read_parquet, write_parquet, check_parquet_types, is_text=False),
    "xlsx": TableFormat(read_xlsx, write_xlsx, check_xlsx_limits, is_text=False),
}


def resolve_format(path: Path, name: str | None = None, *, is_input: bool = False) -> TableFormat:
    """Return the format called `name`, or else the format of the extension of `path`.

    Args:
        path: The file.
        name: The format, such as `jsonl`.
        is_input: Whether `path` is read. If so, the error for an unknown extension suggests
            `format`, which does not apply to an output.
    """
    is_compressed = path.suffix.lower() in COMPRESSIONS
    extension = Path(path.stem if is_compressed else path.name).suffix
    key = name or ("parquet" if path.is_dir() else extension)
    file_format = FORMATS.get(key.lower().lstrip("."))
    if file_format is None:
        message = f"{name or path} is not a known kind of table. Use one of: {', '.join(FORMATS)}."
        if is_input and not name:
            message += " Posts in a file with another extension need `format`."
        raise DataError(message)
    if is_compressed and not file_format.is_text:
        raise DataError(f"Parquet and xlsx are compressed already. Use {path.stem} as it is.")
    return file_format


def open_table(
    path: str | Path,
    key_column: str = "text",
    *,
    encoding: str | None = None,
    format: str | None = None,
) -> Table:
    """Open the table at `path`. Formulas are unescaped in sample and results files.

    Args:
        path: A file, or a directory of Parquet parts.
        key_column: A column that the table should have. It identifies the header row.
        encoding: The encoding of a text file. By default it is detected.
        format: The format, such as `jsonl`. By default the extension selects it.
    """
    return open_source(TableSource(Path(path), Path(path), key_column, encoding), format)


def resolve_source_format(source: TableSource, format: str | None) -> TableFormat:
    """Return the format of `source`, or raise a `DataError` if it does not exist."""
    if not source.path.is_file() and not source.path.is_dir():
        raise DataError(f"There is no file {source.name}. Check the name and the directory.")
    return resolve_format(source.path, format, is_input=True)


def open_source(source: TableSource, format: str | None) -> Table:
    """Open `source` in `format`, or else in the format of its extension."""
    file_format = resolve_source_format(source, format)
    with _translate_read_errors(source.name):
        table = file_format.read(replace(source, explicit_format=format))

    def read_rows() -> Iterator[Row]:
        with _translate_read_errors(source.name):
            yield from table.rows()

    result = replace(table, rows=read_rows)
    is_escaped = file_format.evaluates_formulas and _has_escaped_formulas(result)
    return unescape_table(result) if is_escaped else result


def write_table(path: Path, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Write a table atomically, with formula escaping if its format needs it.

    Args:
        path: The output file. Its extension selects the format.
        columns: The column names.
        rows: Each row's cells.
    """
    file_format = resolve_format(path)
    content = TableContent(columns, lambda: rows)
    if file_format.check_limits:
        file_format.check_limits(content)
    with write_atomically(path) as temporary_path:
        file_format.write(
            temporary_path, escape_content(content) if file_format.evaluates_formulas else content
        )


def _has_escaped_formulas(table: Table) -> bool:
    """Return whether `table` was written with formula escaping.

    Annotation files always are. Results files are unless their metadata sets `exact`.
    """
    if not is_results_header(table.columns):
        has_annotators = any(str(name).startswith("label_") for name in table.columns)
        return RESULT_ROW_COLUMN in table.columns or (
            has_annotators and ADJUDICATED_COLUMN in table.columns
        )
    metadata = read_metadata_json(table.path)
    return metadata is None or not metadata.get("exact", True)


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    """Convert the exceptions of decompressors and parsers to a `DataError` that names `path`."""
    try:
        yield
    except SpacyStanceError:
        raise
    except UnicodeError as error:
        hint = "Set `encoding`, or save it as UTF-8."
        raise DataError(f"{path} is not text in one encoding ({error}). {hint}") from error
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error}.") from error
    except Exception as error:
        raise DataError(f"{path} seems damaged or truncated ({error}). Export it again.") from error
