"""Adapts a stance detector to a user's labels by fitting a `LogitCorrection`.

The correction is a multinomial logistic regression with a Gaussian prior, whose scale is selected
by nested cross-validation.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.sparse import csr_array

from spacy_stance.models.stance.correction import (
    FOLD_COUNT,
    LogitCorrection,
    PairPredictions,
    compute_target_key,
    compute_text_key,
)
from spacy_stance.models.stance.network import StanceNetwork
from spacy_stance.pipeline.stance import prediction
from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.pipeline.stance.prediction import PairKey
from spacy_stance.records import Stance
from spacy_stance.text.chunks import iter_chunks
from spacy_stance.text.queries import Query

MIN_CORRECTION_TEXTS = 10
"""The minimum number of labelled texts that must be routed to a model to fit its correction."""
COMPONENT_COUNT = 64
PRIOR_SCALES = (0.35, 0.7, 1.2)
"""The candidates for the standard deviation of the prior on W."""
BIAS_SCALE = 0.6
"""The standard deviation of the prior on b, relative to the prior on W."""
TARGET_SCALE = 0.3
"""The standard deviation of the prior on b_target, relative to the prior on W."""
CLASS_WEIGHT_EXPONENT = 0.3
"""The exponent p in a label's class weight, frequency ^ −p, which upweights rare labels."""


class WeightedLabel(NamedTuple):
    """A gold label for a text and one paraphrase of its target.

    Attributes:
        pair: The text and the paraphrase.
        label: The gold label.
        weight: The sample weight. The weights of one labelled row sum to 1.
    """

    pair: PairKey
    label: str
    weight: float


class CorrectionResult(NamedTuple):
    """The predictions for the labelled pairs.

    Attributes:
        before: The predictions before the correction.
        after: The out-of-fold predictions after the correction.
        corrected_pairs: The pairs predicted by a model to which a correction was added.
    """

    before: dict[PairKey, Stance]
    after: dict[PairKey, Stance]
    corrected_pairs: set[PairKey]


class RegressionData(NamedTuple):
    """The design matrices of N labelled pairs, already multiplied by the gate.

    Attributes:
        logits: (N, labels) uncorrected log-probabilities, the regression's offset.
        features: (N, components + 1) features.
        targets: (N, targets) scaled one-hot encoding of the targets.
        gold: (N, labels) label counts.
    """

    logits: np.ndarray
    features: np.ndarray
    targets: csr_array
    gold: np.ndarray

    def select_rows(self, mask: np.ndarray) -> RegressionData:
        """Return the rows where `mask` is true.

        Args:
            mask: (N,) booleans, true for the rows to keep.
        """
        return RegressionData(*(matrix[mask] for matrix in self))


def correct_detector(
    detector: StanceDetector, labels: Sequence[WeightedLabel], seed: int
) -> CorrectionResult:
    """Add a correction to each model of `detector` whose out-of-fold likelihood it improves.

    Args:
        detector: The detector, which is modified in place.
        labels: The gold labels. Each model is fitted to the texts that are routed to it.
        seed: The seed of the fold assignment.
    """
    gold = defaultdict(list)
    for pair, label, weight in labels:
        gold[pair].append((detector.labels.index(label), weight))
    result = CorrectionResult({}, {}, set())
    for shim, queries in detector.group_queries_by_model(gold).items():
        readable_queries = [query for query in queries if prediction.is_readable(query)]
        if len(readable_queries) >= MIN_CORRECTION_TEXTS:
            _correct_network(shim.network, readable_queries, gold, seed, result)
            queries = [query for query in queries if not prediction.is_readable(query)]
        uncorrected = prediction.predict_stances(shim, queries)
        result.before.update(uncorrected)
        result.after.update(uncorrected)
    return result


def fit_correction(pairs: PairPredictions, gold: np.ndarray, seed: int = 0) -> LogitCorrection:
    """Return a cross-fitted correction: no label affects the prediction for its own text.

    Args:
        pairs: The network's predictions for the labelled pairs, with hidden states.
        gold: (N, labels) label counts.
        seed: The seed of the fold assignment.
    """
    correction = _initialize_correction(pairs, seed)
    features = correction.compute_features(pairs.hidden)
    scales = np.append(np.ones(features.shape[1] - 1), BIAS_SCALE)
    target_indices, _ = correction.get_target_indices(pairs.targets)
    data = RegressionData(
        pairs.logits,
        features * scales * pairs.gate[:, None],
        csr_array((TARGET_SCALE * pairs.gate, (np.arange(len(gold)), target_indices))),
        gold,
    )
    fold_weights = _cross_fit_weights(data, correction.get_fold_indices(pairs.texts))
    weights = np.stack([*fold_weights, np.mean(fold_weights, axis=0)])
    correction.weights.copy_(torch.tensor(weights[:, : len(scales)] * scales[:, None]))
    correction.target_biases.copy_(torch.tensor(weights[:, len(scales) :] * TARGET_SCALE))
    return correction


def is_likelihood_improved(
    before: PairPredictions, after: PairPredictions, gold: np.ndarray
) -> bool:
    """Return whether the log-likelihood of `gold` is higher under `after` than under `before`.

    Log-likelihood is used because F1 has high variance on small samples.

    Args:
        before: The uncorrected predictions.
        after: The corrected predictions.
        gold: (N, labels) label counts.
    """
    return bool(np.sum(gold * (after.logits - before.logits)) > 0)


def fit_weights(data: RegressionData, prior_scale: float) -> np.ndarray:
    """Return the (features + targets, labels) weights w that minimize cross-entropy + ‖w‖² / 2s².

    Args:
        data: The training rows. The cross-entropy is class-weighted.
        prior_scale: s, the standard deviation of the prior.
    """
    shape = (data.features.shape[1] + data.targets.shape[1], data.gold.shape[1])
    gold = _apply_class_weights(data.gold)
    row_weights = gold.sum(axis=1, keepdims=True)
    transposed_targets = data.targets.T

    def compute_loss_and_gradient(flat_weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = _compute_log_probabilities(data, flat_weights.reshape(shape))
        residuals = np.exp(log_probabilities) * row_weights - gold
        gradient = np.vstack([data.features.T @ residuals, transposed_targets @ residuals]).ravel()
        penalty = flat_weights @ flat_weights / (2 * prior_scale**2)
        loss = penalty - np.sum(gold * log_probabilities)
        return loss, gradient + flat_weights / prior_scale**2

    initial = np.zeros(shape).ravel()
    solution = minimize(compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", tol=1e-6)
    return solution.x.reshape(shape)


def _correct_network(
    network: StanceNetwork,
    queries: list[Query],
    gold: dict[PairKey, list[tuple[int, float]]],
    seed: int,
    result: CorrectionResult,
) -> None:
    """Fit a correction, add it if it improves the likelihood, and update `result` in place."""
    pair_keys = list(prediction.iter_pair_keys(queries))
    before = PairPredictions.from_batches(
        [prediction.run_network(network, chunk, hidden=True) for chunk in iter_chunks(queries)]
    )
    label_counts = np.zeros_like(before.probabilities)
    for row, pair in zip(label_counts, pair_keys, strict=True):
        for label_index, weight in gold[pair]:
            row[label_index] += weight
    correction = fit_correction(before, label_counts, seed)
    after = correction(before, network.no_stance_index)
    if is_likelihood_improved(before, after, label_counts):
        network.add_correction(correction)
        result.corrected_pairs.update(pair_keys)
    else:
        after = before
    result.before.update(zip(pair_keys, prediction.iter_stances(before, network.spec), strict=True))
    result.after.update(zip(pair_keys, prediction.iter_stances(after, network.spec), strict=True))


def _cross_fit_weights(data: RegressionData, folds: np.ndarray) -> list[np.ndarray]:
    """Return each fold's weights. The weights and the prior scale are fitted on the other folds."""

    @cache
    def fit_weights_excluding_folds(
        excluded_folds: frozenset[int], prior_scale: float
    ) -> np.ndarray:
        return fit_weights(data.select_rows(~np.isin(folds, list(excluded_folds))), prior_scale)

    def compute_validation_loss(outer_fold: int, prior_scale: float) -> float:
        loss = 0.0
        for inner_fold in set(range(FOLD_COUNT)) - {outer_fold}:
            validation = data.select_rows(folds == inner_fold)
            weights = fit_weights_excluding_folds(frozenset({outer_fold, inner_fold}), prior_scale)
            loss -= np.sum(validation.gold * _compute_log_probabilities(validation, weights))
        return loss

    fold_weights = []
    for fold in range(FOLD_COUNT):
        losses = [compute_validation_loss(fold, scale) for scale in PRIOR_SCALES]
        fold_weights.append(
            fit_weights_excluding_folds(frozenset({fold}), PRIOR_SCALES[np.argmin(losses)])
        )
    return fold_weights


def _compute_log_probabilities(data: RegressionData, weights: np.ndarray) -> np.ndarray:
    feature_weights, target_biases = np.split(weights, [data.features.shape[1]])
    logits = data.logits + data.features @ feature_weights + data.targets @ target_biases
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def _apply_class_weights(gold: np.ndarray) -> np.ndarray:
    weighted = gold * (gold.sum(axis=0) + 3) ** -CLASS_WEIGHT_EXPONENT
    return weighted * gold.sum() / max(weighted.sum(), 1e-9)


def _initialize_correction(pairs: PairPredictions, seed: int) -> LogitCorrection:
    """Return a correction with its projection, keys and folds, and with zero weights."""
    text_keys = sorted({compute_text_key(text) for text in pairs.texts})
    target_counts = Counter(map(compute_target_key, pairs.targets))
    mean = pairs.hidden.mean(axis=0)
    projection = _compute_partial_whitening(pairs.hidden - mean)
    correction = LogitCorrection(
        {
            "id": uuid4().hex,
            "width": len(mean),
            "components": projection.shape[1],
            "labels": pairs.probabilities.shape[1],
            "texts": len(text_keys),
            "targets": len(target_counts),
        }
    )
    correction.centre.copy_(torch.tensor(mean))
    correction.projection.copy_(torch.tensor(projection))
    correction.text_keys.copy_(torch.tensor(text_keys))
    folds = np.random.default_rng(seed).permutation(len(text_keys)) % FOLD_COUNT
    correction.text_folds.copy_(torch.tensor(folds))
    correction.target_keys.copy_(torch.tensor(sorted(target_counts)))
    # The diversity is 0 for a single target, whose correction then affects no other target.
    correction.reach.fill_(_compute_simpson_diversity(target_counts))
    return correction


def _compute_simpson_diversity(target_counts: Counter[int]) -> float:
    """Return the probability that two rows, sampled with replacement, have different targets."""
    return 1 - sum((count / target_counts.total()) ** 2 for count in target_counts.values())


def _compute_partial_whitening(centered: np.ndarray) -> np.ndarray:
    """Return a (hidden size, components) PCA projection with a mean squared row norm of 1.

    The leading components explain nearly all the variance. Each component is divided by the square
    root of its standard deviation, which increases the weight of the low-variance components
    without equalizing them.
    """
    _, singular_values, components = np.linalg.svd(centered, full_matrices=False)
    std = (singular_values[:COMPONENT_COUNT] / np.sqrt(len(centered))).clip(min=1e-3)
    return components[:COMPONENT_COUNT].T / np.sqrt(std * std.sum())
