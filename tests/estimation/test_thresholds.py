import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from spacy_stance.estimation.thresholds import ThresholdCurve


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=30), st.integers(1, 10))
def test_threshold_curve_equals_naive_counting(rows, tenths):
    scores, is_positive = map(np.array, zip(*rows, (2, True), (3, False), strict=True))
    curve = ThresholdCurve(scores, is_positive)
    auroc = curve.compute_auroc()
    assert auroc.value == pytest.approx(roc_auc_score(is_positive, scores))
    assert 0 <= auroc.low <= auroc.value <= auroc.high <= 1
    flagged = {threshold: is_positive[scores >= threshold] for threshold in set(scores)}
    for threshold, labels in flagged.items():
        result = curve.evaluate_threshold(threshold)
        assert (result.flagged, result.precision.value) == (len(labels), labels.mean())
        assert result.recall.value == labels.sum() / is_positive.sum()
    precise = [(labels.sum(), t) for t, labels in flagged.items() if labels.mean() >= tenths / 10]
    result = curve.find_threshold_for_precision(tenths / 10)
    assert (result and result.threshold) == max(precise, default=(0, None))[1]
    result = curve.find_threshold_for_budget(tenths)
    within_budget = [t for t, labels in flagged.items() if len(labels) <= tenths]
    assert (result and result.threshold) == min(within_budget, default=None)


def test_threshold_curve_intervals_have_nominal_coverage():
    rng = np.random.default_rng(0)
    recall, false_positive_rate = norm.sf([-0.5, 1])
    precision = 0.2 * recall / (0.2 * recall + 0.8 * false_positive_rate)
    expected = [norm.cdf(1.5 / 2**0.5), recall, precision]
    is_covered = []
    for _ in range(500):
        is_positive = rng.random(200) < 0.2
        curve = ThresholdCurve(rng.normal(size=200) + 1.5 * is_positive, is_positive)
        result = curve.evaluate_threshold(1)
        pairs = zip([curve.compute_auroc(), result.recall, result.precision], expected, strict=True)
        is_covered.append([interval.low <= value <= interval.high for interval, value in pairs])
    assert np.mean(is_covered, axis=0) == pytest.approx([0.95] * 3, abs=0.025)
