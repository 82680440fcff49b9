"""The `humor_rater` pipe, through its public interface."""

import json
import pickle
from dataclasses import asdict, astuple
from multiprocessing import get_all_start_methods, get_context

import pytest
import spacy
import torch
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin
from thinc.api import Adam

from spacy_stance import register_extensions
from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.encoder.engines import int8
from spacy_stance.errors import InputError, ModelError
from spacy_stance.pipeline.humor.base import BLANK_RATING

TEXTS = ["we love tea", "we hate coal today.", "", "tea 😂 @sam https://t.co/x"]


def predict_values(nlp):
    return [value for doc in nlp.pipe(TEXTS) for value in astuple(doc._.humor)]


def test_update_fits_every_task(humor_nlp, humor_examples):
    scores = humor_nlp.evaluate(humor_examples(humor_nlp))
    assert scores["humor_f"] == 1
    assert max(scores["humor_rating_rmse"], scores["humor_offense_rmse"]) < 0.3
    assert humor_nlp("we love tea")._.humor.controversy > 0.8


def test_span_humor_ignores_rest_of_doc(humor_nlp):
    doc = humor_nlp("we love tea. we hate coal.")
    assert doc[:4]._.humor == humor_nlp("we love tea.")._.humor
    assert doc[4:]._.humor.offense > 3 > doc[:4]._.humor.offense


@given(st.lists(st.text(max_size=40), min_size=1, max_size=4))
def test_predict_texts_returns_batch_independent_scores_in_range(humor_nlp, texts):
    rater = humor_nlp.get_pipe("humor_rater")
    batched = rater.predict_texts(texts, language="en")
    [unbatched] = rater.predict_texts(texts[:1], language="en")
    assert astuple(batched[0]) == pytest.approx(astuple(unbatched), abs=1e-4)
    for humor in batched:
        assert humor.is_humor == (humor.probability > 0.5)
        assert 0 <= humor.probability <= 1 and 0 <= humor.controversy <= 1
        assert 0 <= humor.rating <= 5 and 0 <= humor.offense <= 5


def test_predict_texts_returns_blank_rating_only_without_letters_digits_or_emoji(humor_nlp):
    ratings = humor_nlp.get_pipe("humor_rater").predict_texts(["", " \n", "?!", "🖕", "a\ud83d"])
    assert [humor == BLANK_RATING for humor in ratings] == [True, True, True, False, False]


def test_offense_includes_end_of_long_text(humor_nlp):
    filler = "we love coal. " * 200  # ten full windows
    assert humor_nlp(filler + "we hate coal.")._.humor.offense > 3
    assert humor_nlp(filler + "we love coal.")._.humor.offense < 1


def test_training_and_prediction_apply_same_normalization(humor_nlp):
    network = humor_nlp.get_pipe("humor_rater").shim.network
    raw, normalized = "@sam tea https://t.co/x", "@USER tea HTTPURL"
    torch.testing.assert_close(
        network(network.prepare_batch([raw]))["predictions"],
        network.predict_uncalibrated_outputs([normalized])[0],
    )
    assert humor_nlp(raw)._.humor == humor_nlp(normalized)._.humor


def test_stored_rating_is_restored_without_model(humor_nlp):
    doc, vocab = humor_nlp("we hate tea"), spacy.blank("en").vocab
    serialized = DocBin(store_user_data=True, docs=[doc]).to_bytes()
    as_json = json.dumps(doc.to_json(underscore=["humor_scores"]))
    copies = [
        *DocBin().from_bytes(serialized).get_docs(vocab),
        Doc(vocab).from_bytes(doc.to_bytes()),
        Doc(vocab).from_json(json.loads(as_json)),
    ]
    assert [copy._.humor for copy in copies] == [doc._.humor] * 3


def test_disk_bytes_and_pickle_round_trips_preserve_predictions(humor_nlp, new_rater, tmp_path):
    humor_nlp.to_disk(tmp_path)
    copies = [spacy.load(tmp_path), new_rater().from_bytes(humor_nlp.to_bytes())]
    for copy in [*copies, pickle.loads(pickle.dumps(humor_nlp))]:
        assert predict_values(copy) == predict_values(humor_nlp)
        assert copy.get_pipe("humor_rater").model_id == humor_nlp.get_pipe("humor_rater").model_id


def test_int8_predictions_match_fp32(humor_nlp, tmp_path, monkeypatch):
    monkeypatch.setattr(int8, "get_export_directory", lambda _: tmp_path / "cached.onnx")
    humor_nlp.to_disk(tmp_path / "model")
    nlp = spacy.load(tmp_path / "model", config={"components.humor_rater.precision": "int8"})
    assert predict_values(nlp) == pytest.approx(predict_values(humor_nlp), abs=0.2)
    assert nlp.get_pipe("humor_rater").shim.network.engine.precision == "int8"


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*get_all_start_methods()}))
def test_pipe_returns_identical_predictions_with_multiprocessing(humor_nlp, method, monkeypatch):
    monkeypatch.setattr("spacy.language.mp", get_context(method))
    expected = predict_values(humor_nlp)
    docs = list(humor_nlp.pipe(TEXTS, n_process=2, batch_size=2))
    assert [value for doc in docs for value in astuple(doc._.humor)] == pytest.approx(
        expected, abs=1e-4
    )
    assert docs[0][1:]._.humor == humor_nlp("love tea")._.humor


def test_update_ignores_unlabelled_examples(new_rater, humor_examples):
    nlp = new_rater()
    before = predict_values(nlp)
    nlp.update(humor_examples(nlp, [HumorRow("we love tea", {})]), sgd=Adam())
    assert predict_values(nlp) == before


@pytest.mark.parametrize("labels", [{"offense": 7}, {"is_humor": "yes"}, {"funny": 1}, [1]])
def test_update_rejects_invalid_gold_labels(new_rater, humor_examples, labels):
    nlp = new_rater()
    with pytest.raises(InputError, match="Write them as"):
        nlp.update(humor_examples(nlp, [HumorRow("tea", labels)]))


@pytest.mark.parametrize(
    ("texts", "message"),
    [("tea", "`texts` must be a list"), ([None], "string"), (["a" * 1_000_001], "Split")],
)
def test_predict_texts_rejects_invalid_texts(humor_nlp, texts, message):
    with pytest.raises(InputError, match=message):
        humor_nlp.get_pipe("humor_rater").predict_texts(texts)


def test_doc_humor_requires_rater():
    register_extensions()
    nlp = spacy.blank("en")
    with pytest.raises(ModelError, match="add_pipe"):
        _ = nlp("tea")._.humor


def test_untrained_rater_raises_model_error():
    nlp = spacy.blank("en")
    nlp.add_pipe("humor_rater", config={"pretrained": None})
    with pytest.raises(ModelError, match="untrained"):
        nlp("tea")


def test_initialize_requires_labelled_examples():
    nlp = spacy.blank("en")
    nlp.add_pipe("humor_rater", config={"pretrained": None})
    with pytest.raises(InputError, match="No example has labels"):
        nlp.initialize()


def test_initialize_rejects_invalid_head_settings(new_rater):
    with pytest.raises(InputError, match="routing"):
        new_rater(head={"routing": 0})


def test_doc_humor_reads_manually_assigned_scores(humor_nlp):
    doc = humor_nlp("we love tea")
    humor = doc._.humor
    doc._.humor_scores = asdict(humor)
    assert doc._.humor == humor
