"""Load the input columns of results: grouping columns, survey weights and cluster ids.

Each column is a Series of strings, indexed by row number.
"""

from collections.abc import Collection, Sequence
from itertools import batched

import numpy as np
import pandas as pd

from spacy_stance.errors import DataError
from spacy_stance.tables import Row, Table
from spacy_stance.tables.cells import make_name_key, normalize_whitespace, to_text
from spacy_stance.tables.nested import find_field, get_field_values
from spacy_stance.tables.numbers import parse_numbers
from spacy_stance.tables.posts import is_missing_value

BATCH_ROWS = 5000
COLUMNS_HINT = "Name a column of the results, or a path into one."


class ColumnReader:
    """Collects columns from batches of rows. A row whose cell is a list has one entry per element.

    Args:
        table: The table that the rows come from.
        names: The column names or nested field paths.
    """

    def __init__(self, table: Table, names: Collection[str]) -> None:
        self._table = table
        self._fields = [find_field(table, name, COLUMNS_HINT) for name in dict.fromkeys(names)]
        self._parts: dict[str, list[pd.Series]] = {field.name: [] for field in self._fields}

    def read_batch(self, rows: Sequence[Row]) -> None:
        """Append the values of `rows`."""
        row_numbers = np.array([row.number for row in rows])
        for field in self._fields:
            index, cells = row_numbers, [row.cells[field.column] for row in rows]
            types = set(map(type, cells))
            if field.keys or types & {list, dict, tuple}:
                values = [get_field_values(self._table, row, field) for row in rows]
                index = np.repeat(row_numbers, list(map(len, values)))
                cells = [value for pairs in values for _, value in pairs]
            if field.keys or types != {str} or not all(map(str.isascii, cells)):
                cells = list(map(to_text, cells))
            # The object dtype keeps a quoted "NA" distinct from a missing value.
            self._parts[field.name].append(pd.Series(cells, index, object, field.name))

    def get_columns(self) -> dict[str, pd.Series]:
        """Return the accumulated columns as Series, keyed by column name."""
        return {name: pd.concat(parts) for name, parts in self._parts.items()}


def load_columns(
    table: Table, names: Collection[str], row_numbers: pd.Index
) -> dict[str, pd.Series]:
    """Return the requested columns by name, for the selected rows.

    Args:
        table: The results.
        names: The column names or nested field paths.
        row_numbers: The numbers of the rows to load.
    """
    reader = ColumnReader(table, names)
    selected = set(row_numbers.tolist())
    rows = (row for row in table.rows() if row.number in selected) if names else ()
    for batch in batched(rows, BATCH_ROWS, strict=False):
        reader.read_batch(batch)
    return reader.get_columns()


def canonicalize_spellings(column: pd.Series) -> pd.Series:
    """Map the values of `column` that differ only in case or spacing to one modal spelling."""
    codes, values = pd.factorize(column)
    keys = list(map(make_name_key, values))
    spellings: dict[str, str] = {}
    ranked = zip(-np.bincount(codes), map(normalize_whitespace, values), keys, strict=True)
    for _, value, key in sorted(ranked):
        spellings.setdefault(key, value)
    unified = pd.array([spellings[key] for key in keys], dtype="str")
    return pd.Series(unified.take(codes), column.index, name=column.name)


def clear_missing_values(column: pd.Series) -> pd.Series:
    """Replace each missing value in `column`, such as `NA` or `[deleted]`, with ""."""
    # Outside brackets, no missing value has a digit from 1 to 9. That skips most ids and dates.
    is_missing = ~column.astype("str").str.contains(r"^[^\[]*[1-9]").to_numpy()
    codes, values = pd.factorize(column[is_missing])
    is_candidate = np.array([is_missing_value(str(value)) for value in values], bool)
    is_missing[is_missing] = is_candidate[codes]
    # Factorizing merges a quoted "NA" with an unquoted one, so each candidate is checked again.
    is_missing[is_missing] = list(map(is_missing_value, column[is_missing]))
    return column.mask(is_missing, "")


def parse_cluster_ids(column: pd.Series) -> np.ndarray:
    """Return each row's cluster number.

    Ids are case-sensitive. Each row with a missing id is a separate cluster.
    """
    _check_scalar_values(column)
    ids = clear_missing_values(column).astype("str").str.strip()
    codes, values = pd.factorize(ids)
    return np.where(ids == "", len(values) + np.arange(len(column)), codes)


def parse_survey_weights(column: pd.Series) -> np.ndarray:
    """Parse `column` as finite, non-negative weights, of which at least one is positive."""
    _check_scalar_values(column)
    weights = parse_numbers(column.astype("str"))
    is_invalid = ~(np.isfinite(weights) & (weights >= 0))
    if is_invalid.any():
        row = is_invalid.idxmax()
        raise DataError(
            f"Row {row}: {column[row][:40]!r} in {column.name!r} is not a weight. "
            "Give each row a number such as 1.25 or 1250, or 0 to exclude it."
        )
    if not weights.any():
        raise DataError(f"Every weight in {column.name!r} is 0. Set `weight` to another column.")
    return weights.to_numpy()


def _check_scalar_values(column: pd.Series) -> None:
    if column.index.has_duplicates:
        row = column.index[column.index.duplicated()][0]
        raise DataError(f"Row {row} has a list in {column.name!r}. Use a column of single values.")
