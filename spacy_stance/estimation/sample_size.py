"""Sample size calculations: required label counts, and the labels that a model saves."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import optimize, stats

from spacy_stance.estimation.prevalence import Z_95, PrevalenceFit

POWER = 0.8


def estimate_label_count_for_margin(
    fits: Sequence[PrevalenceFit], classes: Sequence[int], margin: float
) -> int | None:
    """Return the number of additional labels that reduces the half-width to `margin`.

    The labelling variance is proportional to 1/n − 1/N. The remaining variance and the range due
    to unknown labels are constant. Returns None if a census does not reach `margin`.

    Args:
        fits: The estimates of one group, or of the groups in a difference. All sample sizes are
            scaled by the same factor.
        classes: The indices of the classes whose half-widths must be at most `margin`.
        margin: The half-width, as a proportion.
    """

    def compute_excess_half_width(growth: float) -> float:
        return _predict_half_width(fits, growth)[list(classes)].max() - margin

    max_growth = max(fit.row_count / fit.sample_size for fit in fits)
    if compute_excess_half_width(1) <= 0:
        return 0
    if compute_excess_half_width(max_growth) > 0:
        return None
    growth = optimize.brentq(compute_excess_half_width, 1, max_growth)
    sizes = (min(growth * fit.sample_size, fit.row_count) - fit.sample_size for fit in fits)
    return math.ceil(sum(sizes))


def estimate_label_count_for_difference(
    fits: Sequence[PrevalenceFit], classes: Sequence[int], difference: float
) -> int | None:
    """Return the additional label count to detect `difference` with 80% power, or None.

    Args:
        fits: The two groups.
        classes: The indices of the classes to test for a difference.
        difference: The effect size, as a proportion.
    """
    unknown_range = sum(np.ptp(fit.bounds, axis=0)[list(classes)].max() for fit in fits)
    sampling_margin = (difference - unknown_range) * Z_95 / (Z_95 + stats.norm.ppf(POWER))
    return estimate_label_count_for_margin(fits, classes, sampling_margin + unknown_range / 2)


def estimate_label_savings(
    fit: PrevalenceFit, baseline: PrevalenceFit, classes: Sequence[int]
) -> int:
    """Return the mean number of additional labels for `baseline` to be as precise as `fit`.

    Args:
        fit: The estimate with the model.
        baseline: The estimate from the same labels alone.
        classes: The indices of the classes to average over.
    """
    variance, baseline_variance = (
        np.sum((_compute_margin(estimate) ** 2 * estimate.label_fraction)[list(classes)])
        for estimate in (fit, baseline)
    )
    if variance >= baseline_variance:
        return 0
    inverse_rows = 1 / fit.row_count
    inverse_size = (1 / fit.sample_size - inverse_rows) * variance / baseline_variance
    return round(1 / (inverse_size + inverse_rows)) - fit.sample_size


def _predict_half_width(fits: Sequence[PrevalenceFit], growth: float) -> np.ndarray:
    squares = []
    for fit in fits:
        unsampled_ratio = fit.row_count / fit.sample_size - 1
        future_ratio = max(fit.row_count / (growth * fit.sample_size) - 1, 0)
        removed = 1 - future_ratio / unsampled_ratio if unsampled_ratio else 0
        squares.append(_compute_margin(fit) ** 2 * (1 - removed * fit.label_fraction))
    return np.sqrt(np.sum(squares, axis=0)) + sum(np.ptp(fit.bounds, axis=0) for fit in fits) / 2


def _compute_margin(fit: PrevalenceFit) -> np.ndarray:
    """Return the sampling component of the interval half-width of `fit`."""
    return (fit.estimate.high - fit.estimate.low - np.ptp(fit.bounds, axis=0)) / 2
