import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from spacy_stance.analysis import evaluate, predict, rate, sample
from spacy_stance.cli import app
from spacy_stance.errors import DataError, InputError
from spacy_stance.report import report
from tests.jobs.stub_pipeline import annotate_sample, read_csv, write_csv, write_posts

pytestmark = pytest.mark.usefixtures("keywords")

LABELLED = {
    "text": ["I love it", "I hate it", "I saw it", None],
    "target": ["coal", "coal", "tea", "tea"],
    "label": ["pro", "con", "pro", "con"],
}


def draw_sample(targets="coal", **options):
    write_posts("posts.csv", 90)
    predict("posts.csv", "results.csv", targets, model="fast")
    sample("results.csv", "labels.csv", 30, **options)
    annotate_sample("labels.csv")


def test_evaluate_scores_saved_predictions_and_names_their_model(keywords):
    draw_sample()
    predict("posts.csv", "other-target.csv", "tea", model="large")
    Path("stray.meta.json").write_text("[]")
    keywords.predicted_pairs.clear()
    scores = json.loads(CliRunner().invoke(app, ["evaluate", "labels.csv", "--json"]).stdout)
    assert (scores["model"], Path(scores["results"]).name) == ("fast", "results.csv")
    assert "Model: fast" in CliRunner().invoke(app, ["evaluate", "labels.csv"]).stdout
    assert keywords.predicted_pairs == []


def test_evaluate_uses_the_recorded_results_unless_results_is_passed(keywords):
    draw_sample()
    Path("away").mkdir()
    keywords.model_id = "another"
    predict("posts.csv", "away/large.csv", "coal", model="large")
    assert evaluate("labels.csv", results="away/large.csv").model == "large"
    predict("posts.csv", "base.csv", "coal", model="base")
    assert evaluate("labels.csv").model == "fast"
    assert evaluate(Path("labels.csv").rename("away/labels.csv")).model == "fast"
    Path("results.csv").unlink()
    scores = evaluate("away/labels.csv")
    assert (scores.model, "`results`" in scores.notes[-1]) == ("auto", True)


def test_evaluate_predicts_with_the_recorded_paraphrases_for_another_model(keywords):
    draw_sample({"coal": ["coal power"]})
    keywords.predicted_pairs.clear()
    calibration_error = evaluate("labels.csv", "large").calibration_error
    assert {target for _, target in keywords.predicted_pairs} == {"coal", "coal power"}
    assert calibration_error == pytest.approx(evaluate("labels.csv").calibration_error, abs=1e-5)


def test_evaluate_scores_the_predictions_in_labelled_results():
    predictions = {"stance": ["favor", "favor", None, None], "p_favor": 0.8, "p_against": 0.2}
    pd.DataFrame(LABELLED | predictions).to_csv("results.csv", index=False)
    scores = evaluate("results.csv")
    assert (scores.model, scores.overall.rows, scores.overall.accuracy) == (None, 2, 0.5)
    assert "1 labelled row(s) that have no answer" in scores.notes[-1]


def test_evaluate_weights_a_stratified_sample():
    verbs = ["love"] * 10 + ["hate"] * 10 + ["saw"] * 80
    write_csv("posts.csv", [["text"], *([f"I {verb} it {n:03}"] for n, verb in enumerate(verbs))])
    predict("posts.csv", "results.csv", "coal")
    sample("results.csv", "labels.csv", 30, stratify="stance")
    annotate_sample("labels.csv")
    scores = evaluate("labels.csv")
    assert scores.confusion["favor"] == {"favor": 10, "against": 0, "neutral": 10}
    assert scores.overall.accuracy == pytest.approx(0.2)
    f1 = scores.overall.f1["favor"]
    assert f1.low < f1.value == pytest.approx(2 * 10 / (90 + 10))
    assert f1.high < 0.5
    confidence = sum(float(row[f"p_{row['stance']}"]) for row in read_csv("results.csv")) / 100
    [only_bin] = scores.calibration
    assert (only_bin.rows, only_bin.confidence) == (30, pytest.approx(confidence))
    assert scores.calibration_error == pytest.approx(confidence - 0.2)
    assert "weighted" in scores.notes[-1]


@pytest.mark.parametrize("library", [pd, pl])
def test_evaluate_returns_a_dataframe_of_the_input_library(library):
    frame_type = library.DataFrame
    with pytest.warns(UserWarning, match="Left out 1 row"):
        scores = evaluate(frame_type(LABELLED), "fast")
    assert isinstance(scores, frame_type)
    table = pd.DataFrame({name: list(scores[name]) for name in scores.columns})
    assert set(table["model"]) == {"fast"}
    overall = table[table["target"].isna()].set_index("metric")
    assert overall.loc["accuracy", ["value", "rows"]].tolist() == pytest.approx([2 / 3, 3])
    coal = table[(table["target"] == "coal") & (table["metric"] == "f1")]
    assert dict(zip(coal["label"], coal["value"], strict=True)) == {"favor": 1, "against": 1}


def test_evaluate_rejects_rater_options_for_stance():
    with pytest.raises(InputError, match="task='offense'"):
        evaluate(pd.DataFrame(LABELLED), budget=5)


def test_evaluate_finds_results_with_both_a_target_column_and_listed_targets():
    write_csv("posts.csv", [["text", "topic"], *([f"I love it {n}", "tea"] for n in range(9))])
    predict("posts.csv", "results.csv", "coal", target_column="topic", model="fast")
    sample("results.csv", "labels.csv")
    annotate_sample("labels.csv")
    rows = pd.read_csv("labels.csv").sort_values("target", ascending=False)
    assert set(evaluate(rows)["model"]) == {"fast"}


def test_evaluate_rejects_ambiguous_results_for_a_sample_of_version_0_4():
    draw_sample()
    pd.read_csv("labels.csv").drop(columns="result_draw").to_csv("labels.csv", index=False)
    assert evaluate("labels.csv").model == "fast"
    predict("posts.csv", "replies.csv", "coal", model="fast", about="I hate mines")
    with pytest.raises(DataError, match=r"replies.csv \(fast\), results.csv \(fast\)"):
        evaluate("labels.csv")


def test_evaluate_matches_results_with_non_latin_texts_and_targets():
    write_csv("posts.csv", [["text"], ["Уголь нужен"], ["Уголь вреден"]])
    predict("posts.csv", "a.csv", "газ")
    predict("posts.csv", "b.csv", "уголь")
    sample("b.csv", "labels.csv")
    annotate_sample("labels.csv")
    assert Path(evaluate("labels.csv").results).name == "b.csv"
    assert evaluate("labels.csv", results=pd.read_csv("b.csv")[::-1]).overall.rows == 2
    pd.read_csv("labels.csv").to_csv("lossy.csv", encoding="cp1252", errors="replace")
    assert evaluate("lossy.csv", results="b.csv").overall.rows == 2


STRATUM_COLUMNS = ["result_stratum", "result_stratum_rows"]


@pytest.mark.parametrize("model", [None, "large"])
@pytest.mark.parametrize("deleted_columns", [STRATUM_COLUMNS, [*STRATUM_COLUMNS, "result_draw"]])
def test_evaluate_omits_intervals_if_stratum_columns_were_deleted(deleted_columns, model):
    draw_sample(stratify="stance")
    pd.read_csv("labels.csv").drop(columns=deleted_columns).to_csv("labels.csv", index=False)
    scores = evaluate("labels.csv", model)
    intervals = [scores.overall.macro_f1, *scores.by_target["coal"].f1.values()]
    assert {(interval.low, interval.high) for interval in intervals} == {(None, None)}
    assert "have no intervals" in scores.notes[-1]
    output = CliRunner().invoke(app, ["evaluate", "labels.csv"], catch_exceptions=False).stdout
    assert f"{scores.overall.macro_f1.value:.2f}" in output


@pytest.mark.parametrize("model", [None, "large"])
def test_evaluate_keeps_intervals_for_a_simple_sample_of_version_0_4(model):
    draw_sample()
    expected = evaluate("labels.csv", model).overall
    pd.read_csv("labels.csv").drop(columns="result_draw").to_csv("labels.csv", index=False)
    assert evaluate("labels.csv", model).overall == expected
    assert expected.macro_f1.low < expected.macro_f1.high


def test_report_omits_validation_intervals_if_stratum_columns_were_deleted():
    draw_sample(stratify="stance")
    labels = pd.read_csv("labels.csv").drop(columns=[*STRATUM_COLUMNS, "result_draw"])
    result = report("results.csv", "report.html", labels=labels, evidence=False)
    assert result.validation.overall.macro_f1.low is None
    assert "bootstrap interval" not in result.methods.paragraph


def test_evaluate_does_not_read_unrelated_p_columns_as_predictions():
    rows = [["I love it", "coal", "favor", 1, 2], ["I hate it", "coal", "against", 3, 4]]
    write_csv("in.csv", [["text", "target", "stance", "p_id", "p_value"], *rows])
    rate("in.csv", "rated.csv")
    scores = evaluate("rated.csv")
    assert (scores.model, scores.overall.accuracy) == ("auto", 1)
