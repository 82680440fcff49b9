import pytest
import spacy
from spacy.training import Example

from spacy_stance.records import StanceRow
from spacy_stance.training.corpus import group_gold_stances, make_stance_docs

PAIRS = [("we love tea", "tea"), ("we hate tea", "tea"), ("we love tea", "rain")]


@pytest.fixture
def nlp(stance_model):
    nlp = spacy.load(stance_model)
    network = nlp.get_pipe("stance_detector").shim.network
    network.add_relevance_head()
    network.add_early_exit(1, 0.05)
    return nlp


def test_replace_labels_preserves_scores_when_every_label_has_a_source(nlp):
    detector = nlp.get_pipe("stance_detector")
    sources = {"none": "neutral", "support": "favor", "refute": "against"}
    before = detector.predict_pairs(PAIRS)
    detector.replace_labels(sources)
    for old, new in zip(before, detector.predict_pairs(PAIRS), strict=True):
        expected = {label: old.scores[source] for label, source in sources.items()}
        assert new.scores == pytest.approx(expected, abs=1e-6)
        assert new.relevance == pytest.approx(old.relevance, abs=1e-6)
    assert detector.shim.network.screen is not None


def test_replace_labels_drops_relevance_without_a_no_stance_label(nlp, tmp_path):
    nlp.get_pipe("stance_detector").replace_labels({"yes": "favor", "no": "against", "maybe": None})
    nlp.to_disk(tmp_path)
    stances = spacy.load(tmp_path).get_pipe("stance_detector").predict_pairs(PAIRS)
    assert [stance.label for stance in stances] == ["yes", "no", "maybe"]
    assert [stance.relevance for stance in stances] == [None] * 3


def test_initialize_keeps_the_head_for_labels_in_upper_case(nlp, stance_model):
    labels = ["FAVOR", "AGAINST", "NONE"]
    rows = [StanceRow(*pair, label) for pair, label in zip(PAIRS, labels, strict=True)]
    examples = [
        Example(nlp.make_doc(doc.text), doc) for doc in make_stance_docs(group_gold_stances(rows))
    ]
    detector = nlp.get_pipe("stance_detector")
    detector.initialize(lambda: examples, start=stance_model)
    assert [stance.label for stance in detector.predict_pairs(PAIRS)] == labels
