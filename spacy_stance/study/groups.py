"""Group rows by a column, by time period, or by both."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from spacy_stance.errors import DataError, InputError
from spacy_stance.results.columns import (
    canonicalize_spellings,
    clear_missing_values,
    load_columns,
    parse_cluster_ids,
    parse_survey_weights,
)
from spacy_stance.tables import Table
from spacy_stance.tables.dates import parse_dates

MAX_GROUPS = 1_000_000
ALL, ON_TOPIC, WITH_STANCE = "all", "on topic", "taking a side"
"""The denominators of a share."""
DEFAULT_MARGIN = 0.03
DEFAULT_DIFFERENCE = 0.1
PERIOD_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
MAX_DEFAULT_PERIODS = 36
MISSING_DATES = {"", "na", "nat", "none", "-", "0000-00-00", "0000-00-00 00:00:00"}


@dataclass(frozen=True)
class AnalysisOptions:
    """The grouping and survey design options. `report` documents each field as a parameter."""

    by: str | Sequence[str] = ()
    time: str | None = None
    period: str | None = None
    time_format: str | None = None
    weight: str | None = None
    cluster: str | None = None
    population: bool = False
    on_topic: bool = False
    assume_random: bool = False
    margin: float = DEFAULT_MARGIN
    difference: float = DEFAULT_DIFFERENCE

    def __post_init__(self) -> None:
        if (self.period or self.time_format) and not self.time:
            name = "period" if self.period else "time_format"
            raise InputError(f"`{name}` needs a column of dates. Name it with `time`.")
        for name, value in [("margin", self.margin), ("difference", self.difference)]:
            if not 0 < value < 1:
                raise InputError(f"`{name}` must be above 0 and below 1, as 0.05 is, got {value}.")

    @property
    def among(self) -> str:
        """The denominator of the shares that are charted and compared."""
        return ON_TOPIC if self.on_topic else ALL

    @property
    def column_names(self) -> list[str]:
        """The distinct names of the result columns that these options refer to."""
        names = [*self.by_columns, self.time, self.weight, self.cluster]
        return list(dict.fromkeys(filter(None, names)))

    @property
    def by_columns(self) -> list[str]:
        """The distinct column names in `by`."""
        return list(dict.fromkeys([self.by] if isinstance(self.by, str) else self.by))

    @property
    def is_population_estimate(self) -> bool:
        """Whether the rows are a sample of a population. `weight` and `cluster` imply this."""
        return self.population or bool(self.weight or self.cluster)


class Grouping(NamedTuple):
    """Each row's group value and period, by row number. An empty grouping has one group."""

    values: pd.Series | None = None
    periods: pd.Series | None = None

    @property
    def name(self) -> str:
        """The display name, such as `party`, `date (month)` or `party × date (month)`."""
        return " × ".join(str(part.name) for part in self if part is not None)


class Group(NamedTuple):
    """One group's key and row indices. `value` and `period` are "" if missing or unused."""

    target: str
    value: str
    period: str
    rows: np.ndarray


@dataclass(frozen=True)
class StudyColumns:
    """The parsed columns that `AnalysisOptions` refers to.

    Attributes:
        row_numbers: Each row's number in its table.
        groupings: The empty grouping, then one for each column, then the groupings by period.
        weights: (rows,) The survey weights.
        clusters: (rows,) The cluster numbers.
        warnings: Messages about missing values.
    """

    row_numbers: pd.Index
    groupings: list[Grouping]
    weights: np.ndarray
    clusters: np.ndarray
    warnings: list[str]

    def iter_groups(
        self, grouping: Grouping, targets: np.ndarray | pd.Categorical
    ) -> Iterator[Group]:
        """Yield the groups in order of target, value and period. Rows of weight 0 are excluded.

        Args:
            grouping: One of `groupings`.
            targets: (rows,) Each row's target.
        """
        keys = pd.DataFrame({"target": targets, "index": range(len(targets))}, self.row_numbers)
        keys = keys[self.weights > 0]
        for name, part in zip(["value", "period"], grouping, strict=True):
            keys = keys.assign(**{name: ""}) if part is None else keys.join(part.rename(name))
        if keys.index.has_duplicates:
            keys = keys.drop_duplicates()
        grouped = keys.groupby(["target", "value", "period"])
        if grouped.ngroups > MAX_GROUPS:
            hint = "Use a column with fewer values, or a longer `period`."
            raise DataError(f"Grouping by {grouping.name} makes over {MAX_GROUPS:,} groups. {hint}")
        row_indices = keys["index"].to_numpy()
        group_indices = cast("dict[tuple[str, str, str], np.ndarray]", grouped.indices)
        for (target, value, period), indices in sorted(group_indices.items()):
            yield Group(target, value, period, row_indices[indices])


def load_study_columns(
    table: Table, row_numbers: pd.Index, options: AnalysisOptions
) -> StudyColumns:
    """Load and parse the columns of `table` that `options` refers to.

    Args:
        table: The results.
        row_numbers: The numbers of the rows to load.
        options: The analysis options.
    """
    return parse_study_columns(
        load_columns(table, options.column_names, row_numbers), row_numbers, options
    )


def parse_study_columns(
    columns: Mapping[str, pd.Series], row_numbers: pd.Index, options: AnalysisOptions
) -> StudyColumns:
    """Parse the `columns` that `options` refers to.

    Args:
        columns: The loaded columns, by name.
        row_numbers: The row numbers of `columns`.
        options: The analysis options.
    """
    group_columns, warnings = [], []
    for name in options.by_columns:
        values = clear_missing_values(columns[name])
        group_columns.append(canonicalize_spellings(values))
        if len(cleared := columns[name][values != columns[name]]):
            warnings.append(
                f"{len(cleared):,} row(s) have a missing value in {name!r}, such as "
                f"{cleared.min()!r}. They are counted with the empty cells, and not compared."
            )
    groupings = [Grouping(), *map(Grouping, group_columns)]
    if options.time:
        periods = compute_period_starts(columns[options.time], options.period, options.time_format)
        groupings += [Grouping(values, periods) for values in [None, *group_columns]]
    return StudyColumns(
        row_numbers,
        groupings,
        parse_survey_weights(columns[options.weight])
        if options.weight
        else np.ones(len(row_numbers)),
        parse_cluster_ids(columns[options.cluster])
        if options.cluster
        else np.arange(len(row_numbers)),
        warnings,
    )


def compute_period_starts(
    dates: pd.Series, period: str | None, time_format: str | None
) -> pd.Series:
    """Return the first day of each date's period in ISO format, or "" for a missing date.

    Args:
        dates: A named Series of date strings, indexed by row number.
        period: A key of `PERIOD_FREQUENCIES`, or None to select the shortest period length that
            yields at most 36 periods.
        time_format: The date format, or None to infer it.
    """
    if period is not None and period not in PERIOD_FREQUENCIES:
        raise InputError(
            f"There is no period {period!r}. Use one of: {', '.join(PERIOD_FREQUENCIES)}."
        )
    values = clear_missing_values(dates).map(lambda text: " ".join(text.split())).astype("str")
    distinct = values.drop_duplicates()
    distinct = distinct[~distinct.str.lower().isin(MISSING_DATES)]
    if distinct.empty:
        raise DataError(f"The column {dates.name!r} is empty. Set `time` to a column of dates.")
    times = parse_dates(distinct, time_format).dt.tz_localize(None)
    period = period or _select_default_period(times.min(), times.max())
    codes, periods = pd.factorize(times.dt.to_period(PERIOD_FREQUENCIES[period]))
    starts = pd.Series(periods.start_time.strftime("%Y-%m-%d").take(codes), distinct)
    return values.map(starts).fillna("").rename(f"{dates.name} ({period})")


def _select_default_period(start: pd.Timestamp, end: pd.Timestamp) -> str:
    spans = {
        name: end.to_period(code) - start.to_period(code)
        for name, code in PERIOD_FREQUENCIES.items()
    }
    return next((name for name, span in spans.items() if span.n < MAX_DEFAULT_PERIODS), "year")
