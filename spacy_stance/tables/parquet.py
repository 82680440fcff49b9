"""Read and write Parquet. Columns that were read from Parquet keep their Arrow types."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import batched, count
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from spacy_stance.errors import DataError
from spacy_stance.tables.cells import to_text
from spacy_stance.tables.source import TableSource
from spacy_stance.tables.table import Row, Table, TableContent

BATCH_ROWS = 4096
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
CANONICAL_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
"""Matches an integer string that round-trips through int64."""
ARROW_TYPES = {
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({np.int64}): pa.int64(),
    frozenset({int, np.int64}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({date}): pa.date32(),
    frozenset({datetime}): pa.timestamp("us"),
}
"""Maps the set of a column's value types to an Arrow type. Other sets are stored as strings."""


def read_parquet(source: TableSource) -> Table:
    """Read a file, or a directory of parts. A subdirectory such as `year=2024` adds a column."""
    try:
        paths = sorted(ds.dataset(source.path).files, key=_make_natural_sort_key)
        if not paths:
            raise DataError(f"The directory {source.name} has no Parquet files. Give a file.")
        schema = pa.unify_schemas(list(map(pq.read_schema, paths)), promote_options="permissive")
    except pa.ArrowException as error:
        hint = "Export it again, with one name and one type for each column."
        raise DataError(f"{source.name} cannot be read as Parquet ({error}). {hint}") from error
    partition_types, partitions = _parse_partitions(source.path, paths)
    types = dict(zip(schema.names, schema.types, strict=True))
    types |= {name: dtype for name, dtype in partition_types.items() if name not in types}

    def read_records() -> Iterator[list[Any]]:
        for path, partition in zip(paths, partitions, strict=True):
            with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                    for record in batch.to_pylist():
                        yield list(map((partition | record).get, types))

    return Table(
        source.name, list(types), lambda: map(Row, count(1), read_records()), arrow_types=types
    )


def check_parquet_types(content: TableContent) -> None:
    """Raise a `DataError` if a value does not fit its column's type in `content.arrow_types`."""
    if content.arrow_types:
        write_parquet(pa.MockOutputStream(), content)


def write_parquet(path: Path | pa.NativeFile, content: TableContent) -> None:
    """Write `content` to `path`, with the schema inferred from the first batch.

    Writing restarts if a later batch requires a different schema.

    Args:
        path: The output file or stream.
        content: The columns and rows.
    """
    value_types: list[set[type]] = [set() for _ in content.columns]

    def read_batches() -> Iterator[list[tuple[Any, ...]]]:
        for rows in batched(content.rows(), BATCH_ROWS, strict=False):
            columns = list(zip(*rows, strict=True))
            for types, values in zip(value_types, columns, strict=True):
                types.update(_get_value_type(value) for value in values if value is not None)
            yield columns

    next(read_batches(), None)
    schema = None
    try:
        while schema != _infer_schema(content, value_types):
            schema = _infer_schema(content, value_types)
            with pq.ParquetWriter(path, schema) as writer:
                for columns in read_batches():
                    if schema == _infer_schema(content, value_types):
                        arrays = list(map(_build_array, columns, schema, strict=True))
                        writer.write_batch(pa.record_batch(arrays, schema=schema))
    except pa.ArrowException as error:
        raise _make_write_error("A column", error) from error


def _make_natural_sort_key(path: str) -> str:
    """Return a natural sort key for `path`, so that part-2 precedes part-10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), path)


def _parse_partitions(
    root: Path, paths: list[str]
) -> tuple[dict[str, pa.DataType], list[dict[str, Any]]]:
    """Return the Hive partition columns' types, and each path's values.

    Arrow's own inference reads `zip=00501` as 501.
    """
    partitions: list[dict[str, Any]] = []
    for path in paths:
        directories = Path(path).absolute().relative_to(root.absolute()).parent.parts
        pairs = (map(unquote, name.split("=", 1)) for name in directories if "=" in name)
        partitions.append({key: None if value == NULL_PARTITION else value for key, value in pairs})
    types = {}
    for name in dict.fromkeys(name for partition in partitions for name in partition):
        filled = [partition for partition in partitions if partition.get(name) is not None]
        types[name] = pa.string()
        if all(CANONICAL_INTEGER.fullmatch(partition[name]) for partition in filled):
            types[name] = pa.int64()
            for partition in filled:
                partition[name] = int(partition[name])
    return types, partitions


def _infer_schema(content: TableContent, value_types: list[set[type]]) -> pa.Schema:
    inferred = (ARROW_TYPES.get(frozenset(types), pa.string()) for types in value_types)
    dtypes = map(content.arrow_types.get, content.columns, inferred, strict=True)
    return pa.schema(zip(map(to_text, content.columns), dtypes, strict=True))


def _get_value_type(value: Any) -> type:
    """Return the type of `value`, distinguishing integers that exceed float64 or int64."""
    if isinstance(value, int) and abs(value) > 2**53:
        return np.int64 if abs(value) < 2**63 else str
    return type(value)


def _build_array(values: Sequence[Any], column: pa.Field) -> pa.Array:
    if column.type == pa.string():
        values = [None if value is None else to_text(value) for value in values]
    try:
        return pa.array(values, column.type)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise _make_write_error(f"The column {column.name!r}", error) from error


def _make_write_error(column: str, error: Exception) -> DataError:
    return DataError(f"{column} cannot be written as Parquet ({error}). Write .jsonl instead.")
