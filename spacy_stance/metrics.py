"""Classification metrics, calibration metrics and temperature scaling.

scikit-learn and SciPy are imported on use, because they are slow to import and prediction does not
need them.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

TEMPERATURE_RANGE = (0.05, 20.0)
"""Bounds on a fitted temperature, which tends to zero if every prediction is correct."""


def compute_f1_by_label(
    gold: ArrayLike, predicted: ArrayLike, labels: Sequence[str], weights: ArrayLike | None = None
) -> dict[str, float]:
    """Return the F1 of each of `labels`, from 0 to 1.

    A label that occurs in neither `gold` nor `predicted` has an F1 of 0.

    Args:
        gold: The (rows,) gold labels.
        predicted: The (rows,) predicted labels.
        labels: The labels to score.
        weights: The (rows,) sample weights.
    """
    from sklearn.metrics import f1_score

    if not np.size(gold):
        return dict.fromkeys(labels, 0.0)
    scores = f1_score(
        gold, predicted, labels=labels, average=None, sample_weight=weights, zero_division=0
    )
    return dict(zip(labels, scores.tolist(), strict=True))


def compute_confusion_matrix(
    gold: Sequence[str], predicted: Sequence[str], labels: Sequence[str]
) -> dict[str, dict[str, int]]:
    """Return the row counts as `matrix[gold_label][predicted_label]`.

    Args:
        gold: The gold label of each row. At least one must be in `labels`.
        predicted: The predicted label of each row.
        labels: The labels of the matrix. A row with any other label is not counted.
    """
    from sklearn.metrics import confusion_matrix

    matrix = confusion_matrix(gold, predicted, labels=labels).tolist()
    return {
        label: dict(zip(labels, counts, strict=True))
        for label, counts in zip(labels, matrix, strict=True)
    }


def encode_one_hot(values: ArrayLike, labels: Sequence[str]) -> np.ndarray:
    """Return the (rows, labels) one-hot encoding of `values`, as floats.

    Args:
        values: The (rows,) labels to encode. A value not in `labels` gets a row of zeros.
        labels: The label of each column.
    """
    return (np.asarray(values, dtype=object)[:, None] == np.array(labels, dtype=object)) * 1.0


def compute_calibration_error(
    confidence: ArrayLike, correct: ArrayLike, bins: int = 10, weights: ArrayLike | None = None
) -> float:
    """Return the expected calibration error: the mean of |confidence - accuracy| over bins.

    Args:
        confidence: The (rows,) probabilities of the predicted labels.
        correct: Whether each prediction is correct.
        bins: The number of equal-width confidence bins.
        weights: The (rows,) sample weights.
    """
    sizes, mean_confidence, accuracy = compute_reliability_curve(confidence, correct, bins, weights)
    return float(sizes @ np.abs(mean_confidence - accuracy) / (sizes.sum() or 1))


def compute_reliability_curve(
    confidence: ArrayLike, correct: ArrayLike, bins: int = 10, weights: ArrayLike | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the size, mean confidence and accuracy of each non-empty confidence bin.

    Args:
        confidence: The (rows,) probabilities of the predicted labels.
        correct: Whether each prediction is correct.
        bins: The number of equal-width confidence bins.
        weights: The (rows,) sample weights. If given, a bin's size is its total weight.
    """
    confidences = np.asarray(confidence, dtype=float)
    bin_indices = np.minimum((confidences * bins).astype(int), bins - 1)
    _, bin_indices = np.unique(bin_indices, return_inverse=True)
    row_weights = np.ones(len(confidences)) if weights is None else np.asarray(weights, dtype=float)
    sizes = np.bincount(bin_indices, None if weights is None else row_weights)
    confidence_sums = np.bincount(bin_indices, row_weights * confidences)
    weighted_correct = row_weights * np.asarray(correct, dtype=float)
    correct_sums = np.bincount(bin_indices, weighted_correct)
    return sizes, confidence_sums / sizes, correct_sums / sizes


def fit_temperature(logits: ArrayLike, gold: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return the T that maximizes the likelihood of the gold classes under softmax(logits / T).

    Args:
        logits: The (rows, classes) logits.
        gold: The (rows,) gold class indices.
        weights: The (rows,) sample weights.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    logit_matrix = np.asarray(logits, dtype=float)
    class_indices = np.asarray(gold, dtype=int)
    row_weights = None if weights is None else np.asarray(weights, dtype=float)

    def compute_cross_entropy(log_temperature: float) -> float:
        log_probabilities = log_softmax(logit_matrix / np.exp(log_temperature), axis=1)
        log_likelihoods = log_probabilities[np.arange(len(class_indices)), class_indices]
        return -float(np.average(log_likelihoods, weights=row_weights))

    bounds = np.log(TEMPERATURE_RANGE)
    result = minimize_scalar(compute_cross_entropy, bounds=bounds, method="bounded")
    return float(np.exp(result.x))
