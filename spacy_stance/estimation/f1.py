"""Weighted F1 scores with cluster bootstrap intervals."""

from collections.abc import Sequence

import numpy as np

from spacy_stance.estimation.intervals import Interval

RESAMPLE_COUNT = 1000
RESAMPLE_BATCH_SIZE = 50


def estimate_f1(
    gold: np.ndarray, predicted: np.ndarray, weights: np.ndarray, clusters: Sequence[str], seed: int
) -> tuple[list[Interval], Interval]:
    """Return each class's F1 and their macro average, with 95% percentile intervals.

    A class that does not occur in a resample is excluded from that resample's average.

    Args:
        gold: (rows, classes) The one-hot gold labels.
        predicted: (rows, classes) The one-hot predictions.
        weights: (rows,) The sampling weights.
        clusters: Each row's cluster. The bootstrap resamples whole clusters.
        seed: The seed of the bootstrap.
    """

    def compute_f1(multiplicities: np.ndarray) -> np.ndarray:
        row_weights = multiplicities * weights
        with np.errstate(invalid="ignore"):
            f1 = 2 * (row_weights @ (gold * predicted)) / (row_weights @ (gold + predicted))
        return np.column_stack([f1, np.nanmean(f1, axis=1)])

    # Clusters are numbered in sorted order, so the intervals are invariant to row order.
    cluster_indices = {cluster: index for index, cluster in enumerate(sorted(set(clusters)))}
    row_clusters = [cluster_indices[cluster] for cluster in clusters]
    count = len(cluster_indices)
    rng, probabilities = np.random.default_rng(seed), np.full(count, 1 / count)
    resampled = [
        compute_f1(rng.multinomial(count, probabilities, RESAMPLE_BATCH_SIZE)[:, row_clusters])
        for _ in range(RESAMPLE_COUNT // RESAMPLE_BATCH_SIZE)
    ]
    bounds = np.nanquantile(np.vstack(resampled), [0.025, 0.975], axis=0)
    columns = np.vstack([compute_f1(np.ones((1, len(weights)))), bounds]).T
    *by_class, macro = (Interval(*column) for column in columns.tolist())
    return by_class, macro
