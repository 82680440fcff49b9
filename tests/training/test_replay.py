import pytest
import spacy

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.records import StanceRow
from spacy_stance.training.corpus import group_gold_stances
from spacy_stance.training.replay import add_pseudo_labels, add_replay_pairs
from tests.jobs.stub_pipeline import SPANISH


def test_add_replay_pairs_preserves_gold_labels_and_adds_pseudo_labels(stance_model):
    detector = spacy.load(stance_model).get_pipe("stance_detector")
    gold = group_gold_stances([StanceRow("we love tea", "tea", "against")])
    combined = add_replay_pairs(gold, detector, seed=0)
    assert combined["we love tea"].pop("tea") == gold["we love tea"]["tea"]
    assert len(combined) == 1 + 16
    assert combined["we love tea"], "the labelled text is paired with other targets"
    assert all("tea" in records for text, records in combined.items() if text != "we love tea")
    pairs = [(text, target) for text, records in combined.items() for target in records]
    for (text, target), stance in zip(pairs, detector.predict_pairs(pairs), strict=True):
        assert combined[text][target]["votes"] == pytest.approx(stance.scores, abs=1e-4)


def test_add_pseudo_labels_fills_only_missing_task_labels(humor_nlp):
    rater = humor_nlp.get_pipe("humor_rater")
    [row] = add_pseudo_labels([HumorRow("we love tea", {"offense_at_least": 1.8})], rater)
    [humor] = rater.predict_texts(["we love tea"])
    expected = {
        "is_humor": humor.probability,
        "rating": humor.rating,
        "controversy": humor.controversy,
        "offense_at_least": 1.8,
    }
    assert row.labels == pytest.approx(expected, abs=1e-4)


def test_add_replay_pairs_labels_a_text_that_an_english_model_would_skip(stance_model, monkeypatch):
    monkeypatch.setattr(StanceDetector, "is_english_only", True)
    detector = spacy.load(stance_model).get_pipe("stance_detector")
    combined = add_replay_pairs(
        group_gold_stances([StanceRow(SPANISH, "tea", "favor")]), detector, 0
    )
    for record in combined[SPANISH].values():
        assert sum(record["votes"].values()) == pytest.approx(1)
