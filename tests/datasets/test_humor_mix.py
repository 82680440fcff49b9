from random import Random

import pytest

from spacy_stance.datasets import offense
from spacy_stance.datasets.humor_mix import HumorSampler
from spacy_stance.datasets.sources import UNLABELLED_SOURCES, read_texts


@pytest.fixture
def sampler(humor_raw_directory, root):
    return HumorSampler(humor_raw_directory, root / "assets/humor", Random(0))


def test_read_offense_rows_converts_labels_to_bounds(humor_raw_directory):
    labels = {
        row.text: row.labels
        for name in offense.TRAINING_SOURCES
        for row in offense.read_offense_rows(humor_raw_directory, name)
    }
    assert labels["hateful"] == {"offense_at_least": 1.8}
    assert labels["vile"] == {"offense_at_least": 2.5}
    assert labels["fine"] == {"offense_at_most": 0.2, "is_humor": 0}
    assert "unclear" not in labels
    assert labels["toxic"]["offense_at_least"] > 1 > labels["mild"]["offense_at_most"]
    assert labels["you fool"] == {"offense_at_least": 1.3}
    assert labels["damn this rain"] == {"offense_at_least": 1.0}


def test_read_offense_labels_skips_rows_outside_test_suite(humor_raw_directory):
    source = offense.TEST_SOURCES["HatemojiCheck"]
    assert offense.read_offense_labels(humor_raw_directory, source) == [("test hate", True)]


def test_humor_sampler_excludes_dev_and_test_texts(sampler):
    texts = {row.text for row in sampler.sample_published_rows()}
    texts |= {*sampler.sample_unlabelled_texts(), *sampler.sample_in_domain_texts()}
    assert {"hateful", "nice day"} <= texts
    assert {"Tea?", "It leaves."} & texts
    assert not {"A test joke!", "a dev tweet", "a test tweet", "dev hate"} & texts


def test_read_texts_excludes_tweeteval_offense_test_file(humor_raw_directory):
    texts = read_texts(humor_raw_directory, UNLABELLED_SOURCES["tweeteval"])
    assert "nice day" in texts and "a test tweet" not in texts


def test_sample_synthetic_rows_fills_templates_and_labels(sampler):
    rows = sampler.sample_synthetic_rows()
    assert len(rows) > 8000
    assert all("{" not in row.text for row in rows)
    bounded = [row for row in rows if "offense" not in row.labels]
    assert {row.labels["offense_at_most"] for row in bounded} == {offense.MAX_PROFANITY_RATING}
    assert all(offense.has_profanity(row.text) for row in bounded)
    assert all(0 <= row.labels.get("offense", 0) <= 5 for row in rows)
