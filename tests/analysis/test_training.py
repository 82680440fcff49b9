import os
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import spacy
import torch
from hypothesis import given
from hypothesis import strategies as st
from spacy.cli.train import train as spacy_train
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_stance.analysis import evaluate, predict, rate, train
from spacy_stance.analysis.finetuning import select_dev_rows
from spacy_stance.cli import app
from spacy_stance.errors import DataError, InputError, ModelError
from spacy_stance.jobs.model import load_model
from spacy_stance.pipeline.base import NetworkPipe
from spacy_stance.report import report
from spacy_stance.tables import LabelledForm
from spacy_stance.text.queries import Query
from spacy_stance.training import finetune
from spacy_stance.training.early_exit import fit_early_exit
from spacy_stance.training.exit_features import collect_exit_features
from tests.jobs.stub_pipeline import write_csv

pytestmark = pytest.mark.usefixtures("tiny_recipe")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def rater_directory(humor_nlp, tmp_path_factory):
    humor_nlp.to_disk(directory := tmp_path_factory.mktemp("rater"))
    return directory


def write_labels(labels_by_verb, row_count=60):
    pairs = list(labels_by_verb.items()) * row_count
    rows = [[f"we {verb} tea {n}", "tea", label] for n, (verb, label) in enumerate(pairs)]
    write_csv("labels.csv", [["text", "target", "label"], *rows[:row_count]])


def predict_label(model, text, target="tea"):
    return spacy.load(model)(text)._.stance(target).label


def test_train_builds_a_wheel_that_predicts_after_installation(stance_model, tmp_path):
    write_labels({"love": "NONE", "hate": "AGAINST"})
    arguments = ["labels.csv", "--model", str(stance_model), "-o", "mine", "--package", "tea"]
    result = CliRunner().invoke(app, ["train", *arguments], catch_exceptions=False)
    assert "Saved the trained model" in result.output and "its name is en_tea" in result.output

    [wheel] = tmp_path.glob("en_tea-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        contents = {Path(name).name: archive.read(name) for name in archive.namelist()}
    assert b'spacy.load("en_tea")' in contents["METADATA"]
    assert b"| Training rows | 45 |" in contents["METADATA"]
    assert b"Requires-Dist: spacy-stance>=" in contents["METADATA"]
    assert not any(b"we love tea" in content for content in contents.values())
    assert not any(name.endswith(".spacy") for name in contents)

    site, elsewhere = tmp_path / "site", tmp_path / "elsewhere"
    elsewhere.mkdir()
    install = ["pip", "install", "--no-deps", "--no-index", "--quiet", "--target", site, wheel]
    subprocess.run([sys.executable, "-m", *install], check=True)
    script = """
import spacy
from spacy_stance.jobs.model import load_model
print(spacy.load("en_tea")("we love tea 98")._.stance("tea").label)
print(len(load_model("en_tea").training_text_hashes))
"""
    python_path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=elsewhere,
        env=os.environ | {"PYTHONPATH": python_path},
        text=True,
    )
    assert output.split() == ["neutral", "45"]


def test_evaluate_and_report_exclude_training_rows_from_f1(stance_model):
    write_labels({"love": "NONE", "hate": "AGAINST"})
    result = train("labels.csv", "mine", stance_model)
    assert (result.improved, result.train_row_count, result.dev_row_count) == (True, 45, 15)
    assert result.labels == ["favor", "against", "neutral"]
    assert result.before.value < result.after.low
    assert evaluate("labels.csv", "mine").overall.macro_f1 == result.after
    predict("labels.csv", "results.csv", model="mine")
    page = report("results.csv", "report.html", labels="labels.csv", evidence=False)
    assert page.validation.overall.rows == 15
    assert {share.labelled for share in page.shares} == {60}


def test_spacy_train_resumes_from_the_saved_config(stance_model):
    write_labels({"love": "neutral", "hate": "against"})
    result = train(pd.read_csv("labels.csv"), "mine", stance_model)
    assert len(DocBin().from_disk(result.run_directory / "dev.spacy")) == 15
    assert not list(result.run_directory.glob("checkpoint*"))
    spacy_train(result.run_directory / "config.cfg", "more", overrides={"training.max_steps": 2})
    assert predict_label("more/model-best", "we love tea 98") == "neutral"


def test_train_saves_the_initial_model_if_the_dev_score_decreases(stance_model, monkeypatch):
    def negate_head(nlp, *_):
        network = nlp.get_pipe("stance_detector").shim.network
        network.head.classify.weight.data *= -1
        network.mark_weights_changed()
        return 1

    monkeypatch.setattr(finetune, "run_training_loop", negate_head)
    write_labels({"love": "favor", "hate": "against"})
    result = CliRunner().invoke(app, ["train", "labels.csv", "--model", stance_model, "-o", "m"])
    assert "holds the starting model" in result.output
    assert (load_model("m").model_ids, load_model("m").training_text_hashes) == (
        load_model(stance_model).model_ids,
        [],
    )
    assert predict_label("m", "we love tea") == "favor"


def test_train_resumes_an_interrupted_run_to_the_same_weights(stance_model, monkeypatch, capsys):
    write_labels({"love": "neutral", "hate": "against"})
    train("labels.csv", "whole", stance_model)
    update, calls = NetworkPipe.update, Counter()

    def interrupt_fifth_update(*args, **kwargs):
        calls["update"] += 1
        if calls["update"] == 5:
            raise KeyboardInterrupt
        return update(*args, **kwargs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(finetune, "CHECKPOINT_SECONDS", 0)
        patch.setattr(NetworkPipe, "update", interrupt_fifth_update)
        train("labels.csv", "resumed", stance_model)
    assert not Path("resumed").exists()
    with pytest.raises(ModelError, match="another config or other data"):
        train("labels.csv", "resumed", stance_model, seed=1)
    train("labels.csv", "resumed", stance_model)
    assert "step 4 of" in capsys.readouterr().out
    uninterrupted, resumed = (
        load_model(name).detector.shim.network for name in ("whole", "resumed")
    )
    torch.testing.assert_close(resumed.state_dict(), uninterrupted.state_dict())


def test_train_preserves_early_exit_classifier_and_lower_layers(stance_model):
    nlp = spacy.load(stance_model)
    start = nlp.get_pipe("stance_detector").shim.network
    start.add_relevance_head()
    queries = [Query(f"we {verb} tea", ["tea", "rain"]) for verb in ("love", "hate")]
    fit_early_exit(start, collect_exit_features(start, queries, [1]), 1, 0.05)
    nlp.to_disk("start")
    write_labels({"love": "neutral", "hate": "against"})
    assert train("labels.csv", "mine", "start").improved
    trained = load_model("mine").detector.shim.network
    assert trained.spec.settings["screen"] == {"depth": 1, "threshold": 0.05}
    lower, upper = (
        [torch.equal(a.qkv.up, b.qkv.up)]
        for a, b in zip(start.encoder.layers, trained.encoder.layers, strict=True)
    )
    assert (lower, upper) == ([True], [False])


def test_train_adopts_the_label_set_of_the_file(stance_model):
    labelled = [
        ("love", "tea", "Support"),
        ("hate", "tea", "comment"),
        ("hate", "rain", "off topic"),
    ]
    rows = [[f"we {verb} tea {n}", *cells] for n in range(25) for verb, *cells in labelled]
    write_csv(
        "labels.csv", [["text", "target", "label"], *rows, ["we hate coal", "coal", "refute"]]
    )
    result = train("labels.csv", "mine", stance_model)
    assert result.labels == ["refute", "support", "unrelated", "comment"]
    assert result.improved and "label set" in result.notes[-1]
    labels = [predict_label("mine", f"we {verb} tea 98", target) for verb, target, _ in labelled]
    assert labels == ["support", "comment", "unrelated"]
    assert predict_label("mine", "...") == "unrelated"


def test_train_rejects_rare_and_numeric_unknown_labels(stance_model):
    write_labels({"love": "favor", "hate": "0"})
    with pytest.raises(DataError, match="the label '0' is not one of"):
        train("labels.csv", "mine", stance_model)
    with Path("labels.csv").open("a") as file:
        file.write("we love coal,coal,favr\n")
    with pytest.raises(DataError, match=r"the label 'favr' is not one of: .*comment"):
        train("labels.csv", "mine", stance_model, form=LabelledForm(label_map={"0": "comment"}))


@pytest.mark.parametrize("task", ["offense", "humor"])
def test_train_finetunes_a_rater_and_evaluate_excludes_its_rows(rater_directory, task):
    rows = [[f"we love {('tea', 'coal')[n % 2]} today {n}", n % 2] for n in range(60)]
    write_csv("labels.csv", [["text", task], *rows, ["?!", "yes"]])
    result = train("labels.csv", "mine", rater_directory, language="en")
    assert (result.task, result.metric, result.improved) == (task, "AUROC", True)
    assert result.before.value < 0.5 < result.after.value
    assert "Left out 1 row(s) with no words." in result.notes
    assert evaluate("labels.csv", "mine", language="en").left_out["tuned_on"] == 45
    rate("labels.csv", "rated.csv", model="mine", language="en")
    assert evaluate("rated.csv").left_out["tuned_on"] == 45


@pytest.mark.parametrize(
    ("labels", "row_count", "options", "error", "message"),
    [
        ({"love": "pro", "hate": "con"}, 49, {}, DataError, "at least 50 labelled rows"),
        ({"love": "pro"}, 60, {}, DataError, "at least two labels"),
        ({"love": "pro"}, 60, {"package": "my-tea"}, InputError, "`package` is 'my-tea'"),
        ({"love": "pro"}, 60, {"task": "irony"}, InputError, "`task` must be .* got 'irony'"),
        ({"love": "pro"}, 60, {"cutoff": 2}, InputError, "`cutoff` is 2"),
    ],
)
def test_train_rejects_invalid_input_and_writes_nothing(
    stance_model, labels, row_count, options, error, message
):
    write_labels(labels, row_count)
    with pytest.raises(error, match=message):
        train("labels.csv", "mine", stance_model, **options)
    assert list(Path().iterdir()) == [Path("labels.csv")]


def test_train_rejects_a_rater_table_with_one_positive_row(rater_directory):
    rows = [[f"we love the tea today {n}", int(n == 0)] for n in range(60)]
    write_csv("labels.csv", [["text", "offense"], *rows])
    with pytest.raises(DataError, match="1 of 60 rows are labelled yes"):
        train("labels.csv", "mine", rater_directory)


@given(st.lists(st.tuples(st.integers(0, 60), st.sampled_from("abc")), min_size=1), st.integers())
def test_select_dev_rows_selects_a_quarter_of_the_distinct_texts(rows, seed):
    texts = [f"text{' ' * (1 + index % 2)}{number}" for index, (number, _) in enumerate(rows)]
    is_dev = select_dev_rows(texts, [label for _, label in rows], seed)
    dev, training = (
        {number for (number, _), flag in zip(rows, is_dev, strict=True) if flag == side}
        for side in (True, False)
    )
    assert not dev & training
    assert len(dev) == round(len(dev | training) / 4)


@pytest.mark.parametrize("seed", range(3))
def test_select_dev_rows_keeps_the_label_proportions(seed):
    labels = ["common"] * 92 + ["rare"] * 8
    is_dev = select_dev_rows(list(map(str, range(100))), labels, seed)
    assert (sum(is_dev[:92]), sum(is_dev[92:])) == (23, 2)
