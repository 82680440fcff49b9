"""Resolve dotted paths, such as `data.text`, to values nested in a cell."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from spacy_stance.errors import DataError, InputError
from spacy_stance.tables.cells import make_name_key, to_printable
from spacy_stance.tables.table import Row, Table, make_row_error

INSPECTED_ROWS = 20
MAX_INSPECTED_PATHS = 200
MAX_SUGGESTED_PATHS = 12


class FieldPath(NamedTuple):
    """A path: its full name, the index of its column, and the keys to follow within the cell."""

    name: str
    column: int
    keys: list[str]


def find_field(table: Table, name: str, hint: str) -> FieldPath:
    """Resolve a column name or a dotted path. The longest matching column name takes precedence.

    Args:
        table: The table to search.
        name: The column name or path.
        hint: The last sentence of the error, if nothing matches.
    """
    if not isinstance(name, str):
        raise InputError(f"A column name must be a string, got {name!r}. {hint}")
    parts = name.split(".")
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    prefix = next(
        (candidate for candidate in prefixes if table.find_column(candidate) is not None), name
    )
    column = table.require_column(prefix, hint)
    keys = parts[prefix.count(".") + 1 :]
    values = (value for row in table.rows() for _, value in _traverse_path(row.cells[column], keys))
    if keys and all(value is None for value in values):
        first_cell = next((row.cells[column] for row in table.rows() if row.cells[column]), None)
        hint = _suggest_paths(table.columns[column], first_cell) or hint
        raise DataError(f"No row of {table.path} has a value at {name!r}. {hint}")
    return FieldPath(name, column, keys)


def get_field_values(table: Table, row: Row, field: FieldPath) -> list[tuple[Any, Any]]:
    """Return a (pruned cell, value) pair for each value of `field` in `row`.

    A pruned cell is the cell reduced to that one value.

    Args:
        table: The table, for error messages.
        row: A row of `table`.
        field: The result of `find_field`.
    """
    pairs = list(_traverse_path(row.cells[field.column], field.keys))
    for _, value in pairs:
        if isinstance(value, dict | tuple):
            hint = _suggest_paths(field.name, value) or "Name another column."
            raise make_row_error(table.path, row.number, f"{field.name!r} holds an object. {hint}")
    return pairs


def expand_field(table: Table, name: str, hint: str) -> tuple[Table, int]:
    """Return a table with one row for each value at a path, and the index of the values' column.

    Each row keeps only its own element of a list. A path adds a column that is named after it.

    Args:
        table: The table to expand.
        name: A column name or dotted path.
        hint: The last sentence of the error, if nothing matches.
    """
    field = find_field(table, name, hint)
    if not field.keys:
        _reject_object_column(table, field)

    def read_rows() -> Iterator[Row]:
        for row in table.rows():
            if not field.keys and isinstance(row.cells[field.column], str):
                yield row
                continue
            for pruned_cell, value in get_field_values(table, row, field):
                cells = [*row.cells, value] if field.keys else list(row.cells)
                cells[field.column] = pruned_cell if field.keys else value
                yield Row(row.number, cells, row.offset)

    types = dict(table.arrow_types)
    if (column_name := table.columns[field.column]) in types:
        types[column_name] = _get_pruned_type(types[column_name], field.keys)
    columns = [*table.columns, name] if field.keys else table.columns
    expanded = replace(table, columns=columns, rows=read_rows, arrow_types=types)
    return expanded, len(columns) - 1 if field.keys else field.column


def _reject_object_column(table: Table, field: FieldPath) -> None:
    """Raise a `DataError` if every inspected cell of the column is an object, not a text."""
    cells = [row.cells[field.column] for row in islice(table.rows(), INSPECTED_ROWS)]
    hints = [_suggest_paths(field.name, cell) for cell in cells if _parse_json(cell)]
    if hints and all(hints):
        raise DataError(f"{table.path} has objects in {field.name!r}. {hints[0]}")


def _traverse_path(cell: Any, keys: Sequence[str]) -> Iterator[tuple[Any, Any]]:
    """Yield at least one (pruned cell, value) pair for the path `keys` in `cell`.

    A missing value is None.
    """
    if keys:
        cell = _parse_json(cell)
    if _is_rich_text(cell):
        yield cell, None if keys else _join_rich_text(cell)
    elif isinstance(cell, list):
        for element in cell or [None]:
            yield from _traverse_path(element, keys)
    elif not keys:
        yield cell, cell
    elif isinstance(cell, dict) and (match := _match_key(cell, keys)):
        key, remaining_keys = match
        for pruned_cell, value in _traverse_path(cell[key], remaining_keys):
            yield cell | {key: pruned_cell}, value
    else:
        yield cell, None


def _is_rich_text(cell: Any) -> bool:
    """Return whether `cell` is a list of plain strings and styled spans, as in Telegram exports."""
    if not isinstance(cell, list):
        return False
    spans = [element for element in cell if not isinstance(element, str)]
    return 0 < len(spans) < len(cell) and all(
        isinstance(span, dict) and isinstance(span.get("text"), str) for span in spans
    )


def _join_rich_text(spans: list[Any]) -> str:
    return "".join(span if isinstance(span, str) else span["text"] for span in spans)


def _parse_json(cell: Any) -> Any:
    """Parse `cell` if it is a JSON object or array, which CSV and xlsx store as strings."""
    if isinstance(cell, str) and cell.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _match_key(record: dict[str, Any], keys: Sequence[str]) -> tuple[str, Sequence[str]] | None:
    """Return the key of `record` that matches a prefix of `keys`, and the remaining keys.

    A key of `record` may contain dots.
    """
    for length in range(1, len(keys) + 1):
        name = ".".join(keys[:length])
        matches = (key for key in record if make_name_key(key) == make_name_key(name))
        if (key := name if name in record else next(matches, None)) is not None:
            return key, keys[length:]
    return None


def _get_pruned_type(dtype: pa.DataType, keys: Sequence[str]) -> pa.DataType:
    """Return the type of the pruned cells that `_traverse_path` yields."""
    if isinstance(dtype, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _get_pruned_type(dtype.value_type, keys)
    if not keys or not isinstance(dtype, pa.StructType):
        return dtype
    types = {field.name: field.type for field in dtype}
    if match := _match_key(types, keys):
        key, remaining_keys = match
        types[key] = _get_pruned_type(types[key], remaining_keys)
    return pa.struct(types)


def _suggest_paths(name: str, cell: Any) -> str:
    """Return a sentence that lists the paths in `cell`, starting with paths that end in `text`."""
    paths = islice(_list_paths(name, _parse_json(cell)), MAX_INSPECTED_PATHS)
    ranked = sorted(paths, key=lambda path: not path.endswith(".text"))[:MAX_SUGGESTED_PATHS]
    suggestions = ", ".join(to_printable(path, 80) for path in ranked if path != name)
    return suggestions and f"Give the path to one of its values, such as: {suggestions}."


def _list_paths(name: str, cell: Any, *, enter_lists: bool = True) -> Iterator[str]:
    """List the paths in `cell`, skipping sibling lists of a `text` key (spans and hashtags)."""
    if isinstance(cell, list) and cell and not _is_rich_text(cell):
        if enter_lists:
            yield from _list_paths(name, cell[0])
    elif isinstance(cell, dict):
        enter_lists = enter_lists and "text" not in cell
        for key, value in cell.items():
            yield from _list_paths(f"{name}.{key}", value, enter_lists=enter_lists or key == "text")
    else:
        yield name
