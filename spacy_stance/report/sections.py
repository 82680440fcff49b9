"""Select the charts and table rows that the page shows for each grouping."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched

from spacy_stance.records import NEUTRAL
from spacy_stance.report import charts
from spacy_stance.report.charts import Chart, ShareGroup, select_comparable_groups
from spacy_stance.study.differences import Difference
from spacy_stance.study.groups import ON_TOPIC, Grouping
from spacy_stance.study.rating_summaries import Rating, RatingSummary
from spacy_stance.study.runner import Study
from spacy_stance.study.shares import RAW, Share

MAX_CLAIM_LABEL_LINES = 3
MAX_VALUES = 12
MAX_SERIES = 5
MAX_DIFFERENCES = 8
"""The page's limits on group values (by frequency) and differences (by significance).

The CSV files are not limited.
"""
EMPTY_VALUE_LABEL = "(empty) "
"""The label of a missing value. Its trailing space distinguishes it from a literal "(empty)"."""


@dataclass(frozen=True)
class Card:
    """A chart with its tables.

    Attributes:
        name: The heading, which is the target in a stance section.
        chart: The chart.
        groups: The rows of the shares table.
        caption: A message with the number of group values shown, if some are omitted.
        differences: The rows of the differences table, each with one difference per stance.
        comparison_count: The number of comparisons, including comparisons that are not shown.
        omitted_group_count: The number of uncorrected groups omitted from a corrected chart.
    """

    name: str
    chart: Chart
    groups: list[ShareGroup]
    caption: str = ""
    differences: list[list[Difference]] = field(default_factory=list)
    comparison_count: int = 0
    omitted_group_count: int = 0


@dataclass(frozen=True)
class Section:
    """The cards of one grouping."""

    grouping: Grouping
    cards: list[Card]


def select_target_totals(
    shares: Iterable[Share], targets: list[str], among: str
) -> list[ShareGroup]:
    """Return each target's ungrouped shares, in descending order of the first stance's share.

    Args:
        shares: The shares of all groups.
        targets: The targets to select. A target without shares is skipped.
        among: The denominator: `ALL` or `ON_TOPIC`.
    """
    grouped = _group_records(shares, among)
    totals: list[ShareGroup] = [
        grouped["", target] for target in targets if ("", target) in grouped
    ]
    return sorted(totals, key=lambda group: -group[0].share)


def build_stance_sections(study: Study, targets: list[str], among: str) -> Iterator[Section]:
    """Yield a section for the targets' totals, and then one per grouping.

    Args:
        study: The estimated shares and differences.
        targets: The targets to show.
        among: The denominator: `ALL` or `ON_TOPIC`.
    """
    label_count = len(study.results.labels)
    shares = _group_records(study.shares, among)
    differences = _group_records(study.differences, among)
    title_prefix = "Stance of on-topic texts" if among == ON_TOPIC else "Stance"
    overall, *groupings = study.columns.groupings
    totals = select_comparable_groups(select_target_totals(study.shares, targets, among))
    if not totals:
        return
    chart = charts.build_bar_chart(
        f"{title_prefix} by target", {group[0].target: group for group in totals}
    )
    yield Section(overall, [Card("", chart, totals)])
    for grouping in groupings:
        cards = []
        for target in targets:
            groups = _batch_records_by_stance(shares[grouping.name, target], label_count)
            comparisons = _batch_records_by_stance(differences[grouping.name, target], label_count)
            title = f"{title_prefix} on {target}, by {grouping.name}"
            cards += _build_cards(target, title, grouping, groups, comparisons)
        yield Section(grouping, cards)


def build_claim_card(claims: list[ShareGroup]) -> Card:
    """Return a card with one bar for each of `claims`, in the given order."""
    title = "Stance of the texts that take a side"
    chart = charts.build_bar_chart(
        title, {claim[0].target: claim for claim in claims}, MAX_CLAIM_LABEL_LINES
    )
    return Card("", chart, claims)


def build_rating_sections(ratings: RatingSummary) -> Iterator[Section]:
    """Yield the offense histogram of `ratings`, and then one section per grouping."""
    overall, *groupings = ratings.columns.groupings
    bins = {
        f"{index / 2:.1f} to {(index + 1) / 2:.1f}": [
            _convert_rating_to_raw_share(ratings.groups[0], "share of texts", fraction)
        ]
        for index, fraction in enumerate(ratings.histogram)
    }
    yield Section(overall, [Card("", charts.build_bar_chart("Offense scores", bins), [])])
    offensive_label = f"offense of {ratings.threshold:g} or more"
    for grouping in groupings:
        groups: list[ShareGroup] = [
            [
                _convert_rating_to_raw_share(record, "jokes", record.joke_share),
                _convert_rating_to_raw_share(record, offensive_label, record.offensive_share),
            ]
            for record in ratings.groups
            if record.by == grouping.name
        ]
        yield Section(
            grouping,
            _build_cards("", f"Humor and offense by {grouping.name}", grouping, groups, []),
        )


def _build_cards(
    name: str,
    title: str,
    grouping: Grouping,
    groups: Sequence[ShareGroup],
    comparisons: list[list[Difference]],
) -> list[Card]:
    """Return a list of one card, or an empty list if no group can be plotted."""
    comparable = select_comparable_groups(groups)
    method = comparable[0][0].method if comparable else RAW
    series: dict[str, list[ShareGroup]] = defaultdict(list)
    # A time series keeps the periods without an estimate, which become gaps in its line.
    for group in comparable if grouping.periods is None else groups:
        if group[0].period or grouping.periods is None:
            label = "" if grouping.values is None else group[0].value or EMPTY_VALUE_LABEL
            series[label].append(group)
    series = {
        value: members
        for value, members in series.items()
        if any(group[0].method == method for group in members)
    }
    if not series:
        return []
    limit = MAX_VALUES if grouping.periods is None else MAX_SERIES
    values_by_size = sorted(
        series, key=lambda value: -sum(group[0].rows for group in series[value])
    )
    visible_series = {value: series[value] for value in sorted(values_by_size[:limit])}
    if grouping.periods is None:
        chart = charts.build_bar_chart(
            title, {value: group for value, [group] in visible_series.items()}
        )
    else:
        chart = charts.build_line_chart(title, visible_series)
    caption = f"the {limit} commonest of {len(series):,} values" if len(series) > limit else ""
    table_groups = comparable
    if grouping.values is not None:
        table_groups = select_comparable_groups(
            [group for members in visible_series.values() for group in members]
        )
    most_significant = sorted(comparisons, key=_get_significance_key, reverse=True)[
        :MAX_DIFFERENCES
    ]
    visible_comparisons = [item for item in comparisons if item in most_significant]
    return [
        Card(
            name,
            chart,
            table_groups,
            caption,
            visible_comparisons,
            len(comparisons),
            len(groups) - len(comparable),
        )
    ]


def _get_significance_key(comparison: list[Difference]) -> tuple[float, float]:
    """Return a sort key: the interval's distance from zero, then the absolute difference."""
    non_neutral = [record for record in comparison if record.stance != NEUTRAL] or comparison
    return max((record.margin, abs(record.difference)) for record in non_neutral)


def _convert_rating_to_raw_share(rating: Rating, name: str, share: float) -> Share:
    """Convert a proportion of `rating` to a raw `Share`, which the charts can plot."""
    key = "", rating.by, rating.value, name
    return Share(*key, rating.rows, 0, share, RAW, share, period=rating.period)


def _group_records[T: (Share, Difference)](
    records: Iterable[T], among: str
) -> dict[tuple[str, str], list[T]]:
    """Group the `records` with the denominator `among` by grouping name and target."""
    grouped = defaultdict(list)
    for record in records:
        if record.among == among:
            grouped[record.by, record.target].append(record)
    return grouped


def _batch_records_by_stance[T: (Share, Difference)](
    records: Sequence[T], label_count: int
) -> list[list[T]]:
    """Split `records` into consecutive batches, each with one record per stance."""
    return list(map(list, batched(records, label_count, strict=True)))
