import pytest

from spacy_stance.estimation.krippendorff import compute_krippendorff_alpha


def test_compute_krippendorff_alpha_equals_the_published_example():
    annotators = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [[label for label in unit if label != "."] for unit in zip(*annotators, strict=True)]
    assert compute_krippendorff_alpha(units) == pytest.approx(0.743, abs=5e-4)


def test_compute_krippendorff_alpha_returns_none_for_one_distinct_label():
    assert compute_krippendorff_alpha([["a", "a"], ["b"]]) is None
