"""Format names, stances, periods and numbers for the report."""

from collections.abc import Sequence
from datetime import date
from math import ceil

from spacy_stance.records import AGAINST, FAVOR
from spacy_stance.study.differences import GROUPS, PERIODS, Difference
from spacy_stance.study.rating_summaries import Rating
from spacy_stance.study.shares import Share
from spacy_stance.tables.cells import to_printable


def quote_name(name: str) -> str:
    """Return `name` as one truncated line in typographic quotes."""
    return f"“{to_printable(name, 120)}”"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_phrases(phrases: Sequence[str], conjunction: str) -> str:
    """Join `phrases` with commas, and with `conjunction` before the last."""
    return f"{', '.join(phrases[:-1])} {conjunction} {phrases[-1]}" if phrases[1:] else phrases[0]


def format_stance(stance: str) -> str:
    """Return the phrase for the label `stance`, such as "in favor"."""
    return {FAVOR: "in favor", AGAINST: "against"}.get(stance, f"labelled {quote_name(stance)}")


def format_interval(share: Share) -> str:
    """Return the confidence interval of `share` as a range of percentages."""
    return f"{share.low:.1%}–{share.high:.1%}"


def format_margin(margin: float) -> str:
    """Return the interval half-width `margin` in percentage points."""
    return f"±{100 * margin:.1f}"


def format_required_label_count(count: int | None) -> str:
    """Return the estimate `count`, rounded up to a multiple of 10. None means unattainable."""
    if count is None:
        return "out of reach"
    return f"about {10 * ceil(count / 10):,}" if count else "none"


def format_percentage_points(difference: float) -> str:
    """Return `difference` in percentage points, with a sign."""
    return f"{100 * difference:+.1f}".replace("-", "−")


def format_period(start: str, by: str) -> str:
    """Return the name of a period, such as "Q1 2024".

    Args:
        start: The period's first day in ISO format, or "" if the date is missing.
        by: The grouping's name, which ends with the period length: `date (month)`.
    """
    if not start:
        return "(no date)"
    day = date.fromisoformat(start)
    names = {
        "(year)": str(day.year),
        "(quarter)": f"Q{(day.month + 2) // 3} {day.year}",
        "(month)": f"{day:%B %Y}",
        "(week)": f"the week of {start}",
    }
    return names.get(by.rpartition(" ")[2], start)


def format_group(share: Share | Rating) -> str:
    """Return the name of the group of `share`, or `share.target` if `share` is ungrouped."""
    if isinstance(share, Share) and not share.by:
        return share.target
    if not share.period:
        return share.value
    period = format_period(share.period, share.by)
    return period if share.value == share.period else f"{share.value or '(empty)'}, {period}"


def format_comparison(difference: Difference) -> str:
    """Return a label for the two groups or periods that `difference` compares."""
    groups = f"{to_printable(difference.value, 60)} − {to_printable(difference.versus, 60)}"
    later, earlier = (
        format_period(day, difference.by) for day in (difference.period, difference.versus_period)
    )
    if difference.compares == GROUPS:
        return f"{groups}, in {later}" if difference.period else groups
    span = f"from {earlier} to {later}"
    if difference.compares == PERIODS:
        return (
            f"{to_printable(difference.value, 60)}, {span}"
            if difference.value
            else f"{earlier} to {later}"
        )
    return f"Change in {groups}, {span}"
