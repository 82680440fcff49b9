from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import linregress
from sklearn.metrics import f1_score

from spacy_stance.analysis.prevalence import corrected_shares
from spacy_stance.analysis.scoring import score_answers
from spacy_stance.annotations.labelled import LabelledRows
from spacy_stance.estimation.prevalence import compute_wilson_interval
from spacy_stance.records import Stance, StanceRow

LABELS = ["favor", "against", "neutral"]


def generate_population(rng, rows, skill):
    """Return true labels, and the scores of a model that is biased toward the last class."""
    gold = rng.multinomial(1, [0.5, 0.35, 0.15], rows).astype(float)
    return gold, softmax(skill * gold + 2 * rng.normal(size=gold.shape) + [0, 0, 2], axis=1)


def test_corrected_shares_equals_the_regression_estimator():
    gold, scores = generate_population(np.random.default_rng(0), 2000, skill=3)
    lines = [linregress(scores[:300, k], gold[:300, k]) for k in range(3)]
    assert all(0 < line.slope < 1 for line in lines)
    naive = np.array(
        [line.intercept + line.slope * scores[:, k].mean() for k, line in enumerate(lines)]
    )
    share = corrected_shares(scores, scores[:300], gold[:300]).share
    assert share == pytest.approx(naive / naive.sum())


@pytest.mark.parametrize(("skill", "n", "width"), [(0, 100, 1.02), (4, 30, 0.9), (4, 200, 0.8)])
def test_corrected_shares_intervals_cover_and_narrow_with_model_accuracy(skill, n, width):
    rng = np.random.default_rng(0)
    gold, scores = generate_population(rng, 2000, skill)
    samples = [rng.choice(2000, n, replace=False) for _ in range(500)]
    _, low, high = np.stack(
        [corrected_shares(scores, scores[indices], gold[indices]) for indices in samples], axis=1
    )
    baselines = [
        compute_wilson_interval(gold[indices].mean(axis=0), 1 / n - 1 / 2000) for indices in samples
    ]
    _, baseline_low, baseline_high = np.stack(baselines, axis=1)
    assert 0.93 < np.mean((low <= gold.mean(axis=0)) & (gold.mean(axis=0) <= high)) < 0.985
    assert np.mean(high - low) < width * np.mean(baseline_high - baseline_low)


@given(st.integers(0, 10**6), st.integers(10, 60), st.sampled_from([-50, 0, 3, 50]))
def test_corrected_shares_sum_to_one_and_lie_in_their_intervals(seed, n, skill):
    gold, scores = generate_population(np.random.default_rng(seed), 60, skill)
    share, low, high = corrected_shares(scores, scores[:n], gold[:n])
    assert share.sum() == pytest.approx(1)
    assert np.all((low >= 0) & (low <= share) & (share <= high) & (high <= 1))
    assert np.allclose(low, high) == (n == 60)


def score_labels(gold, predicted, copies=1):
    rows = [StanceRow(f"text {i}", "coal", label) for i, label in enumerate(gold)] * copies
    stances = [Stance("coal", label, 0.8, {label: 0.8}) for label in predicted] * copies
    labelled = LabelledRows(Path(), rows, list(range(len(rows))), [], [], [None] * len(rows))
    return score_answers(labelled, stances, LABELS)


def test_score_answers_interval_equals_a_naive_bootstrap():
    rng = np.random.default_rng(1)
    gold = rng.choice(LABELS, 150)
    predicted = np.where(rng.random(150) < 0.6, gold, rng.choice(LABELS, 150))
    samples = rng.integers(150, size=(400, 150))
    naive = [f1_score(gold[indices], predicted[indices], average="macro") for indices in samples]
    macro = score_labels(gold, predicted).overall.macro_f1
    assert macro.value == pytest.approx(f1_score(gold, predicted, average="macro"))
    assert [macro.low, macro.high] == pytest.approx(np.quantile(naive, [0.025, 0.975]), abs=0.02)
    assert score_labels(gold, predicted, copies=4).overall.macro_f1 == macro


def test_score_answers_excludes_absent_classes_from_macro_f1():
    overall = score_labels(LABELS[:2], LABELS[:2]).overall
    assert (list(overall.f1), overall.macro_f1.low) == (LABELS[:2], 1.0)
