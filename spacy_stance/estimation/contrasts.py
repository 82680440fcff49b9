"""Differences between prevalences."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from spacy_stance.estimation.prevalence import Estimate, PrevalenceFit


def estimate_contrast(fits: Sequence[PrevalenceFit], signs: Sequence[int]) -> Estimate:
    """Return Σ sign · prevalence, with Newcombe's 95% interval.

    Sampling errors add in quadrature, accounting for the correlation between groups that have rows
    or clusters in common. The ranges due to unknown labels are not random errors, and add linearly.

    Args:
        fits: The groups' estimates.
        signs: 1 or −1 for each of `fits`. (1, −1) gives a difference.
    """
    value = np.dot(signs, [fit.estimate.share for fit in fits])
    bounds = np.zeros_like(fits[0].bounds)
    margins = []
    for fit, sign in zip(fits, signs, strict=True):
        bounds += sign * fit.bounds[::sign]
        margins.append(np.abs(np.array(fit.estimate[1:]) - fit.bounds)[::sign])
    squares = np.sum(np.square(margins), axis=0)
    for i, j in combinations(range(len(fits)), 2):
        correlation = signs[i] * signs[j] * _compute_correlation(fits[i], fits[j])
        squares += 2 * correlation * margins[i] * margins[j]
    lower_margin, upper_margin = np.sqrt(np.maximum(squares, 0))
    low, high = bounds[0] - lower_margin, bounds[1] + upper_margin
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))


def _compute_correlation(first: PrevalenceFit, second: PrevalenceFit) -> np.ndarray:
    _, first_indices, second_indices = np.intersect1d(
        first.clusters, second.clusters, assume_unique=True, return_indices=True
    )
    first_influence = first.influence[first_indices]
    second_influence = second.influence[second_indices]
    products = first_influence * second_influence
    return products.sum(axis=0)
