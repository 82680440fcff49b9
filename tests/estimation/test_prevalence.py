"""Prevalences and differences under each design, against other packages and by simulation."""

import runpy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import binomtest

from spacy_stance.estimation.contrasts import estimate_contrast
from spacy_stance.estimation.prevalence import (
    Z_95,
    SurveyDesign,
    compute_wilson_interval,
    estimate_prevalence,
)
from spacy_stance.estimation.sample_size import (
    estimate_label_count_for_difference,
    estimate_label_count_for_margin,
    estimate_label_savings,
)
from spacy_stance.estimation.stratified_sampling import compute_inclusion_probabilities


def generate_rows(row_count):
    """Return labels, scores, authors and weights, without a random generator."""
    noise = np.sin(np.arange(row_count * 4).reshape(row_count, 4) ** 2.0)
    authors = np.arange(row_count) // 10
    labels = np.eye(2)[(noise[:, 0] + np.sin(authors**2.0) > 0.3).astype(int)]
    return labels, softmax(2 * labels + 2 * noise[:, 1:3], axis=1), authors, 1.5 + noise[:, 3]


def make_design(is_sampled, strata=None, **fields):
    count = len(is_sampled)
    strata = np.zeros(count, int) if strata is None else strata
    probabilities = compute_inclusion_probabilities(strata, is_sampled)
    is_unknown, weights, clusters = np.zeros(count, bool), np.ones(count), np.arange(count)
    design = SurveyDesign(is_sampled, is_unknown, strata, probabilities, weights, clusters)
    return replace(design, **fields)


def fit_design(scores, labels, design):
    is_labelled = design.is_sampled & ~design.is_unknown
    return estimate_prevalence(scores, labels * is_labelled[:, None], design)


def fit_sample(scores, labels, sample_size, **fields):
    is_sampled = np.arange(len(scores)) % (len(scores) // sample_size) == 0
    return fit_design(scores, labels, make_design(is_sampled, **fields))


def get_half_width(estimate):
    return (estimate.high[0] - estimate.low[0]) / 2


def test_compute_wilson_interval_equals_scipy():
    _, low, high = compute_wilson_interval(np.array([7 / 30]), 1 / 30)
    assert (low[0], high[0]) == pytest.approx(binomtest(7, 30).proportion_ci(method="wilson"))


def test_population_interval_equals_ppi_py():
    """Expected values are from ppi_mean_ci(y, f, f_unlabelled, alpha=0.05), ppi-python 0.2.3."""
    labels, scores, _, _ = generate_rows(20_000)
    _, low, high = fit_sample(scores, labels, 1000, population=True).estimate
    assert (low[0], high[0]) == pytest.approx((0.6189, 0.6626), abs=0.001)


def test_weights_and_clusters_equal_statsmodels():
    """The expected values are from WLS(y, 1, w).fit(cov_type="cluster") in statsmodels 0.15."""
    labels, scores, authors, weights = generate_rows(5000)
    fit = fit_sample(scores, labels, 5000, weights=weights, clusters=authors, population=True)
    assert fit.estimate.share[0] == pytest.approx(0.636060, abs=1e-6)
    assert get_half_width(fit.estimate) / Z_95 == pytest.approx(0.013703, rel=0.01)


def test_estimate_prevalence_returns_the_unit_interval_for_one_cluster():
    labels, scores, _, _ = generate_rows(100)
    _, low, high = fit_sample(scores, labels, 50, clusters=np.zeros(100), population=True).estimate
    assert (low.tolist(), high.tolist()) == ([0, 0], [1, 1])


def test_estimate_contrast_equals_newcombes_example():
    """Newcombe (1998), example 1: 56/70 − 48/80. The pseudo-observation shifts the bounds."""
    fits = []
    for successes, size, offset in [(56, 70, 0), (48, 80, 10**6)]:
        indices = np.arange(1000 * size)
        labels = np.eye(2)[(indices >= successes).astype(int)]
        design = make_design(indices < size, clusters=offset + indices)
        fits.append(fit_design(np.full(labels.shape, 0.5), labels, design))
    difference = np.array(estimate_contrast(fits, [1, -1]))[:, 0]
    assert difference == pytest.approx([0.2, 0.0524, 0.3339], abs=1e-3)


def test_estimate_contrast_cancels_common_clusters():
    labels, scores, authors, _ = generate_rows(5000)
    fit = fit_sample(scores, labels, 500, clusters=authors, population=True)
    disjoint = fit._replace(clusters=fit.clusters + 5000)
    correlated, independent = (
        get_half_width(estimate_contrast([fit, other], [1, -1])) for other in (fit, disjoint)
    )
    assert independent == pytest.approx(2**0.5 * get_half_width(fit.estimate), rel=0.01)
    assert correlated < independent / 5


@given(st.integers(0, 10**6))
def test_intervals_contain_every_completion_of_a_census(seed):
    rng = np.random.default_rng(seed)
    labels, scores = np.eye(3)[rng.integers(3, size=30)], rng.dirichlet([1, 1, 1], 30)
    is_unknown = np.isin(np.arange(30), [0, 1, 15, 16])
    design = make_design(np.ones(30, bool), is_unknown=is_unknown)
    halves = slice(15), slice(15, 30)
    fits = [fit_design(scores[rows], labels[rows], design.select_rows(rows)) for rows in halves]
    differences = []
    for classes in product(range(3), repeat=4):
        labels[is_unknown] = np.eye(3)[list(classes)]
        differences.append(labels[:15].mean(axis=0) - labels[15:].mean(axis=0))
    _, low, high = estimate_contrast(fits, [1, -1])
    assert np.all(low <= np.min(differences, axis=0) + 1e-9)
    assert np.all(high >= np.max(differences, axis=0) - 1e-9)
    assert high - low == pytest.approx([4 / 15] * 3, abs=0.05)


@pytest.mark.parametrize(("uncovered_count", "is_supported"), [(50, True), (150, False)])
def test_estimate_prevalence_bounds_an_unsampled_stratum_or_returns_none(
    uncovered_count, is_supported
):
    strata = (np.arange(1000) < uncovered_count).astype(int)
    labels = np.eye(2)[strata]
    fit = fit_design(np.full((1000, 2), 0.5), labels, make_design(strata == 0, strata))
    assert (fit is not None) == is_supported
    if fit:
        assert (fit.estimate.low[1], fit.estimate.high[1]) == pytest.approx((0, 0.05))


def test_estimate_prevalence_returns_none_if_a_large_stratum_is_unsampled():
    labels, scores, _, _ = generate_rows(1000)
    indices = np.arange(1000)
    design = make_design((indices < 30) | (indices > 970), (indices >= 100).astype(int))
    assert fit_design(scores, labels, design) is not None
    assert fit_design(scores[:500], labels[:500], design.select_rows(slice(500))) is None


@pytest.mark.parametrize("population", [False, True])
def test_estimate_label_count_for_margin_predicts_a_larger_sample(population):
    labels, scores, _, _ = generate_rows(20_000)
    small, large = (fit_sample(scores, labels, n, population=population) for n in (400, 2000))
    margin = get_half_width(large.estimate)
    assert estimate_label_count_for_margin([small], [0], margin) == pytest.approx(1600, rel=0.2)
    assert estimate_label_count_for_margin([large], [0], 1.01 * margin) == 0
    assert (estimate_label_count_for_margin([small], [0], 0.001) is None) == population


def test_estimate_label_count_for_difference_equals_the_closed_form_sample_size():
    """Two proportions near 0.5 that differ by 0.1 need 2 · 0.25 · 2.8² / 0.1² = 392 rows each."""
    indices = np.arange(100_000)
    labels = np.eye(2)[indices % 2]
    fit = fit_design(np.full(labels.shape, 0.5), labels, make_design(indices < 200))
    assert estimate_label_count_for_difference([fit, fit], [0], 0.1) == pytest.approx(
        2 * 192, rel=0.05
    )


def test_estimate_label_savings_matches_a_larger_sample_without_the_model():
    labels, scores, _, _ = generate_rows(20_000)
    constant = np.full_like(scores, 0.5)
    fit, baseline = fit_sample(scores, labels, 400), fit_sample(constant, labels, 400)
    saved = estimate_label_savings(fit, baseline, [0])
    larger = fit_design(constant, labels, make_design(np.arange(20_000) < 400 + saved))
    assert get_half_width(larger.estimate) == pytest.approx(get_half_width(fit.estimate), rel=0.05)
    assert saved > estimate_label_savings(baseline, baseline, [0]) == 0


@pytest.mark.parametrize(
    "name",
    [
        "5% take a side, extended",
        "a third of the rows against left blank",
        "300 authors, weights, strata, on topic",
    ],
)
def test_intervals_cover_the_true_value_in_each_simulation(root, name):
    benchmark = runpy.run_path(str(root / "benchmarks/accuracy/intervals.py"))
    coverage = benchmark["measure_coverage"](benchmark["SCENARIOS"][name], trials=60)
    intervals = ("prevalence", "group difference", "period difference", "difference in differences")
    assert min(coverage[f"{interval} coverage, %"] for interval in intervals) > 90
    assert coverage["prevalence width, points"] < 30
