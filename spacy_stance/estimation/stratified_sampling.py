"""Stratified random sampling without replacement, reproducible from a seed.

The seed gives each row a random key. In every stratum, a sample consists of the rows with the
smallest keys. This property also holds in any subdivision of the strata, so a sample can be
extended, and the rows that an annotator skipped can be identified.
"""

import heapq
import random
from collections.abc import Iterator
from itertools import islice, starmap

import numpy as np
import pandas as pd

MIN_STRATUM_SAMPLE = 2
"""The minimum sample size per stratum, which `extend_sample` allocates first."""
VARIANCE_PRIOR_ROWS = 20
MIN_VARIANCE = 0.05
MAX_SEARCHED_SEEDS = 2100
MAX_SEARCHED_KEYS = 50_000_000


def generate_keys(seed: int, count: int) -> np.ndarray:
    """Return the first `count` values of `random.Random(seed).random()`, a stable sequence."""
    *state, position = random.Random(seed).getstate()[1]
    generator = np.random.MT19937(0)
    generator.state = {"bit_generator": "MT19937", "state": {"key": state, "pos": position}}
    return np.random.RandomState(generator).random_sample(count)


def compute_draw_order(strata: np.ndarray, seed: int) -> np.ndarray:
    """Return the row indices in draw order. Each round takes one row from each stratum.

    Args:
        strata: (rows,) Each row's stratum, numbered from 0.
        seed: The sample's seed.
    """
    keys, tie_breakers = generate_keys(seed, 2 * len(strata)).reshape(2, -1)
    return np.lexsort((tie_breakers, _compute_stratum_ranks(strata, keys)))


def compute_draw_prefix_mask(strata: np.ndarray, seed: int, indices: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that are drawn no later than one of `indices` in their stratum.

    Args:
        strata: (rows,) Each row's stratum, numbered from 0.
        seed: The sample's seed.
        indices: The indices of the annotated rows.
    """
    keys = generate_keys(seed, len(strata))
    max_keys = np.full(strata.max() + 1, -1.0)
    np.maximum.at(max_keys, strata[indices], keys[indices])
    return keys <= max_keys[strata]


def find_seed(strata: np.ndarray, indices: np.ndarray) -> int | None:
    """Return the first seed in the search range whose sample is exactly `indices`, or None.

    Args:
        strata: (rows,) Each row's stratum, numbered from 0.
        indices: The indices of all rows of a sample whose seed was not recorded.
    """
    seeds = range(min(MAX_SEARCHED_SEEDS, 1 + MAX_SEARCHED_KEYS // len(strata)))
    return next(
        (
            seed
            for seed in seeds
            if compute_draw_prefix_mask(strata, seed, indices).sum() == len(indices)
        ),
        None,
    )


def compute_inclusion_probabilities(strata: np.ndarray, is_sampled: np.ndarray) -> np.ndarray:
    """Return, for each row, the fraction of its stratum that is sampled.

    Args:
        strata: (rows,) Each row's stratum, numbered from 0.
        is_sampled: (rows,) The sample, as a mask.
    """
    return np.bincount(strata, is_sampled)[strata] / np.bincount(strata)[strata]


def is_subset_oversampled(
    is_member: np.ndarray, is_sampled: np.ndarray, probabilities: np.ndarray
) -> bool:
    """Return whether a subset's sampled row count is over three standard errors above its mean.

    Args:
        is_member: (rows,) The subset, as a mask.
        is_sampled: (rows,) The sample, as a mask.
        probabilities: (rows,) Each row's inclusion probability.
    """
    member_probabilities = probabilities[is_member]
    excess = np.count_nonzero(is_sampled[is_member]) - member_probabilities.sum()
    # The added 1 allows for the skew of a count whose mean is near 0.
    variance = member_probabilities @ (1 - member_probabilities) + 1
    return bool(excess > 3 * np.sqrt(variance))


def extend_sample(
    strata: np.ndarray,
    domains: np.ndarray,
    labels: np.ndarray,
    is_sampled: np.ndarray,
    seed: int,
    count: int,
) -> np.ndarray:
    """Return the indices of `count` more rows, by Neyman allocation, in draw order.

    Each row comes from the stratum where it most reduces Σ (N_h / N_d)² S_h² / n_h, the summed
    variance of the domains' prevalences. S_h² is the variance of the stratum's labels, shrunk
    toward the pooled variance, so that a stratum with zero sample variance is still sampled.

    Args:
        strata: (rows,) Each row's stratum, numbered from 0. These strata subdivide the original
            strata of the sample.
        domains: (rows,) Each row's domain of estimation, numbered from 0. A domain is a union of
            strata.
        labels: (rows, classes) One-hot labels, with zeros for a row that has none.
        is_sampled: (rows,) The current sample, as a mask.
        seed: The sample's seed.
        count: The number of rows to add, capped at the number of unsampled rows.
    """
    domain_sizes = np.bincount(domains)[domains]
    importance = np.bincount(strata, 1 / domain_sizes) ** 2 * _estimate_variances(strata, labels)
    sample_sizes = np.bincount(strata, is_sampled).astype(int)
    order = np.lexsort((generate_keys(seed, len(strata)), strata))
    order = order[~is_sampled[order]]
    sorted_strata = strata[order]
    stratum_starts = np.searchsorted(sorted_strata, range(1, len(importance)))
    queues = map(iter, np.split(order, stratum_starts))

    def iter_priorities(stratum: int, queue: Iterator[int]) -> Iterator[tuple[int, float, int]]:
        for size, index in enumerate(queue, sample_sizes[stratum]):
            gain = importance[stratum] / max(size * (size + 1), 1)
            yield min(size, MIN_STRATUM_SAMPLE), -gain, index

    merged = heapq.merge(*starmap(iter_priorities, enumerate(queues)))
    return np.array([index for _, _, index in islice(merged, count)], dtype=int)


def _estimate_variances(strata: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the label variance of each stratum, summed over classes and shrunk to the mean."""
    counts = np.column_stack([np.bincount(strata, column) for column in labels.T])
    sizes = counts.sum(axis=1)
    squared_errors = sizes - np.sum(counts**2, axis=1) / np.maximum(sizes, 1)
    pooled = max(squared_errors.sum() / np.maximum(sizes.sum(), 1), MIN_VARIANCE)
    return (squared_errors + VARIANCE_PRIOR_ROWS * pooled) / (sizes + VARIANCE_PRIOR_ROWS)


def _compute_stratum_ranks(strata: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return pd.Series(keys).groupby(strata).rank(method="first").to_numpy()
