import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import spacy
import srsly
import torch
from spacy.cli.debug_data import debug_data
from spacy.cli.evaluate import evaluate
from spacy.cli.init_config import fill_config
from spacy.cli.train import train as spacy_train
from spacy.language import Language
from spacy.util import load_config, registry

from spacy_stance.errors import InputError, ModelError
from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.training.corpus import write_rows
from spacy_stance.training.trainer import train_pipeline

SMALL_BATCHES = {"training.batcher.tokens": 30, "training.max_epochs": 12, "training.dropout": 0.1}


def read_weights(model):
    return (model / "stance_detector/weights.safetensors").read_bytes()


def test_train_resumes_a_killed_run_to_identical_weights(tiny_config, tmp_path, capsys):
    tiny_config(**SMALL_BATCHES).to_disk(config := tmp_path / "config.cfg", interpolate=False)
    killed, uninterrupted = tmp_path / "killed", tmp_path / "uninterrupted"
    command = [sys.executable, "-m", "spacy_stance.workflows.train", config]
    with subprocess.Popen(
        [*command, killed, "--checkpoint-seconds=0"], stdout=subprocess.PIPE
    ) as process:
        for _ in range(4):  # Two header lines and two evaluations, after a prototype refresh.
            process.stdout.readline()
        time.sleep(0.02)
        process.kill()
    assert not (killed / "model-best").exists()
    train_pipeline(load_config(config), killed)
    assert "Resuming from step" in capsys.readouterr().out
    train_pipeline(load_config(config), uninterrupted)
    assert read_weights(killed / "model-best") == read_weights(uninterrupted / "model-best")


def test_train_pipeline_never_overwrites_a_trained_model(tiny_config, tmp_path):
    before = read_weights(model := train_pipeline(tiny_config(), tmp_path / "run"))
    assert train_pipeline(tiny_config(), tmp_path / "run") == model
    with pytest.raises(ModelError, match="was not modified"):
        train_pipeline(tiny_config(**{"system.seed": 1}), tmp_path / "run")
    assert read_weights(model) == before


def test_train_pipeline_converges_and_logs_each_term_with_paper_config(
    tiny_config, tmp_path, capsys
):
    overrides = {"training.optimizer.learn_rate.initial_rate": 0.005, "training.max_epochs": 30}
    model = train_pipeline(tiny_config("vast-paper", **overrides), tmp_path / "run")
    assert spacy.load(model).meta["performance"]["stance_macro_f"] > 0.9
    log = capsys.readouterr().out
    assert {"class", "stance", "graph", "l2"} <= set(log.split())
    assert "stance_detector trains its graph on the 'dgl' backend." in log


@pytest.mark.parametrize(("last_score", "last_weight"), [(0.9, 0.5), (0.1, 0.0)])
def test_train_pipeline_selects_averaged_weights_only_with_best_dev_score(
    tiny_config, tmp_path, monkeypatch, last_score, last_weight
):
    scores, evaluated_weights = iter([0.8, 0.7, last_score]), []

    def create_stub_callback(nlp, *_):
        def evaluate():
            evaluated_weights.append(get_classifier_weight(nlp).clone())
            return next(scores), {}

        return evaluate

    def get_classifier_weight(nlp):
        return nlp.get_pipe("stance_detector").shim.network.head.classify.weight.detach()

    monkeypatch.setattr(
        "spacy_stance.training.trainer.create_evaluation_callback", create_stub_callback
    )
    averaging = {"training.max_steps": 10, "training.optimizer.use_averages": True}
    model = train_pipeline(tiny_config(**SMALL_BATCHES | averaging), tmp_path / "run")
    best, last, _ = evaluated_weights
    assert not torch.allclose(best, last)
    torch.testing.assert_close(
        get_classifier_weight(spacy.load(model)), best + last_weight * (last - best)
    )


def test_spacy_cli_fills_debugs_trains_and_evaluates_the_config(tiny_config, rows, tmp_path):
    config = tiny_config()
    repeated_rows = [replace(row, text=f"{row.text} {n}") for row in rows for n in range(9)]
    write_rows(repeated_rows, Path(config["paths"]["train"]))  # `debug data` requires 100 texts.
    config.to_disk(tmp_path / "base.cfg", interpolate=False)
    fill_config(filled_path := tmp_path / "filled.cfg", tmp_path / "base.cfg", silent=True)
    debug_data(filled_path)
    spacy_train(filled_path, tmp_path / "run")
    evaluate(str(tmp_path / "run/model-best"), config["paths"]["dev"], tmp_path / "scores.json")
    scores = srsly.read_json(tmp_path / "scores.json")
    assert set(scores["stance_f_per_label"]) == {"favor", "against", "neutral"}
    assert (
        scores["stance_macro_f"]
        == spacy.load(tmp_path / "run/model-best").meta["performance"]["stance_macro_f"]
    )


@Language.component("set_annotated_flag")
def set_annotated_flag(doc):
    doc.user_data["annotated"] = True
    return doc


def test_train_pipeline_runs_annotating_components_and_before_to_disk(
    tiny_config, tmp_path, monkeypatch
):
    def make_meta_callback():
        return lambda nlp: nlp.meta.update(callback_ran=True) or nlp

    registry.callbacks.register("update_meta", func=make_meta_callback)
    annotated, update = [], StanceDetector.update

    def record_update(self, examples, **settings):
        annotated.extend(example.predicted.user_data.get("annotated") for example in examples)
        return update(self, examples, **settings)

    monkeypatch.setattr(StanceDetector, "update", record_update)
    config = tiny_config()
    config["nlp"]["pipeline"].insert(0, "annotator")
    config["components"]["annotator"] = {"factory": "set_annotated_flag"}
    config["training"] |= {
        "annotating_components": ["annotator"],
        "before_to_disk": {"@callbacks": "update_meta"},
    }
    assert spacy.load(train_pipeline(config, tmp_path / "run")).meta["callback_ran"]
    assert set(annotated) == {True}


def test_train_pipeline_stops_early_only_after_an_evaluation(tiny_config, tmp_path, monkeypatch):
    scores = iter([0.8, 0.7])
    monkeypatch.setattr(
        "spacy_stance.training.trainer.create_evaluation_callback",
        lambda *_: lambda: (next(scores), {}),
    )
    model = train_pipeline(
        tiny_config(**SMALL_BATCHES | {"training.patience": 2}), tmp_path / "run"
    )
    assert spacy.load(model).meta["training"]["best_step"] == 5
    assert next(scores, None) is None


@pytest.mark.parametrize(("setting", "value"), [("max_epochs", 0), ("accumulate_gradient", 2)])
def test_train_pipeline_raises_for_an_unsupported_setting(tiny_config, tmp_path, setting, value):
    with pytest.raises(InputError, match=f"`training.{setting}` must be .*, got {value}"):
        train_pipeline(tiny_config(**{f"training.{setting}": value}), tmp_path / "run")


def test_train_pipeline_keeps_frozen_fraction_unchanged_and_saves_it(tiny_config, tmp_path):
    first = train_pipeline(tiny_config("stance-base", **SMALL_BATCHES), tmp_path / "first")
    overrides = SMALL_BATCHES | {"paths.start": str(first), "fine_tuning.frozen_fraction": 0.5}
    second = train_pipeline(tiny_config("stance-base", **overrides), tmp_path / "second")
    before, after = (
        spacy.load(model).get_pipe("stance_detector").shim.network.get_trained_state()
        for model in (first, second)
    )
    lower, upper = "encoder.layers.0.qkv.up", "encoder.layers.1.qkv.up"
    assert torch.equal(before[lower], after[lower])
    assert not torch.equal(before[upper], after[upper])
