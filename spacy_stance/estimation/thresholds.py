"""AUROC, and the precision and recall of decision thresholds, with confidence intervals."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from spacy_stance.estimation.intervals import Interval


@dataclass(frozen=True)
class Threshold:
    """The precision and recall of flagging each score of at least `threshold`.

    Attributes:
        threshold: The lowest score that is flagged.
        flagged: The number of flagged rows.
        flagged_share: `flagged` divided by the row count.
        precision: The proportion of flagged rows that is positive. None if `flagged` is 0.
        recall: The proportion of the positive rows that is flagged.
    """

    threshold: float
    flagged: int
    flagged_share: float
    precision: Interval | None
    recall: Interval


class ThresholdCurve:
    """The precision and recall of `scores` at every threshold. Both classes must occur.

    Args:
        scores: (rows,) A higher score means that the row is more likely to be positive.
        is_positive: (rows,) The labels.
    """

    def __init__(self, scores: np.ndarray, is_positive: np.ndarray) -> None:
        self._positives = np.sort(scores[is_positive])
        self._negatives = np.sort(scores[~is_positive])
        self._candidates = np.unique(scores)

    def compute_auroc(self) -> Interval:
        """Return the AUROC with its 95% confidence interval. Ties have weight 0.5.

        The variance is DeLong's. The interval is that of a proportion with the same variance, so
        it is bounded by 0 and 1, and has nonzero width for an AUROC of 1.
        """
        placements = (
            _compute_placements(self._negatives, self._positives),
            1 - _compute_placements(self._positives, self._negatives),
        )
        value = float(placements[0].mean())
        variance = sum(values.var() / max(len(values) - 1, 1) for values in placements)
        size = value * (1 - value) / variance if variance else min(map(len, placements))
        return _estimate_proportion(value * size, size)

    def evaluate_threshold(self, threshold: float) -> Threshold:
        """Return the precision and recall of flagging each score of `threshold` or more."""
        true_positives, flagged = map(int, self._count_flagged_rows(threshold))
        row_count = len(self._positives) + len(self._negatives)
        precision = _estimate_proportion(true_positives, flagged) if flagged else None
        recall = _estimate_proportion(true_positives, len(self._positives))
        return Threshold(float(threshold), flagged, flagged / row_count, precision, recall)

    def find_threshold_for_precision(
        self, min_precision: float, *, use_lower_bound: bool = False
    ) -> Threshold | None:
        """Return the highest-recall threshold with at least `min_precision`, or None.

        Args:
            min_precision: The minimum precision.
            use_lower_bound: Compare the interval's lower bound with `min_precision`.
        """
        true_positives, flagged = self._count_flagged_rows(self._candidates)
        precisions = true_positives / flagged
        if use_lower_bound:
            precisions, _ = _compute_jeffreys_interval(true_positives, flagged)
        is_precise = precisions >= min_precision
        if not is_precise.any():
            return None
        is_best = is_precise & (true_positives == true_positives[is_precise].max())
        return self.evaluate_threshold(self._candidates[is_best][-1])

    def find_threshold_for_budget(self, max_flagged: int) -> Threshold | None:
        """Return the lowest threshold that flags at most `max_flagged` rows, or None."""
        _, flagged = self._count_flagged_rows(self._candidates)
        thresholds = self._candidates[flagged <= max_flagged]
        return self.evaluate_threshold(thresholds[0]) if len(thresholds) else None

    def _count_flagged_rows(self, thresholds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return the true positive count and the flagged row count for each of `thresholds`."""
        true_positives = len(self._positives) - np.searchsorted(self._positives, thresholds)
        false_positives = len(self._negatives) - np.searchsorted(self._negatives, thresholds)
        return np.asarray(true_positives), np.asarray(true_positives + false_positives)


def _compute_placements(sorted_scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the fraction of `sorted_scores` below each of `values`. Ties have weight 0.5."""
    below = np.searchsorted(sorted_scores, values, "left")
    at_or_below = np.searchsorted(sorted_scores, values, "right")
    return (below + at_or_below) / (2 * len(sorted_scores))


def _compute_jeffreys_interval(
    successes: np.ndarray | float, size: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    return stats.beta.interval(0.95, successes + 0.5, size - successes + 0.5)


def _estimate_proportion(successes: float, size: float) -> Interval:
    value = float(successes / size)
    low, high = map(float, _compute_jeffreys_interval(successes, size))
    return Interval(value, min(low, value), max(high, value))
