import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import f1_score

from spacy_stance.metrics import (
    TEMPERATURE_RANGE,
    compute_calibration_error,
    compute_confusion_matrix,
    compute_f1_by_label,
    fit_temperature,
)

LABELS = ["favor", "against", "neutral"]
labels = st.sampled_from([*LABELS, "other"])
quick_settings = settings(max_examples=50, derandomize=True, deadline=None)


@quick_settings
@given(st.lists(st.tuples(labels, labels, st.floats(0.1, 9)), min_size=1), st.booleans())
def test_compute_f1_by_label_matches_scikit_learn(rows, weighted):
    gold, predicted, weights = zip(*rows, strict=True)
    weights = weights if weighted else None
    expected = f1_score(
        gold, predicted, labels=LABELS, average=None, sample_weight=weights, zero_division=0
    )
    scores = compute_f1_by_label(gold, predicted, LABELS, weights)
    assert scores == pytest.approx(dict(zip(LABELS, expected, strict=True)))


def test_metrics_are_zero_without_rows():
    assert compute_f1_by_label([], [], LABELS) == dict.fromkeys(LABELS, 0.0)
    assert compute_calibration_error([], []) == 0.0


@quick_settings
@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1))
def test_compute_calibration_error_matches_naive_implementation(rows):
    expected = 0.0
    for index in range(10):
        bin_rows = [row for row in rows if min(int(row[0] * 10), 9) == index]
        expected += abs(sum(confidence - correct for confidence, correct in bin_rows)) / len(rows)
    assert compute_calibration_error(*zip(*rows, strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize("temperature", [0.5, 3.0])
def test_fit_temperature_recovers_true_temperature(temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3)) * 2
    gold = rng.multinomial(1, softmax(logits / temperature, axis=1)).argmax(axis=1)
    assert fit_temperature(logits, gold) == pytest.approx(temperature, rel=0.06)


def test_fit_temperature_treats_weights_as_repeated_rows():
    logits, gold, repeats = np.array([[2.0, 0], [1, 0], [0, 3]]), np.array([0, 1, 1]), [1, 3, 2]
    repeated = fit_temperature(logits.repeat(repeats, axis=0), gold.repeat(repeats))
    assert fit_temperature(logits, gold, repeats) == pytest.approx(repeated, rel=1e-3)


def test_fit_temperature_is_bounded_if_all_predictions_are_correct():
    assert fit_temperature([[1.0, 0], [0, 1]], [0, 1]) >= TEMPERATURE_RANGE[0]


def test_compute_confusion_matrix_indexes_counts_by_gold_then_predicted_label():
    gold, predicted = ["yes", "yes", "no", "no"], ["no", "no", "no", "other"]
    assert compute_confusion_matrix(gold, predicted, ["yes", "no"]) == {
        "yes": {"yes": 0, "no": 2},
        "no": {"yes": 0, "no": 1},
    }
