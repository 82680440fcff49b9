"""Score stance predictions against gold labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spacy_stance.annotations.labelled import LabelledRows
from spacy_stance.estimation.f1 import estimate_f1
from spacy_stance.estimation.intervals import Interval
from spacy_stance.metrics import (
    compute_calibration_error,
    compute_confusion_matrix,
    compute_reliability_curve,
    encode_one_hot,
)
from spacy_stance.records import Stance, StanceRow

MAX_WORST_ERRORS = 10
WEIGHTED_WARNING = (
    "The sample is stratified, so the scores are weighted by stratum size. "
    "Row counts, as in the confusion matrix, are not."
)
UNKNOWN_WEIGHTS_WARNING = (
    "The sample's weights are unknown, so the scores describe only its rows and have no "
    "intervals. If `sample` wrote the file, restore its hidden columns."
)


@dataclass(frozen=True)
class Scores:
    """Classification scores on a set of rows.

    The scores and their intervals describe only the rows that have a definite gold label. A row
    that is `unsure` or tied has no correct prediction, and is excluded.

    Attributes:
        rows: The number of rows.
        accuracy: The proportion of correct predictions.
        macro_f1: The mean of `f1`.
        f1: The F1 of each label that occurs in the gold labels or the predictions.
        support: The number of rows with each label in `f1` as their gold label.
    """

    rows: int
    accuracy: float
    macro_f1: Interval
    f1: dict[str, Interval]
    support: dict[str, int]


@dataclass(frozen=True)
class CalibrationBin:
    """One bin of the reliability curve: its row count, mean confidence and accuracy."""

    rows: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Misclassification:
    """A row whose `predicted` label differs from its gold `label`. `row` is the row number."""

    row: int
    text: str
    target: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Evaluation:
    """A stance model's scores on labelled rows.

    Attributes:
        labels: The model's labels.
        overall: The scores on all rows.
        by_target: The scores for each target, in descending order of row count.
        confusion: The confusion matrix of row counts, as `confusion[label][predicted]`.
        calibration_error: The expected calibration error.
        calibration: The reliability curve, in up to ten bins.
        worst_errors: The misclassifications with the highest confidence.
        notes: Warnings about assumptions and excluded rows.
        model: The model's name or directory, if it is known.
        results: The path of the results, if their saved predictions were scored.
    """

    labels: list[str]
    overall: Scores
    by_target: dict[str, Scores]
    confusion: dict[str, dict[str, int]]
    calibration_error: float
    calibration: list[CalibrationBin]
    worst_errors: list[Misclassification]
    notes: list[str]
    model: str | None = None
    results: str | None = None


class _Observation(NamedTuple):
    gold: StanceRow
    predicted: Stance
    weight: float


def score_answers(
    labelled: LabelledRows, answers: Sequence[Stance], labels: Sequence[str], seed: int = 0
) -> Evaluation:
    """Score one prediction for each labelled row.

    The rows of a stratified sample are weighted. If the sampling weights were deleted, the scores
    are unweighted and have no intervals.

    Args:
        labelled: The labelled rows.
        answers: The prediction for each row.
        labels: The model's labels.
        seed: The seed of the bootstrap.
    """
    weights = labelled.weights
    observations = list(map(_Observation, labelled.rows, answers, weights, strict=True))
    by_target = defaultdict(list)
    for observation in observations:
        by_target[observation.gold.target].append(observation)
    targets = sorted(by_target, key=lambda target: (-len(by_target[target]), target))
    gold_labels = [gold.label for gold, _, _ in observations]
    predicted_labels = [stance.label for _, stance, _ in observations]
    confidence = [stance.score for stance in answers]
    is_correct = [gold.label == stance.label for gold, stance, _ in observations]
    bin_sizes, _, _ = compute_reliability_curve(confidence, is_correct)
    _, bin_confidence, bin_accuracy = compute_reliability_curve(
        confidence, is_correct, weights=weights
    )
    bins = zip(bin_sizes.tolist(), bin_confidence.tolist(), bin_accuracy.tolist(), strict=True)
    errors = [
        Misclassification(number, gold.text, gold.target, gold.label, stance.label, stance.score)
        for number, (gold, stance, _) in zip(labelled.row_numbers, observations, strict=True)
        if gold.label != stance.label
    ]
    has_intervals = _has_known_weights(labelled)
    warnings = list(labelled.warnings)
    if not has_intervals:
        warnings.append(UNKNOWN_WEIGHTS_WARNING)
    elif len(set(weights)) > 1:
        warnings.append(WEIGHTED_WARNING)
    return Evaluation(
        labels=list(labels),
        overall=_compute_scores(observations, labels, seed, has_intervals),
        by_target={
            target: _compute_scores(by_target[target], labels, seed, has_intervals)
            for target in targets
        },
        confusion=compute_confusion_matrix(gold_labels, predicted_labels, labels),
        calibration_error=compute_calibration_error(confidence, is_correct, weights=weights),
        calibration=[CalibrationBin(*values) for values in bins],
        worst_errors=sorted(errors, key=lambda error: -error.confidence)[:MAX_WORST_ERRORS],
        notes=warnings,
    )


def _has_known_weights(labelled: LabelledRows) -> bool:
    """Return False if `labelled` is a stratified sample whose stratum columns were deleted."""
    return labelled.has_known_weights and not any(
        item.provenance and item.provenance.stratify and not item.stratum for item in labelled.items
    )


def _compute_scores(
    observations: list[_Observation], labels: Sequence[str], seed: int, has_intervals: bool
) -> Scores:
    """Score `observations`. The bootstrap resamples texts, whose rows have correlated errors."""
    gold = [observation.gold.label for observation in observations]
    predicted = [observation.predicted.label for observation in observations]
    weights = np.array([observation.weight for observation in observations])
    texts = [observation.gold.text for observation in observations]
    classes = [label for label in labels if label in {*gold, *predicted}]
    by_class, macro = estimate_f1(
        encode_one_hot(gold, classes), encode_one_hot(predicted, classes), weights, texts, seed
    )
    if not has_intervals:
        by_class, macro = [Interval(f1.value) for f1 in by_class], Interval(macro.value)
    return Scores(
        rows=len(observations),
        accuracy=float(np.average(np.array(gold) == np.array(predicted), weights=weights)),
        macro_f1=macro,
        f1=dict(zip(classes, by_class, strict=True)),
        support={label: gold.count(label) for label in classes},
    )
