"""The prevalence of each class, from a model's scores on all rows and labels on a sample of them.

This is prediction-powered inference with power tuning (PPI++), for a sample that is drawn without
replacement. The manual's statistics page has the formulas.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

Z_95 = float(stats.norm.ppf(0.975))
MIN_LABELS = 10
"""The minimum number of labels that a group requires for an estimate."""
MAX_UNCOVERED_FRACTION = 0.1
"""The maximum fraction of a group's weight in uncovered strata. Above it, there is no estimate."""
LARGE_STRATUM_FRACTION = 0.25
UNSEEN_CLUSTER_VARIANCE = 0.1
"""The pseudo-cluster's variance, tuned by simulation for 95% coverage with 15 unequal clusters."""
EPSILON = 1e-30


class Estimate(NamedTuple):
    """Prevalences, or differences between them, with 95% intervals. Shapes: (classes,)."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class SurveyDesign:
    """The survey and sampling design. Every array has the shape (rows,).

    Attributes:
        is_sampled: Whether the row is in the sample.
        is_unknown: Whether the row is sampled but has no label, because it was skipped or marked
            `unsure`.
        strata: The row's stratum, numbered from 0.
        probabilities: The row's inclusion probability.
        weights: The row's survey weight.
        clusters: The row's cluster index.
        population: Whether the clusters are themselves a sample of a population.
    """

    is_sampled: np.ndarray
    is_unknown: np.ndarray
    strata: np.ndarray
    probabilities: np.ndarray
    weights: np.ndarray
    clusters: np.ndarray
    population: bool = False

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return the design of the rows that the indices or the mask `rows` select."""
        arrays = {name: value for name, value in vars(self).items() if name != "population"}
        return replace(self, **{name: array[rows] for name, array in arrays.items()})


class PrevalenceFit(NamedTuple):
    """A prevalence estimate, with the statistics that contrasts and sample sizes need.

    Attributes:
        estimate: The prevalences and their intervals.
        bounds: (2, classes) The lowest and highest estimates over all values of unknown labels.
        clusters: (clusters,) The sorted numbers of the clusters that contribute to the error.
        influence: (clusters, classes) Each cluster's error contribution, in standard errors.
        label_fraction: (classes,) The fraction of the variance that labelling all rows removes.
        sample_size: The number of sampled rows.
        row_count: The number of rows.
    """

    estimate: Estimate
    bounds: np.ndarray
    clusters: np.ndarray
    influence: np.ndarray
    label_fraction: np.ndarray
    sample_size: int
    row_count: int


class _Mean(NamedTuple):
    """A weighted mean (classes,), the normalized weights (rows,), and influence (rows, classes)."""

    value: np.ndarray
    weights: np.ndarray
    influence: np.ndarray


def estimate_prevalence(
    scores: np.ndarray, labels: np.ndarray, design: SurveyDesign
) -> PrevalenceFit | None:
    """Estimate one group's prevalences, or return None if its sample cannot support an interval.

    Each row is weighted by its row sum, so a zero row is excluded from the denominator. The
    intervals cover every possible class assignment of the unknown labels and of the rows in
    uncovered strata.

    Args:
        scores: (rows, classes) The model's probabilities.
        labels: (rows, classes) One-hot labels, with zeros for a row that has none.
        design: The survey design of the rows of `scores`.
    """
    if np.count_nonzero(labels[design.is_sampled].any(axis=1)) < MIN_LABELS:
        return None
    is_uncovered = _find_uncovered_rows(design)
    uncovered_weight = design.weights[is_uncovered].sum()
    if uncovered_weight:
        scores, labels = scores[~is_uncovered], labels[~is_uncovered]
        design = design.select_rows(~is_uncovered)
    estimator = PredictionPoweredEstimator(scores, _condition_on_sample_size(design))
    labels, is_unknown = labels[design.is_sampled], design.is_unknown[design.is_sampled]
    counted_fraction = np.average(labels.sum(axis=1) + is_unknown, weights=estimator.label_weights)
    uncovered = uncovered_weight / (uncovered_weight + counted_fraction * design.weights.sum())
    if uncovered > MAX_UNCOVERED_FRACTION:
        return None

    fit = estimator.fit(labels, is_unknown)
    completions = [fit.estimate]
    if is_unknown.any():
        completions = [
            estimator.fit(labels + np.outer(is_unknown, one_hot)).estimate
            for one_hot in np.eye(labels.shape[1])
        ]
    shares, lows, highs = (1 - uncovered) * np.stack(completions, axis=1)
    share = fit.estimate.share
    low = np.minimum(lows.min(axis=0), share)
    high = np.clip(highs.max(axis=0) + uncovered, share, 1)
    bounds = np.array([shares.min(axis=0), shares.max(axis=0) + uncovered])
    return fit._replace(estimate=Estimate(share, low, high), bounds=bounds)


class PredictionPoweredEstimator:
    """PPI++ for one group: prevalence = mean(labels) + λ (mean(scores) − mean(sampled scores)).

    Args:
        scores: (rows, classes) The model's probabilities.
        design: The survey design of the rows of `scores`.
    """

    def __init__(self, scores: np.ndarray, design: SurveyDesign) -> None:
        self._design = design
        self._sampled_scores = scores[design.is_sampled]
        self._probabilities = design.probabilities[design.is_sampled]
        self.label_weights = design.weights[design.is_sampled] / self._probabilities
        self._score_mean = _compute_mean(scores, design.weights)
        if design.population:
            self._clusters, indices = np.unique(design.clusters, return_inverse=True)
            self._sampled_clusters = indices[design.is_sampled]
            self._cluster_sizes = np.bincount(indices, self._score_mean.weights)
            self._score_influence = self._sum_values_by_cluster(indices, self._score_mean.influence)
            degrees_of_freedom = max(_compute_effective_size(self._cluster_sizes) - 1, 1)
            self._student_factor = stats.t.ppf(0.975, degrees_of_freedom) / Z_95

    def fit(self, labels: np.ndarray, is_excluded: np.ndarray | bool = False) -> PrevalenceFit:
        """Return the PPI++ prevalence estimate for `labels`.

        Args:
            labels: (n, classes) The labels of the sampled rows.
            is_excluded: (n,) The sampled rows to treat as if they had not been drawn.
        """
        weights = np.where(is_excluded, 0, self.label_weights)
        label_mean = _compute_mean(labels, weights)
        sample_mean = _compute_mean(self._sampled_scores, weights)
        # λ minimizes each class's variance: 1 for a perfect model, 0 for an uninformative one.
        covariance = np.sum(label_mean.influence * sample_mean.influence, axis=0)
        score_variance = np.maximum(np.sum(sample_mean.influence**2, axis=0), 1e-18)
        lambda_ = np.clip(covariance / score_variance, 0, 1)
        share = np.clip(
            label_mean.value + lambda_ * (self._score_mean.value - sample_mean.value), 0, 1
        )
        share /= share.sum()

        effective_size = _compute_effective_size(label_mean.weights)
        # Fitting λ costs a degree of freedom.
        residuals = label_mean.influence - lambda_ * sample_mean.influence
        residuals *= np.sqrt(1 + 1 / max(effective_size - 2, 1))
        # Add one pseudo-observation that is misclassified. Without it, a sample that happens to
        # contain no error would have zero variance.
        unseen_variance = label_mean.weights**3
        unsampled_fraction = 1 - self._probabilities
        label_variance = unsampled_fraction @ (residuals**2 + unseen_variance[:, None])
        if self._design.population:
            clusters = self._clusters
            influence = self._compute_cluster_influence(lambda_, residuals)
            variance = np.sum(influence**2, axis=0) + unseen_variance.sum()
            # Add one pseudo-cluster too, since a few large clusters may underestimate the variance.
            variance += UNSEEN_CLUSTER_VARIANCE * np.sum(self._cluster_sizes**3)
        else:
            clusters = self._design.clusters[self._design.is_sampled]
            influence = residuals * np.sqrt(unsampled_fraction)[:, None]
            variance = label_variance

        single_label_variance = label_mean.value * (1 - label_mean.value) + 1 / effective_size
        estimate = compute_wilson_interval(share, variance / single_label_variance)
        if self._design.population and len(clusters) == 1:
            estimate = Estimate(share, np.zeros_like(share), np.ones_like(share))
        return PrevalenceFit(
            estimate,
            bounds=np.array([share, share]),
            clusters=clusters,
            influence=influence / np.sqrt(variance + EPSILON),
            label_fraction=np.minimum(label_variance / (variance + EPSILON), 1),
            sample_size=len(labels),
            row_count=len(self._design.weights),
        )

    def _compute_cluster_influence(self, lambda_: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Sum the influence by cluster, with jackknife and Student's t small-sample corrections."""
        sums = lambda_ * self._score_influence
        sums += self._sum_values_by_cluster(self._sampled_clusters, residuals)
        return self._student_factor * sums / np.maximum(1 - self._cluster_sizes, 1e-6)[:, None]

    def _sum_values_by_cluster(self, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(indices, v, len(self._clusters)) for v in values.T])


def compute_wilson_interval(share: np.ndarray, inverse_size: np.ndarray | float) -> Estimate:
    """Return Wilson's 95% interval. Unlike SciPy's, it accepts a fractional sample size.

    Args:
        share: (classes,) The estimates.
        inverse_size: 1 / the effective sample size. 0 gives an interval of zero width.
    """
    z2_over_n = Z_95**2 * inverse_size
    center = (share + z2_over_n / 2) / (1 + z2_over_n)
    half_width = np.sqrt(z2_over_n * share * (1 - share) + z2_over_n**2 / 4) / (1 + z2_over_n)
    low, high = np.clip(center - half_width, 0, share), np.clip(center + half_width, share, 1)
    return Estimate(share, low, high)


def _find_uncovered_rows(design: SurveyDesign) -> np.ndarray:
    """Return a mask of the rows whose stratum the group's sample does not represent.

    A small stratum with no sampled row is treated as covered, as in a simple random sample, if some
    sampled row has at most twice the stratum's inclusion probability.
    """
    strata = design.strata
    is_empty = np.bincount(strata, design.is_sampled) == 0
    is_large = np.bincount(strata, design.weights) >= LARGE_STRATUM_FRACTION * design.weights.sum()
    is_undersampled = 2 * design.probabilities < design.probabilities[design.is_sampled].min()
    return is_empty[strata] & (is_large[strata] | is_undersampled)


def _condition_on_sample_size(design: SurveyDesign) -> SurveyDesign:
    """Set the inclusion probabilities to the sampled fraction, for one stratum or a census."""
    if np.ptp(design.strata) and not design.is_sampled.all():
        return design
    return replace(design, probabilities=np.full(len(design.strata), design.is_sampled.mean()))


def _compute_mean(values: np.ndarray, weights: np.ndarray) -> _Mean:
    weighted = values * weights[:, None]
    weighted /= max(weighted.sum(), EPSILON)
    mean, normalized_weights = np.einsum("rc->c", weighted), np.einsum("rc->r", weighted)
    return _Mean(mean, normalized_weights, weighted - np.outer(normalized_weights, mean))


def _compute_effective_size(normalized_weights: np.ndarray) -> float:
    """Return Kish's effective sample size."""
    return 1 / max(normalized_weights @ normalized_weights, EPSILON)
