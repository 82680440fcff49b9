"""Unrelated pairs exit early, and the predictions for other pairs are unchanged."""

from itertools import product
from unittest.mock import patch

import pytest
import spacy
import torch
from thinc.api import Adam

from spacy_stance.encoder.engines import int8
from spacy_stance.encoder.fast.transformer import EncoderLayer
from spacy_stance.errors import InputError
from spacy_stance.records import StanceRow
from spacy_stance.text.queries import Query
from spacy_stance.training.early_exit import fit_early_exit
from spacy_stance.training.exit_features import collect_exit_features
from spacy_stance.training.trainer import run_training_loop

TOPICS = ["tea", "coal", "wind"]
ROWS = [
    StanceRow(
        f"we {verb} {topic}", target, label if target == topic else "neutral", relevance=relevance
    )
    for (verb, label), topic, target in product(
        [("love", "favor"), ("hate", "against"), ("today", "neutral")], TOPICS, TOPICS
    )
    for relevance in [float(target == topic)]
]
PAIRS = [(row.text, row.target) for row in ROWS]


@pytest.fixture(scope="module")
def model_directory(new_pipeline, tmp_path_factory):
    nlp, examples = new_pipeline(ROWS)
    optimizer = Adam(0.01)
    for _ in range(200):
        nlp.update(examples, sgd=optimizer)
    queries = [Query(text, TOPICS) for text in {row.text: None for row in ROWS}]
    network = nlp.get_pipe("stance_detector").shim.network
    fit_early_exit(network, collect_exit_features(network, queries, [1]), depth=1, threshold=0.1)
    nlp.to_disk(model_directory := tmp_path_factory.mktemp("early_exit"))
    return model_directory


def load_detector(model_directory, **settings):
    config = {f"components.stance_detector.{name}": value for name, value in settings.items()}
    return spacy.load(model_directory, config=config).get_pipe("stance_detector")


def build_score_matrix(stances):
    return torch.tensor([[*stance.scores.values(), stance.relevance] for stance in stances])


def test_early_exit_changes_predictions_only_for_unrelated_pairs(model_directory):
    with_exit = load_detector(model_directory).predict_pairs(PAIRS)
    without_exit = load_detector(model_directory, early_exit=False).predict_pairs(PAIRS)
    assert [stance.label for stance in with_exit] == [row.label for row in ROWS]
    related = torch.tensor([row.relevance == 1 for row in ROWS])
    torch.testing.assert_close(
        build_score_matrix(with_exit)[related],
        build_score_matrix(without_exit)[related],
        atol=1e-5,
        rtol=0,
    )
    assert (build_score_matrix(with_exit)[~related, -1] < 0.1).all()
    assert build_score_matrix(with_exit)[:, :3].sum(1).tolist() == pytest.approx([1] * len(ROWS))


def test_early_exit_skips_upper_layers_for_unrelated_texts(model_directory):
    detector = load_detector(model_directory)
    with patch.object(
        EncoderLayer, "forward", autospec=True, side_effect=EncoderLayer.forward
    ) as layer:
        stances = detector.predict_pairs([("we love tea", "coal"), ("we hate wind", "tea")])
    assert layer.call_count == 1
    assert [stance.label for stance in stances] == ["neutral"] * 2


def test_early_exit_predictions_are_independent_of_batch(model_directory):
    detector = load_detector(model_directory)
    unbatched = [stance for pair in PAIRS for stance in detector.predict_pairs([pair])]
    batched = detector.predict_pairs(PAIRS)
    torch.testing.assert_close(
        build_score_matrix(unbatched), build_score_matrix(batched), atol=1e-4, rtol=0
    )


def test_early_exit_in_int8_exports_two_graphs_and_matches_fp32(
    model_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(int8, "get_export_directory", lambda _: tmp_path / "model.onnx")
    monkeypatch.setattr("spacy_stance.models.engine_selection.MIN_AGREEMENT", 0)
    many_pairs = PAIRS + [("we love tea", f"{topic} {n}") for topic in TOPICS for n in range(60)]
    for pairs in (PAIRS, PAIRS[:1], PAIRS[1:2], many_pairs):
        quantized = load_detector(model_directory, precision="int8").predict_pairs(pairs)[
            : len(PAIRS)
        ]
        expected = load_detector(model_directory).predict_pairs(pairs)[: len(PAIRS)]
        torch.testing.assert_close(
            build_score_matrix(quantized), build_score_matrix(expected), atol=0.05, rtol=0
        )
    assert len(list(tmp_path.glob("model.onnx/*.onnx"))) == 2


def test_mark_weights_changed_removes_early_exit_classifier(model_directory):
    detector = load_detector(model_directory)
    detector.shim.network.mark_weights_changed()
    assert (
        load_detector(model_directory).from_bytes(detector.to_bytes()).shim.network.screen is None
    )


def test_add_early_exit_requires_relevance_head(stance_model):
    with pytest.raises(InputError, match="a relevance head"):
        load_detector(stance_model).shim.network.add_early_exit(1, 0.1)


def test_training_resumes_for_model_with_early_exit(model_directory, new_pipeline, tmp_path):
    _, examples = new_pipeline(ROWS)
    for steps in (1, 2):
        nlp = spacy.load(model_directory)
        nlp.config["training"].update(max_epochs=2, max_steps=steps)
        run_training_loop(nlp, examples, examples, tmp_path / "checkpoint.safetensors")
    assert nlp.meta["training"]["best_step"] in (1, 2)
    assert nlp.get_pipe("stance_detector").shim.network.screen is None
