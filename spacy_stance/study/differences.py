"""Differences in shares between groups or periods, and differences in differences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from spacy_stance.estimation.contrasts import estimate_contrast
from spacy_stance.study.groups import Grouping
from spacy_stance.study.shares import CORRECTED, RAW, GroupShares

GROUPS, PERIODS, GAP = "groups", "periods", "change in gap"
MAX_PAIRED_VALUES = 12
"""The number of most frequent values compared pairwise. Other values are compared with the mode."""


@dataclass(frozen=True)
class Difference:
    """One stance's share in `value` and `period`, minus that in `versus` and `versus_period`.

    If `compares` is GAP, this is the difference in differences: `value` − `versus` in `period` and
    `versus_period`. Unless `method` is CORRECTED, the difference uses raw counts and has no
    interval.
    """

    target: str
    among: str
    by: str
    compares: str
    value: str
    versus: str
    period: str
    versus_period: str
    stance: str
    method: str
    difference: float
    low: float | None = None
    high: float | None = None

    @property
    def margin(self) -> float:
        """The signed distance from 0 to the interval. Positive only if the interval excludes 0."""
        if self.low is None or self.high is None:
            return -np.inf
        return max(self.low, -self.high)


def compute_differences(grouping: Grouping, groups: Sequence[GroupShares]) -> Iterator[Difference]:
    """Yield the differences between one target's groups, except groups with a missing key.

    If any group has corrected shares, the groups that have only raw shares are excluded.

    Args:
        grouping: The grouping that produced `groups`.
        groups: The shares of each group, sorted by value and period.
    """
    by_period: dict[str, dict[str, GroupShares]] = defaultdict(dict)
    by_value: dict[str, dict[str, GroupShares]] = defaultdict(dict)
    for group_shares in [group_shares for group_shares in groups if group_shares.fit] or groups:
        _, value, period, _ = group_shares.group
        if (value or grouping.values is None) and (period or grouping.periods is None):
            by_period[period][value] = by_value[value][period] = group_shares
    pairs = _list_value_pairs(
        {value: _count_rows(series.values()) for value, series in by_value.items()}
    )

    for value, versus in pairs:
        for period, group_shares in by_value[versus].items():
            if value in by_period[period]:
                yield from _iter_differences(GROUPS, [by_period[period][value], group_shares])
    for series in by_value.values():
        for earlier, later in dict.fromkeys(
            [*pairwise(series), *_get_boundary_periods(list(series))]
        ):
            yield from _iter_differences(PERIODS, [series[later], series[earlier]])
    for value, versus in pairs:
        paired = {
            period: [by_period[period][value], group_shares]
            for period, group_shares in by_value[versus].items()
            if value in by_period[period]
        }
        for earlier, later in _get_boundary_periods(list(paired)):
            yield from _iter_differences(GAP, [*paired[later], *paired[earlier]])


def _count_rows(groups: Iterable[GroupShares]) -> int:
    return sum(len(group_shares.group.rows) for group_shares in groups)


def _list_value_pairs(sizes: dict[str, int]) -> list[tuple[str, str]]:
    ranked = sorted(sizes, key=lambda value: (-sizes[value], value))
    frequent_pairs = combinations(sorted(ranked[:MAX_PAIRED_VALUES]), 2)
    return [*frequent_pairs, *((ranked[0], value) for value in ranked[MAX_PAIRED_VALUES:])]


def _get_boundary_periods(periods: list[str]) -> list[tuple[str, str]]:
    return [(periods[0], periods[-1])] if len(periods) > 1 else []


def _iter_differences(comparison_type: str, groups: list[GroupShares]) -> Iterator[Difference]:
    """Yield a − b for two groups, and (a − b) − (c − d) for four."""
    signs = [1, -1, -1, 1][: len(groups)]
    if fits := [group_shares.fit for group_shares in groups if group_shares.fit]:
        method, estimates = CORRECTED, np.array(estimate_contrast(fits, signs))
    else:
        raw_shares = [[share.raw_share for share in group_shares.shares] for group_shares in groups]
        method, estimates = RAW, np.array([np.dot(signs, raw_shares)])
    first, last = groups[0].group, groups[-1].group
    operands = first.value, last.value, first.period, last.period
    for share, values in zip(groups[0].shares, estimates.T.tolist(), strict=True):
        key = share.target, share.among, share.by, comparison_type
        yield Difference(*key, *operands, share.stance, method, *values)
