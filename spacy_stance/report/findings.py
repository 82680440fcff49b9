"""Generate the summary sentences about shares, differences and ratings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from spacy_stance.records import NEUTRAL
from spacy_stance.report.formatting import (
    format_count,
    format_interval,
    format_percentage_points,
    format_period,
    format_stance,
    join_phrases,
    quote_name,
)
from spacy_stance.study.differences import GAP, GROUPS, PERIODS, Difference
from spacy_stance.study.groups import ON_TOPIC
from spacy_stance.study.rating_summaries import RatingSummary
from spacy_stance.study.shares import CORRECTED, Share

MAX_LISTED_TARGETS = 3
MAX_LISTED_DIFFERENCES = 3


def describe_shares(totals: Sequence[Sequence[Share]]) -> Iterator[str]:
    """Yield one sentence per target.

    If there are more than `MAX_LISTED_TARGETS` targets, yield one sentence per non-neutral stance
    instead, which names the target with the highest share.

    Args:
        totals: Each target's overall shares, one per stance.
    """
    corrected = [shares for shares in totals if shares[0].method == CORRECTED]
    ranked = corrected or totals
    if len(ranked) <= MAX_LISTED_TARGETS:
        yield from map(_describe_target, ranked)
        return
    for stance_shares in zip(*ranked, strict=True):
        if stance_shares[0].stance != NEUTRAL:
            highest = max(stance_shares, key=lambda share: share.share)
            qualifier = "estimated" if corrected else "raw"
            yield (
                f"Of {format_count(len(ranked), 'target')}, {quote_name(highest.target)} "
                f"has the highest {qualifier} {_format_share_name(highest)}: "
                f"{_format_estimate(highest)}."
            )


def describe_claims(claims: Sequence[Sequence[Share]]) -> Iterator[str]:
    """Yield a sentence for each of the first `MAX_LISTED_TARGETS` claims.

    Args:
        claims: Each claim's shares, in descending order of non-neutral texts.
    """
    for shares in claims[:MAX_LISTED_TARGETS]:
        first, largest = shares[0], max(shares, key=lambda share: share.share)
        qualifier = "an estimated" if first.method == CORRECTED else "by the model's raw count,"
        yield (
            f"On {quote_name(first.target)}, {qualifier} {format_count(first.rows, 'text')} "
            f"{'takes' if first.rows == 1 else 'take'} a side: {_format_estimate(largest)} of them "
            f"{format_stance(largest.stance)}."
        )


def describe_differences(differences: Sequence[Difference]) -> Iterator[str]:
    """Yield the most significant differences of each comparison type, and the number of tests.

    Args:
        differences: All differences between groups and periods.
    """
    by_type = defaultdict(list)
    for difference in differences:
        # Group differences within one period are skipped: `GAP` comparisons cover their change.
        is_within_period = difference.compares == GROUPS and difference.period
        if difference.stance != NEUTRAL and not is_within_period:
            by_type[_format_comparison_type(difference)].append(difference)
    untested = []
    insignificant = []
    tested_count = 0
    for comparison_type, candidates in by_type.items():
        if candidates[0].compares == PERIODS:
            candidates = _select_longest_changes(candidates)
        tested = [difference for difference in candidates if difference.method == CORRECTED]
        tested_count += len(tested)
        if any(difference.margin > 0 for difference in tested):
            yield from _describe_significant_differences(tested)
        elif tested:
            insignificant.append(comparison_type)
        else:
            untested.append(comparison_type)
    if tested_count > 1 and len(insignificant) + len(untested) < len(by_type):
        yield (
            f"These differences are the clearest of {tested_count:,} comparisons. "
            "One whose interval ends near zero may be chance."
        )
    if insignificant:
        comparisons = join_phrases(insignificant, "or")
        yield f"There is no clear difference {comparisons}, which does not rule one out."
    if untested:
        yield f"There are too few labels to test for a difference {join_phrases(untested, 'or')}."


def describe_ratings(ratings: RatingSummary) -> str:
    """Describe the overall proportions of humorous and offensive texts in `ratings`."""
    overall = ratings.groups[0]
    shares = ", ".join(f"{name} in {share:.1%}" for name, share in overall.category_shares.items())
    categories = f"It finds {shares}. " if shares else ""
    return (
        f"The model takes {overall.joke_share:.1%} of the {overall.rows:,} rated texts "
        "for jokes, and "
        f"gives {overall.offensive_share:.1%} an offense score of {ratings.threshold:g} or more, "
        f"out of 5. {categories}These are raw scores."
    )


def _format_comparison_type(difference: Difference) -> str:
    column = quote_name(difference.by.rpartition(" × ")[0] if difference.period else difference.by)
    if difference.compares == GROUPS:
        return f"by {column}"
    if difference.compares == GAP:
        return f"in the trends by {column}"
    return f"over time within a {column} group" if difference.value else "over time"


def _describe_significant_differences(tested: list[Difference]) -> list[str]:
    significant = sorted(
        (difference for difference in tested if difference.margin > 0),
        key=lambda difference: -difference.margin,
    )
    by_target: dict[str, Difference] = {}
    for difference in significant:
        by_target.setdefault(difference.target, difference)
    max_count = 1 if significant[0].value and significant[0].period else MAX_LISTED_DIFFERENCES
    return [_describe_difference(difference) for difference in list(by_target.values())[:max_count]]


def _describe_target(shares: Sequence[Share]) -> str:
    first = shares[0]
    sides = [share for share in shares if share.stance != NEUTRAL] or shares
    texts = "on-topic texts" if first.among == ON_TOPIC else "texts"
    estimates = join_phrases(
        [f"{_format_estimate(share)} {format_stance(share.stance)}" for share in sides], "and"
    )
    qualifier = (
        "are an estimated" if first.method == CORRECTED else "are, by the model's raw count,"
    )
    return f"On {quote_name(first.target)}, the {texts} {qualifier} {estimates}."


def _describe_difference(difference: Difference) -> str:
    """Describe `difference` in a sentence, with the same sign as in the table and the CSV file."""
    assert difference.low is not None and difference.high is not None
    is_positive = difference.difference > 0
    estimate = (
        f"{format_percentage_points(difference.difference)} points "
        f"(95% interval {format_percentage_points(difference.low)} "
        f"to {format_percentage_points(difference.high)})"
    )
    start, share = f"On {quote_name(difference.target)}, the", _format_share_name(difference)
    value, versus = quote_name(difference.value), quote_name(difference.versus)
    if difference.compares == GROUPS:
        direction = "higher" if is_positive else "lower"
        return f"{start} {share} is {direction} in {value} than in {versus}: {estimate}."
    earlier, later = (
        format_period(day, difference.by) for day in (difference.versus_period, difference.period)
    )
    change = f"{'rose' if is_positive else 'fell'} from {earlier} to {later}: {estimate}."
    if difference.compares == PERIODS:
        return f"{start} {share}{f' in {value}' if difference.value else ''} {change}"
    return f"{start} {share} in {value}, minus that in {versus}, {change}"


def _select_longest_changes(changes: list[Difference]) -> list[Difference]:
    """Return each series' change over the longest time span, preferring corrected estimates."""
    series = defaultdict(list)
    for change in changes:
        series[change.target, change.value, change.stance].append(change)
    return [
        max(candidates, key=lambda change: (change.method == CORRECTED, _count_days(change)))
        for candidates in series.values()
    ]


def _count_days(change: Difference) -> int:
    return (date.fromisoformat(change.period) - date.fromisoformat(change.versus_period)).days


def _format_share_name(record: Share | Difference) -> str:
    scope = "of on-topic texts " if record.among == ON_TOPIC else ""
    return f"share {scope}{format_stance(record.stance)}"


def _format_estimate(share: Share) -> str:
    interval = f" (95% interval {format_interval(share)})" if share.method == CORRECTED else ""
    return f"{share.share:.1%}{interval}"
