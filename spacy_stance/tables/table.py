"""The format-independent table types, and the column names that identify this package's output."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spacy_stance.errors import DataError, SpacyStanceError
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL
from spacy_stance.tables.cells import is_blank, make_name_key, to_printable

if TYPE_CHECKING:
    import pyarrow as pa

RESULT_ROW_COLUMN = "result_row"
"""The column of a sample that gives each row's number in the results."""
CONTEXT_COLUMN = "result_about"
"""The column of a sample that gives each text's context, if any text has one."""
ADJUDICATED_COLUMN = "settled"
"""The column of adjudicated labels, which override the annotators' labels."""
PROBABILITY_PREFIX = "p_"
INSPECTED_PREDICTIONS = 100


class Row(NamedTuple):
    """A row of a table.

    Attributes:
        number: The 1-based row number that a spreadsheet shows, which counts the header.
        cells: The row's values.
        offset: The number of title rows, header rows and blank lines above the row. It excludes
            rows of empty cells and survey metadata rows, which pandas and R read as data.
    """

    number: int
    cells: list[Any]
    offset: int = 0

    @property
    def position(self) -> int:
        """The 1-based position of the row in a DataFrame that pandas reads from the same file."""
        return self.number - self.offset


@dataclass(frozen=True)
class TableContent:
    """A table to write.

    Attributes:
        columns: The column names.
        rows: Returns a new iterable over the rows at each call.
        arrow_types: The types to keep in Parquet, by column name.
    """

    columns: Sequence[str]
    rows: Callable[[], Iterable[Sequence[Any]]]
    arrow_types: Mapping[str, pa.DataType] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    """A table that has been opened for reading.

    Attributes:
        path: The table's name in messages.
        columns: The column names.
        rows: Returns a new iterator over the rows at each call.
        warnings: Messages about the reader's assumptions and the data that it skipped.
        arrow_types: The types of the columns that were read from Parquet, by name.
    """

    path: Path
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    warnings: list[str] = field(default_factory=list)
    arrow_types: Mapping[str, pa.DataType] = field(default_factory=dict)

    def find_column(self, name: str) -> int | None:
        """Return the index of the column `name`, or None.

        Case and spacing are ignored. If no column matches, an underscore also matches a space.
        """
        key, keys = make_name_key(name), list(map(make_name_key, self.columns))
        if key not in keys:
            key, *keys = (column_key.replace("_", " ") for column_key in [key, *keys])
        matches = [index for index, column_key in enumerate(keys) if column_key == key]
        if len(matches) > 1 and name in self.columns:
            return self.columns.index(name)
        if len(matches) > 1:
            raise self.make_column_error(
                f"has several columns called {name!r}", "Rename all but one."
            )
        return matches[0] if matches else None

    def require_column(self, name: str, hint: str) -> int:
        """Return the index of the column `name`, or raise an error that ends with `hint`."""
        index = self.find_column(name)
        if index is None:
            raise self.make_column_error(f"has no column called {name!r}", hint)
        return index

    def make_column_error(self, problem: str, hint: str) -> DataError:
        """Return an error that states `problem`, lists the columns and ends with `hint`."""
        names = ", ".join(repr(to_printable(column, 60)) for column in self.columns)
        return DataError(f"{self.path} {problem}. Its columns are: {names}. {hint}")


class RowTooLargeError(DataError):
    """The row that is being checked exceeds a limit of the output format."""


def make_row_error(path: Path, number: int, problem: str) -> DataError:
    """Return an error that states `problem` for row `number` of `path`."""
    return DataError(f"{path}, row {number}: {problem}")


def add_row_context[T](path: Path, rows: Iterable[T]) -> Iterator[T]:
    """Yield `rows`, converting a `ValueError` to a `DataError` that names `path` and the row."""
    number = 1
    try:
        for row in rows:
            yield row
            number += 1
    except SpacyStanceError, UnicodeError:
        raise
    except ValueError as error:
        raise make_row_error(path, number, str(error)) from error


def is_results_header(columns: Sequence[Any]) -> bool:
    """Return whether `columns` is the header of an output of `predict` or `rate`."""
    is_rated = "humor_probability" in columns and "humor_offense" in columns
    return is_rated or has_stance_columns(columns)


def has_stance_columns(columns: Sequence[Any]) -> bool:
    """Return whether `columns` is the header of an output of `predict`, by its names alone.

    True if `columns` contains `stance`, and either a probability column for a standard label or
    two probability columns directly after `stance`. Prefer `has_predictions` if the rows are
    available.
    """
    names = list(map(str, columns))
    if "stance" not in names:
        return False
    following = names[names.index("stance") + 1 :][:2]
    has_custom_labels = [name.startswith(PROBABILITY_PREFIX) for name in following] == [True, True]
    return has_custom_labels or _has_standard_probability(names)


def has_predictions(table: Table) -> bool:
    """Return whether the `stance` column of `table` holds a model's predictions.

    A predicted label has a matching probability column, unlike an unrelated `p_value` or `p_id`.
    """
    index = table.find_column("stance")
    keys = set(map(make_name_key, table.columns))
    if index is None or not any(key.startswith(PROBABILITY_PREFIX) for key in keys):
        return False
    if _has_standard_probability(keys):
        return True
    filled = (row.cells[index] for row in table.rows() if not is_blank(row.cells[index]))
    stances = list(islice(filled, INSPECTED_PREDICTIONS))
    if not stances:
        return has_stance_columns(table.columns)
    return any(PROBABILITY_PREFIX + make_name_key(stance) in keys for stance in stances)


def _has_standard_probability(names: Iterable[str]) -> bool:
    return not {PROBABILITY_PREFIX + label for label in (FAVOR, AGAINST, NEUTRAL)}.isdisjoint(names)
