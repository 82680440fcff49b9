import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax

from spacy_stance.models.stance.correction import FOLD_COUNT, PairPredictions
from spacy_stance.training.correction import (
    CLASS_WEIGHT_EXPONENT,
    RegressionData,
    fit_correction,
    fit_weights,
    is_likelihood_improved,
)

NEUTRAL = 2


def generate_pairs(row_count, seed, targets=("coal",)):
    """Return pairs whose neutral rows are predicted as favor, and separable in one dimension."""
    random = np.random.default_rng(seed)
    gold = random.integers(3, size=row_count)
    hidden = random.normal(size=(row_count, 8))
    hidden[:, 0] += 5 * (gold == NEUTRAL)
    probabilities = np.where((gold == 1)[:, None], [0.1, 0.8, 0.1], [0.7, 0.1, 0.2])
    texts = [f"Text {seed}/{seed} number {n} 😀" for n in range(row_count)]
    pair_targets = [targets[n % len(targets)] for n in range(row_count)]
    pairs = PairPredictions(texts, pair_targets, probabilities, np.full(row_count, 0.95), hidden)
    return pairs, np.eye(3)[gold]


@pytest.fixture(scope="module")
def correction():
    return fit_correction(*generate_pairs(100, 0))


def compute_accuracy(pairs, gold):
    return np.mean(pairs.probabilities.argmax(1) == gold.argmax(1))


def test_correction_improves_accuracy_and_likelihood_on_new_texts(correction):
    pairs, gold = generate_pairs(300, 1)
    after = correction(pairs, NEUTRAL)
    assert compute_accuracy(pairs, gold) < 0.72 < 0.93 < compute_accuracy(after, gold)
    assert is_likelihood_improved(pairs, after, gold)
    assert not is_likelihood_improved(after, pairs, gold)


def test_fit_correction_prevents_fold_leakage_when_emoji_are_removed(correction):
    pairs, gold = generate_pairs(100, 0)
    in_fold = correction.get_fold_indices(pairs.texts) == 3
    gold[in_fold] = np.roll(gold[in_fold], 1, axis=1)
    resaved_pairs = pairs._replace(texts=[text.replace(" 😀", "??") for text in pairs.texts])
    first = correction(resaved_pairs, NEUTRAL).probabilities
    second = fit_correction(pairs, gold)(resaved_pairs, NEUTRAL).probabilities
    assert in_fold.sum() == 20
    assert np.array_equal(first[in_fold], second[in_fold])
    assert np.abs(first - second)[~in_fold].max(axis=1).min() > 0


def test_correction_equals_naive_implementation():
    correction = fit_correction(*generate_pairs(60, 0, ("coal", "tea")))
    pairs, _ = generate_pairs(3, 1, (" Coal", "tea", "rain"))
    pairs = pairs._replace(relevance=np.array([0.1, 0.9, 0.9]))
    weights = correction.weights[:FOLD_COUNT].mean(0).numpy()
    biases = correction.target_biases[:FOLD_COUNT].mean(0).numpy()
    coal, tea = biases[correction.get_target_indices(["coal", "tea"])[0]]
    x = (pairs.hidden - correction.centre.numpy()) @ correction.projection.numpy()
    shared = x @ weights[:-1] + weights[-1]
    shifts = [0.4 * (shared[0] + coal), shared[1] + tea, 0.5 * shared[2]]
    expected = softmax(np.log(pairs.probabilities) + shifts, axis=1)
    corrected = correction(pairs, NEUTRAL)
    assert corrected.probabilities == pytest.approx(expected, abs=1e-5)
    stance_probability = 1 - expected[:, NEUTRAL]
    assert corrected.relevance == pytest.approx(
        np.maximum(pairs.relevance, stance_probability), abs=1e-5
    )


@pytest.mark.parametrize("change", [{"targets": ["rain"] * 20}, {"relevance": np.zeros(20)}])
def test_correction_does_not_change_other_targets_or_unrelated_texts(correction, change):
    pairs = generate_pairs(20, 1)[0]._replace(**change)
    assert correction(pairs, NEUTRAL).probabilities == pytest.approx(pairs.probabilities)


def test_fit_weights_minimizes_the_regularized_loss():
    pairs, gold = generate_pairs(30, 0)
    data = RegressionData(pairs.logits, pairs.hidden[:, :2], csr_array(np.ones((30, 1))), gold)
    class_weights = (gold @ (gold.sum(0) + 3)) ** -CLASS_WEIGHT_EXPONENT

    def compute_loss(weights):
        p = softmax(data.logits + data.features @ weights[:2] + weights[2], axis=1)
        likelihood = np.log((p * gold).sum(1)) @ (class_weights / class_weights.mean())
        return np.sum(weights**2) / (2 * 0.7**2) - likelihood

    optimum = fit_weights(data, 0.7)
    steps = 0.02 * np.vstack([np.eye(9), -np.eye(9)]).reshape(-1, 3, 3)
    assert all(compute_loss(optimum + step) > compute_loss(optimum) for step in steps)


def test_fit_correction_returns_the_identity_for_identical_rows():
    pairs, _ = generate_pairs(10, 0)
    pairs = pairs._replace(texts=["same"] * 10, hidden=np.ones((10, 8)), relevance=None)
    corrected = fit_correction(pairs, np.eye(3)[[0] * 10])(pairs, NEUTRAL)
    assert corrected.probabilities == pytest.approx(pairs.probabilities)
