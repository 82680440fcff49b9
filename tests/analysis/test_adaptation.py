from pathlib import Path

import pytest
import spacy
from thinc.api import Adam
from typer.testing import CliRunner

from spacy_stance.analysis import adapt, evaluate, predict, sample
from spacy_stance.cli import app
from spacy_stance.errors import DataError
from spacy_stance.jobs.model import load_model
from spacy_stance.pipeline import multilingual
from spacy_stance.report import report
from spacy_stance.training import correction, finetune
from tests.jobs.stub_pipeline import SPANISH, read_csv, write_csv

SWAPPED = {"love": "con", "hate": "pro"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_labels(love, hate, count=80):
    verbs = [("love", love), ("hate", hate)]
    rows = [[f"we {verbs[n % 2][0]} tea {n}", "tea", verbs[n % 2][1]] for n in range(count)]
    write_csv("labels.csv", [["text", "target", "label"], *rows])


def predict_stance(model, text, target="tea"):
    return spacy.load(model)(text)._.stance(target)


def test_adapt_sample_also_corrects_the_shares_of_the_adapted_model(stance_model):
    write_labels("", "", count=120)
    write_csv("posts.csv", [["text"], *([row["text"]] for row in read_csv("labels.csv"))])
    targets = {"tea": ["the tea"]}
    predict("posts.csv", "results.csv", targets, model=stance_model)
    sample("results.csv", "sample.csv", 60)
    rows = [row | {"label": SWAPPED[row["text"].split()[1]]} for row in read_csv("sample.csv")]
    write_csv("sample.csv", [rows[0].keys(), *(row.values() for row in rows)])
    result = adapt("sample.csv", "mine")
    assert (result.improved, result.tuned_rows, result.after.overall.rows) == (True, 60, 60)
    assert result.before.model == str(stance_model)
    assert result.before.confusion == evaluate("sample.csv").confusion
    assert result.before.overall.accuracy < 0.2 < 0.8 < result.after.overall.accuracy
    reloaded = evaluate("sample.csv", "mine")
    assert reloaded.calibration_error == pytest.approx(result.after.calibration_error, abs=1e-4)
    predict("posts.csv", "better.csv", targets, model="mine")
    page = report("better.csv", "report.html", labels="sample.csv", evidence=False)
    assert {share.labelled for share in page.shares} == {60}
    assert page.validation.confusion == result.after.confusion
    assert "cross-fitting" in page.methods.paragraph
    assert not load_model(stance_model).is_adapted


def test_adapt_corrects_long_texts_and_leaves_other_targets_unchanged(stance_model):
    write_labels(**SWAPPED)
    adapt("labels.csv", "mine", stance_model)
    text = "we love tea 98. " * 40
    assert predict_stance(stance_model, text).label == "favor"
    assert predict_stance("mine", text).label == "against"
    expected = predict_stance(stance_model, text, "coal").scores
    assert predict_stance("mine", text, "coal").scores == pytest.approx(expected)
    assert predict_stance("mine", "...").label == "neutral"


def test_adapt_extends_an_existing_correction(stance_model):
    write_labels(**SWAPPED)
    adapt("labels.csv", "mine", stance_model)
    rows = [[f"we love coal {n}", "coal", "none"] for n in range(60)]
    write_csv("more.csv", [["text", "target", "label"], *rows, ["?!", "coal", "none"]])
    assert adapt("more.csv", "both", "mine").tuned_rows == 60
    assert predict_stance("both", "we love coal 99", "coal").label == "neutral"
    assert predict_stance("both", "we love tea 98. " * 40).label == "against"
    detectors = [load_model(path).detector for path in (stance_model, "mine", "both")]
    assert len({detector.model_id for detector in detectors}) == 3
    assert len({detector.shim.spec.id for detector in detectors}) == 1, "so int8 is exported once"


def test_update_discards_the_correction(stance_model, new_pipeline):
    write_labels(**SWAPPED)
    adapt("labels.csv", "mine", stance_model)
    nlp = spacy.load("mine")
    nlp.update(new_pipeline()[1], sgd=Adam(1e-6))
    nlp.to_disk("trained")
    assert predict_stance("trained", "we love tea 98").label == "favor"


def test_adapt_corrects_the_model_of_each_language(stance_model):
    nlp = spacy.load(stance_model)
    detector = nlp.get_pipe("stance_detector")
    detector.multilingual_shim = multilingual.create_multilingual_shim(
        detector.shim, detector.to_files().__getitem__
    )
    nlp.to_disk("two")
    rows = [[f"we love tea {n}", "tea", "con"] for n in range(40)]
    rows += [[f"{SPANISH} {n}", "tea", "none"] for n in range(40)]
    write_csv("labels.csv", [["text", "target", "label"], *rows])
    assert adapt("labels.csv", "mine", "two").tuned_rows == 80
    assert predict_stance("mine", "we love tea 98").label == "against"
    before, after = (predict_stance(model, SPANISH).scores["neutral"] for model in ("two", "mine"))
    assert before < 0.01 < 0.1 < after


def test_adapt_discards_a_correction_that_does_not_improve_the_likelihood(
    stance_model, monkeypatch
):
    monkeypatch.setattr(correction, "is_likelihood_improved", lambda *_: False)
    write_labels(**SWAPPED)
    result = adapt("labels.csv", "mine", stance_model)
    assert (result.improved, result.after.overall) == (False, result.before.overall)
    assert load_model("mine").model_ids == load_model(stance_model).model_ids


@pytest.mark.usefixtures("tiny_recipe")
def test_adapt_with_tune_excludes_training_rows_from_later_scores(stance_model):
    write_labels(love="none", hate="con")
    result = adapt("labels.csv", "tuned", stance_model, tune=True)
    assert (result.improved, result.tuned_rows, result.after.overall.rows) == (True, 60, 20)
    assert predict_stance("tuned", "we love tea 98").label == "neutral"
    assert evaluate("labels.csv", "tuned").overall == result.after.overall
    predict("labels.csv", "results.csv", model="tuned")
    page = report("results.csv", "report.html", labels="labels.csv", evidence=False)
    assert page.validation.overall.rows == 20
    assert {share.labelled for share in page.shares} == {80}


@pytest.mark.filterwarnings(r"ignore:\[W095\]")
def test_adapt_excludes_training_texts_of_a_format_1_pipeline(root):
    nlp = spacy.load(root / "tests/released/format-1/pipeline")
    nlp.meta["tuned_on"] = ["71ceacb66a36"]  # we love tea 0
    nlp.to_disk("old")
    write_labels(**SWAPPED)
    assert adapt("labels.csv", "new", "old").after.overall.rows == 79
    assert evaluate("labels.csv", "new").overall.rows == 79


def test_adapt_with_tune_saves_the_initial_model_if_the_dev_score_decreases(
    stance_model, monkeypatch
):
    def negate_head(nlp, detector, *_):
        network = detector.shim.network
        network.head.classify.weight.data *= -1
        network.mark_weights_changed()

    monkeypatch.setattr(finetune, "finetune_detector", negate_head)
    write_labels(love="pro", hate="con")
    options = ["--model", str(stance_model), "--tune"]
    result = CliRunner().invoke(app, ["adapt", "labels.csv", "-o", "m", *options])
    assert "did not help" in result.output
    assert (load_model("m").model_ids, load_model("m").training_text_hashes) == (
        load_model(stance_model).model_ids,
        [],
    )


def test_adapt_rejects_an_existing_output_directory(stance_model):
    write_labels(**SWAPPED)
    Path("m").mkdir()
    with pytest.raises(DataError, match="never replaced"):
        adapt("labels.csv", "m", stance_model)


def test_adapt_with_tune_prepends_the_context_to_training_texts(stance_model, monkeypatch):
    training_rows = []
    monkeypatch.setattr(
        finetune,
        "finetune_detector",
        lambda nlp, pipe, rows, dev_rows, *_: training_rows.extend(rows + dev_rows),
    )
    write_labels(love="pro", hate="con")
    options = ["--model", str(stance_model), "--about-column", "target", "--tune"]
    CliRunner().invoke(app, ["adapt", "labels.csv", "-o", "m", *options])
    assert [row.text[:13] for row in training_rows] == ["About tea: we"] * 80


def test_adapt_rejects_too_few_rows(stance_model):
    write_labels(love="pro", hate="con", count=49)
    with pytest.raises(DataError, match="at least 50 labelled rows"):
        adapt("labels.csv", "tuned", stance_model)
    assert not Path("tuned").exists()
