from collections import Counter
from itertools import chain
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.datasets.leakage import measure_target_leakage
from spacy_stance.datasets.mix import StanceSampler
from spacy_stance.datasets.posts import sample_balanced_posts
from spacy_stance.datasets.sources import TRAINING_SOURCES, read_rows
from spacy_stance.datasets.target_mining import extract_phrases
from spacy_stance.records import StanceRow


@pytest.fixture(scope="module")
def sampler(raw_directory, root):
    return StanceSampler(raw_directory, root / "assets", Random(0))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["favor", "against"]))))
def test_sample_balanced_posts_equalizes_labels_per_target(pairs):
    posts = [[StanceRow(str(index), *pair)] for index, pair in enumerate(pairs)]
    sample = sample_balanced_posts(posts, len(posts), Random(0), lambda row: row.target)
    counts = Counter((row.target, row.label) for [row] in sample)
    for target in "abc":
        expected = min(pairs.count((target, label)) for label in ("favor", "against"))
        assert counts[target, "favor"] == counts[target, "against"] == expected


def test_sample_labelled_posts_removes_target_leakage(raw_directory, sampler):
    names = ["perspectrum", "kpa", "vaccinelies", "semeval17", "dong14"]
    samples = sampler.sample_labelled_posts("student", 0.3)
    published = [row for name in names for row in read_rows(raw_directory, TRAINING_SOURCES[name])]
    sampled = [row for name in [*names, "statements"] for row in chain(*samples[name])]
    assert measure_target_leakage(published)["which side"] > 0.65
    assert measure_target_leakage(sampled)["which side"] < 0.55


def test_sample_labelled_posts_samples_negatives_from_polar_targets(sampler):
    samples = sampler.sample_labelled_posts("teacher", 0.05)
    rows = [row for posts in samples.values() for row in chain(*posts)]
    polar_targets = {row.target.lower() for row in rows if row.label != "neutral"}
    negatives = {row.target.lower() for row in chain(*samples["statements"]) if row.relevance == 0}
    assert negatives and negatives <= polar_targets


def test_sample_unlabelled_texts_excludes_near_duplicates_of_held_out_texts(sampler):
    texts = sampler.sample_unlabelled_texts(1.0)
    assert "we love the rain" in texts
    assert not [text for text in texts if "bowling-green" in text or "We hate it" in text]


def test_extract_phrases_returns_runs_of_content_words():
    phrases = extract_phrases("The new tram is late, and so are the buses.")
    assert phrases == ["new tram", "late", "buses"]
