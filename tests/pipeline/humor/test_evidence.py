"""A text's most offensive sentence."""

import json
from dataclasses import replace

import pytest
import spacy
from spacy.tokens import Doc, DocBin

from spacy_stance.pipeline.humor.extensions import has_gold_labels
from spacy_stance.records import Evidence

TEXT = "we love tea.  we hate coal.\nwe love coal today."


@pytest.fixture(scope="module")
def evidence_nlp(humor_nlp, tmp_path_factory):
    humor_nlp.to_disk(directory := tmp_path_factory.mktemp("rater"))
    return spacy.load(directory, config={"components.humor_rater.evidence": True})


def test_evidence_is_sentence_with_highest_offense(humor_nlp):
    rater = humor_nlp.get_pipe("humor_rater")
    [humor] = rater.predict_texts([TEXT], evidence=True)
    [sentence_rating] = rater.predict_texts(["we hate coal."])
    assert humor.evidence == (
        Evidence("we hate coal.", 14, 27, pytest.approx(sentence_rating.offense)),
    )
    assert [replace(humor, evidence=None)] == rater.predict_texts([TEXT])


def test_evidence_needs_no_extra_pass_for_single_sentence_or_blank_text(evidence_nlp, monkeypatch):
    rater = evidence_nlp.get_pipe("humor_rater")
    inputs = []
    network = rater.shim.network
    prepare_batch = network.prepare_batch
    monkeypatch.setattr(
        network, "prepare_batch", lambda texts: inputs.extend(texts) or prepare_batch(texts)
    )
    texts = [" we hate tea. ", "", "?!"]
    for single_sentence, *blank in (
        rater.predict_texts(texts, evidence=True),
        [doc._.humor for doc in evidence_nlp.pipe(texts)],
    ):
        assert single_sentence.evidence == (
            Evidence("we hate tea.", 1, 13, single_sentence.offense),
        )
        assert [humor.evidence for humor in blank] == [(), ()]
    assert inputs == texts[:1] * 2


def test_evidence_uses_sentence_boundaries_and_offsets_of_doc(evidence_nlp):
    words = ["we", "love", "tea", "we", "hate", "coal"]
    doc = evidence_nlp(Doc(evidence_nlp.vocab, words, sent_starts=[True, False, False] * 2))
    for humor in (doc._.humor, doc[1:]._.humor):
        assert [(sentence.text, sentence.start_char) for sentence in humor.evidence] == [
            ("we hate coal", 12)
        ]


def test_humor_scores_omits_evidence_by_default(humor_nlp):
    expected_keys = ["is_humor", "probability", "rating", "controversy", "offense"]
    assert list(humor_nlp(TEXT)._.humor_scores) == expected_keys


def test_doc_serialization_preserves_evidence(evidence_nlp):
    doc, vocab = evidence_nlp(TEXT), spacy.blank("en").vocab
    serialized = DocBin(store_user_data=True, docs=[doc]).to_bytes()
    as_json = json.dumps(doc.to_json(underscore=["humor_scores"]))
    copies = [
        *DocBin().from_bytes(serialized).get_docs(vocab),
        Doc(vocab).from_json(json.loads(as_json)),
    ]
    assert [copy._.humor for copy in copies] == [doc._.humor] * 2
    assert doc._.humor.evidence[0].text == "we hate coal."
    assert has_gold_labels(doc)
