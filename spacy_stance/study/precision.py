"""Margins of error, label savings from the model, and required sample sizes for each target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spacy_stance.estimation.prevalence import PrevalenceFit, SurveyDesign, estimate_prevalence
from spacy_stance.estimation.sample_size import (
    estimate_label_count_for_difference,
    estimate_label_count_for_margin,
    estimate_label_savings,
)
from spacy_stance.study.shares import ClassCounts, GroupShares, get_non_neutral_indices


@dataclass(frozen=True)
class TargetPrecision:
    """The precision of one target's corrected shares.

    A margin is the largest half-width of a 95% interval among the non-neutral stances.

    Attributes:
        target: The target.
        labelled: The number of labelled rows for `target`.
        margin: The margin of the corrected shares of `target`.
        margin_without_model: The margin from the labels alone.
        saved_labels: The number of extra labels needed to reach `margin` without the model.
        needed_labels: The number of extra labels for the requested margin. None if unreachable.
    """

    target: str
    labelled: int
    margin: float
    margin_without_model: float
    saved_labels: int
    needed_labels: int | None


@dataclass(frozen=True)
class DifferencePower:
    """A power analysis for a column's two largest groups that have corrected shares.

    Attributes:
        target: The target.
        by: The column's name.
        value: The first group's value.
        versus: The second group's value.
        needed_labels: The number of extra labels for 80% power. None if unreachable.
    """

    target: str
    by: str
    value: str
    versus: str
    needed_labels: int | None


def estimate_target_precision(
    totals: Sequence[GroupShares], counts: ClassCounts, design: SurveyDesign, margin: float
) -> Iterator[TargetPrecision]:
    """Yield the precision of each target that has an estimate.

    Args:
        totals: Each target's ungrouped shares.
        counts: The class counts from which `totals` were estimated.
        design: The design of all rows.
        margin: The interval half-width for which to compute the required number of labels.
    """
    sides = get_non_neutral_indices(counts.stances)

    def compute_margin(fit: PrevalenceFit) -> float:
        return float(np.max((fit.estimate.high - fit.estimate.low)[sides]) / 2)

    for total in totals:
        if total.fit is None:
            continue
        rows = total.group.rows
        labels = counts.labels[rows]
        # Constant scores give λ = 0, which reduces to the label-only estimator.
        baseline = estimate_prevalence(np.ones_like(labels), labels, design.select_rows(rows))
        assert baseline is not None
        yield TargetPrecision(
            total.group.target,
            total.shares[0].labelled,
            compute_margin(total.fit),
            compute_margin(baseline),
            estimate_label_savings(total.fit, baseline, sides),
            estimate_label_count_for_margin([total.fit], sides, margin),
        )


def run_power_analysis(
    groups: Sequence[GroupShares], difference: float
) -> Iterator[DifferencePower]:
    """Yield a power analysis for the two largest `groups` that have estimates, if any.

    Args:
        groups: The groups of one target and column.
        difference: The difference in shares to detect.
    """
    estimated = [
        group_shares for group_shares in groups if group_shares.fit and group_shares.group.value
    ]
    largest = sorted(estimated, key=lambda group_shares: -len(group_shares.group.rows))[:2]
    if len(largest) == 2:
        shares = largest[0].shares
        sides = get_non_neutral_indices([share.stance for share in shares])
        fits = [group_shares.fit for group_shares in largest if group_shares.fit]
        value, versus = sorted(group_shares.group.value for group_shares in largest)
        needed_count = estimate_label_count_for_difference(fits, sides, difference)
        yield DifferencePower(shares[0].target, shares[0].by, value, versus, needed_count)
