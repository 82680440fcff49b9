"""The rater on a shared spacy-transformers `transformer`."""

import pytest
import spacy
from spacy.cli.train import train
from spacy.training.initialize import init_nlp
from thinc.api import Adam

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.errors import ModelError
from spacy_stance.pipeline.humor.base import BLANK_RATING
from spacy_stance.training.corpus import make_humor_docs, write_docs
from spacy_stance.workflows import humor, results


@pytest.fixture(scope="module")
def config(root, make_backbone, humor_rows, tmp_path_factory):
    from transformers import PreTrainedTokenizerFast

    directory, _ = make_backbone("bert", max_position_embeddings=256)
    special_tokens = {f"{name}_token": f"[{name.upper()}]" for name in ("unk", "pad", "cls", "sep")}
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=str(directory / "tokenizer.json"), **special_tokens
    )
    tokenizer.save_pretrained(directory)
    corpus_path = tmp_path_factory.mktemp("listener") / "data.spacy"
    write_docs(make_humor_docs(humor_rows), corpus_path)
    overrides = {
        "paths.train": str(corpus_path),
        "paths.dev": str(corpus_path),
        "components.transformer.model.name": str(directory),
        "components.humor_rater.precision": "fp32",
        "components.humor_rater.model.head_rate": 2.0,
    }
    return spacy.util.load_config(root / "configs/humor/listener.cfg", overrides)


@pytest.fixture(scope="module")
def training_result(config, humor_rows, humor_examples):
    """The pipeline, and its transformer's output before training."""
    nlp, optimizer = init_nlp(config), Adam(0.003)
    before = nlp("we love tea")._.trf_data.tensors[0]
    examples = humor_examples(nlp, [*humor_rows, HumorRow("rain", {}), HumorRow("", {})])
    for _ in range(60):
        nlp.update(examples, sgd=optimizer)
    return nlp, before


def test_listener_update_trains_head_and_transformer(training_result, humor_examples):
    nlp, before = training_result
    scores = nlp.evaluate(humor_examples(nlp))
    assert scores["humor_f"] == 1 and scores["humor_offense_rmse"] < 0.7
    assert abs(nlp("we love tea")._.trf_data.tensors[0] - before).max() > 0.1


def test_reload_preserves_listener_predictions(training_result, tmp_path):
    nlp, _ = training_result
    nlp.to_disk(tmp_path)
    doc, copy = nlp("we hate tea today."), spacy.load(tmp_path)("we hate tea today.")
    assert copy._.humor == doc._.humor == doc[:]._.humor
    assert copy[:2]._.humor == doc[:2]._.humor != doc._.humor


def test_listener_rates_span_from_vectors_of_its_doc(training_result):
    polite, rude = training_result[0].pipe(["we love tea", "we hate tea"])
    assert [doc[:]._.humor.offense > 2 for doc in (polite, rude, rude, polite)] == [0, 1, 1, 0]


def test_listener_evidence_uses_vectors_of_doc(training_result, monkeypatch):
    nlp, _ = training_result
    plain = nlp("we love tea. we hate tea.")
    expected = max((plain[:4], plain[4:]), key=lambda span: span._.humor.offense)
    monkeypatch.setattr(nlp.get_pipe("humor_rater"), "evidence", True)
    [sentence] = nlp(plain.text)._.humor.evidence
    assert (sentence.text, sentence.score) == (
        expected.text,
        pytest.approx(expected._.humor.offense),
    )


def test_spacy_train_runs_listener_config(config, tmp_path):
    config.to_disk(tmp_path / "listener.cfg", interpolate=False)
    train(tmp_path / "listener.cfg", tmp_path, overrides={"training.max_steps": 2})
    assert "humor_f" in spacy.load(tmp_path / "model-best").meta["performance"]


def test_resume_training_creates_configured_optimizer(config):
    """spaCy creates this optimizer without interpolating the config's variables."""
    assert init_nlp(config).resume_training().L2 == 0.01


def test_evaluate_workflow_scores_listener(training_result, humor_rows, tmp_path, monkeypatch):
    training_result[0].to_disk(tmp_path / "model")
    monkeypatch.setattr(humor, "read_hahackathon", lambda directory, split: humor_rows)
    humor.evaluate(str(tmp_path / "model"), tmp_path / "scores.json")
    assert float(results.read_table(tmp_path / "scores.json")["test"]["F1"]) == 100


def test_listener_rates_empty_and_long_texts(training_result):
    empty, long = training_result[0].pipe(["", "we hate tea. " * 100])
    assert empty._.humor == BLANK_RATING != long._.humor


def test_listener_raises_model_error_if_transformer_is_disabled(training_result):
    nlp, _ = training_result
    with pytest.raises(ModelError, match="keep it enabled"):
        nlp("we love tea", disable=["transformer"])


def test_listener_predict_texts_raises_model_error(training_result):
    nlp, _ = training_result
    with pytest.raises(ModelError, match=r"nlp\.pipe"):
        nlp.get_pipe("humor_rater").predict_texts(["we love tea"])


def test_listener_initialize_requires_transformer(config):
    rater_only_config = config.merge({"nlp": {"pipeline": ["humor_rater"]}})
    with pytest.raises(ModelError, match="no transformer to listen to"):
        init_nlp(rater_only_config)
