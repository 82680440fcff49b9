"""Read and extend pandas and Polars DataFrames, without importing either library."""

import sys
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeIs

import numpy as np

from spacy_stance.errors import InputError
from spacy_stance.tables.cells import to_text
from spacy_stance.tables.table import Row, Table

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

type Frame = pd.DataFrame | pl.DataFrame

FRAME_NAME = Path("The DataFrame")
"""The display name of a DataFrame in error messages and warnings."""
_PANDAS_DTYPES = {str: str, float: "float64", int: "Int64", bool: "boolean"}
"""A nullable dtype for each Python type."""


class NewColumn(NamedTuple):
    """A column to add. `dtype` is `str`, `float`, `int` or `bool`, and a missing cell is None."""

    name: str
    dtype: type
    cells: list[Any]


def is_frame(value: object) -> TypeIs[Frame]:
    """Return whether `value` is a DataFrame. A Series or a LazyFrame raises an `InputError`."""
    if _is_instance(value, "polars", "LazyFrame"):
        raise InputError("A LazyFrame has no rows yet. Call `.collect()` on it first.")
    if _is_instance(value, "pandas", "Series") or _is_instance(value, "polars", "Series"):
        raise InputError('A Series is not a table. Call `.to_frame("text")` on it first.')
    return _is_instance(value, "pandas", "DataFrame") or _is_polars(value)


def to_pandas(frame: Frame) -> pd.DataFrame:
    """Return a pandas copy of `frame`. Adding a column to it does not change `frame`."""
    if _is_polars(frame):
        # NumPy's dtypes would convert an integer column with missing values to floats.
        return frame.to_pandas(use_pyarrow_extension_array=True)
    return frame.copy(deep=False)


def convert_to_frame_type(original: Frame, result: pd.DataFrame) -> Frame:
    """Convert `result` to the DataFrame type of `original`. A Polars result has no index."""
    return sys.modules["polars"].from_pandas(result) if _is_polars(original) else result


def convert_frame_to_table(frame: Frame) -> Table:
    """Wrap `frame` as a `Table`. Every missing value is None, and rows are numbered from 1."""

    def read_rows() -> Iterator[Row]:
        return map(Row, count(1), _read_records(frame))

    return Table(FRAME_NAME, [to_text(name) for name in frame.columns], read_rows)


def extend_frame(frame: Frame, row_indices: Sequence[int], columns: Sequence[NewColumn]) -> Frame:
    """Return selected rows of a frame, with their dtypes and index, and with columns added.

    Args:
        frame: The original frame, which is not modified.
        row_indices: The 0-based indices of the rows. They may repeat.
        columns: The new columns, with a cell for each of `row_indices`.
    """
    if _is_polars(frame):
        polars = sys.modules["polars"]
        new_series = [
            polars.Series(name, cells, dtype, strict=False) for name, dtype, cells in columns
        ]
        return frame[polars.Series(row_indices, dtype=polars.Int64)].with_columns(new_series)
    result = frame.take(row_indices)
    for name, dtype, cells in columns:
        result[name] = sys.modules["pandas"].Series(cells, dtype=_PANDAS_DTYPES[dtype]).array
    return result


def _read_records(frame: Frame) -> Iterator[list[Any]]:
    records = frame.iter_rows() if _is_polars(frame) else frame.itertuples(index=False, name=None)
    return ([_convert_cell_to_builtin(cell) for cell in record] for record in records)


def _convert_cell_to_builtin(cell: Any) -> Any:
    if isinstance(cell, np.ndarray | np.number | np.bool_):
        cell = cell.tolist()
    if isinstance(cell, float):
        return None if np.isnan(cell) else cell
    pandas = sys.modules.get("pandas")
    return None if pandas and (cell is pandas.NA or cell is pandas.NaT) else cell


def _is_polars(value: object) -> TypeIs[pl.DataFrame]:
    return _is_instance(value, "polars", "DataFrame")


def _is_instance(value: object, library: str, class_name: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, getattr(module, class_name))
