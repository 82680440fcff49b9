import subprocess
import sys

import pytest
import spacy
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from spacy_stance.errors import ModelError

MULTIPROCESS_PROGRAM = """
import multiprocessing, sys, spacy, torch
if __name__ == "__main__":
    torch.set_num_threads(2)
    torch.randn(2000, 2000).exp()  # starts the thread pool, which a forked process does not inherit
    nlp = spacy.load(sys.argv[1], config={"components.stance_detector.targets": ["tea"]})
    nlp("we love tea")
    source, nlp = nlp, spacy.blank("en")
    nlp.add_pipe("stance_detector", source=source)
    texts = ["we love tea", "we hate tea", "the rain is here. " * 300]
    for method in set(multiprocessing.get_all_start_methods()) & {"fork", "spawn"}:
        multiprocessing.set_start_method(method, force=True)
        docs = list(nlp.pipe(texts, n_process=2, batch_size=1))[:2]
        print([(doc._.stances["tea"]["label"], doc._.stance("rain").label) for doc in docs])
"""


@pytest.fixture(scope="module")
def nlp(stance_model):
    return spacy.load(stance_model)


def test_stance_returns_prediction_after_pipeline_goes_out_of_scope(stance_model):
    assert spacy.load(stance_model)("we love tea")._.stance("tea").label == "favor"


def test_stance_uses_detector_that_processed_doc(nlp, new_pipeline):
    other_nlp, _ = new_pipeline()
    docs = [pipeline("we love tea") for pipeline in (nlp, other_nlp)]
    for doc, pipeline in zip(docs, (nlp, other_nlp), strict=True):
        [expected] = pipeline.get_pipe("stance_detector").predict_pairs([(doc.text, "tea")])
        assert doc._.stance("tea").scores == pytest.approx(expected.scores, abs=1e-5)
    assert docs[0]._.stances != docs[1]._.stances
    assert other_nlp(docs[0])._.stance("tea").scores == pytest.approx(
        docs[1]._.stance("tea").scores, abs=1e-5
    )


@pytest.mark.parametrize(
    "restore",
    [
        lambda doc: Doc(Vocab()).from_bytes(doc.to_bytes()),
        lambda doc: Doc(Vocab()).from_json(doc.to_json(underscore=["stances"])),
        lambda doc: next(
            DocBin()
            .from_bytes(DocBin(store_user_data=True, docs=[doc]).to_bytes())
            .get_docs(Vocab())
        ),
    ],
    ids=["bytes", "json", "DocBin"],
)
def test_stored_stances_are_restored_without_model(nlp, restore):
    doc = nlp("we love tea")
    stance = doc._.stance("tea")
    doc.user_data["stance_detector"]["key"] = "of a process that has ended"
    restored = restore(doc)
    assert (restored._.stances, restored._.stance("tea")) == (doc._.stances, stance)
    with pytest.raises(ModelError, match="No stance_detector has processed"):
        restored._.stance("coal")


def test_stance_does_not_overwrite_gold_labels(stance_model):
    doc = spacy.load(stance_model).make_doc("we love tea")
    doc._.stances = {"tea": {"label": "against"}}
    assert doc._.stance("tea").label == "favor"
    assert doc._.stances == {"tea": {"label": "against"}}


def test_pipe_supports_multiprocessing_after_prediction(stance_model, tmp_path):
    (script := tmp_path / "script.py").write_text(MULTIPROCESS_PROGRAM)
    output = subprocess.check_output([sys.executable, script, stance_model], text=True, timeout=240)
    assert set(output.splitlines()) == {"[('favor', 'neutral'), ('against', 'neutral')]"}


def test_evidence_lists_same_label_sentences_by_descending_score(nlp):
    doc = nlp("lol. we hate tea today. we love tea today. we hate tea. we hate tea today.")
    for text in (doc, doc[2:]):
        stance = text._.stance("tea", evidence=True)
        scores = [sentence.score for sentence in stance.evidence]
        assert scores == sorted(scores, reverse=True) != []
        for sentence in stance.evidence:
            assert doc.text[sentence.start_char : sentence.end_char] == sentence.text
            assert nlp(sentence.text)._.stance("tea").label == stance.label
        assert stance.marked_text().count("<mark") == len(scores)
