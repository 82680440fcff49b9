import json
import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from spacy_stance.analysis import evaluate, rate
from spacy_stance.cli import app
from spacy_stance.records import Humor
from spacy_stance.tables import LabelledForm
from tests.jobs.stub_pipeline import SPANISH, write_csv


@pytest.fixture
def queue(keywords):
    """Offense is last digit / 2, and humor is last digit / 10. 9, 8, 6 and 2 are positive."""

    def predict_humor(text, evidence):
        return Humor(False, int(text[-1]) / 10, 0, 0, int(text[-1]) / 2)

    keywords.predict_humor = predict_humor
    labels = ["no", "FALSE", "Yes.", "0", "not_offensive", "0,5", "OFF", "NOT", "3.5", "1"]
    rows = [[f"This is the post {n}", label] for n, label in enumerate(labels)]
    rows += [[SPANISH, "yes"], [" ", "yes"], ["[deleted]", "no"], ["No label 0", "NA"]]
    write_csv("queue.csv", [["text", "Offensive"], *rows])


def run_evaluate(options):
    return CliRunner().invoke(app, shlex.split(f"evaluate {options}"), catch_exceptions=False)


@pytest.mark.usefixtures("queue")
def test_evaluate_scores_offense_and_counts_excluded_rows():
    scores = json.loads(run_evaluate("queue.csv --precision 75% --budget 20% --json").stdout)
    assert (scores["task"], scores["rows"], scores["yes_rows"]) == ("offense", 10, 4)
    assert scores["left_out"] == {
        "without_text": 2,
        "without_label": 1,
        "other_language": 1,
        "tuned_on": 0,
    }
    assert scores["auroc"]["value"] == pytest.approx(19 / 24)
    chosen = {
        goal: threshold and threshold["threshold"] for goal, threshold in scores["chosen"].items()
    }
    assert chosen == {"precision": 3, "sure_precision": None, "budget": 4}
    output = run_evaluate("queue.csv --precision 0.75 --budget 3 --cutoff 0.5").stdout
    assert "5 are labelled yes" in output
    assert "not attainable" in output
    assert "3 (30.0%)" in output


@pytest.mark.usefixtures("queue")
def test_evaluate_precision_100_percent_selects_lowest_threshold_without_false_positives():
    scores = json.loads(run_evaluate("queue.csv --precision 100% --json").stdout)
    chosen = scores["chosen"]["precision"]
    assert (chosen["threshold"], chosen["flagged"], chosen["precision"]["value"]) == (4, 2, 1)


@pytest.mark.usefixtures("queue")
def test_evaluate_scores_humor_in_a_dataframe():
    frame = pd.DataFrame({"text": ["It is 9", "It is 7", "It is 1"], "kind": ["pun", False, 0]})
    form = LabelledForm(label_column="kind", label_map={"pun": "yes"})
    scores = evaluate(frame, task="humor", form=form, budget=2).set_index("metric")
    assert scores.loc["auroc", "value"] == 1
    chosen = scores[scores["chosen_for"] == "budget"]
    assert chosen["value"].to_dict() == {"flagged": 2 / 3, "precision": 0.5, "recall": 1}
    assert set(chosen["threshold"]) == {0.7}


@pytest.mark.usefixtures("queue")
@pytest.mark.parametrize(
    ("columns", "label", "options", "hint"),
    [
        (["offense"], "7", "", "--label-map"),
        (["offense"], "no", "", "scores need both"),
        (["label"], "yes", "", "--task offense"),
        (["offense_rating", "is_humor"], "1", "", "--task offense"),
        (["is_humor", "humor_probability"], "1", "--task humor", "--label-column"),
        (["offense"], "yes", "--precision 90", "such as 0.9"),
        (["offense"], "yes", "--budget 2.5", "number of rows"),
        (["offense"], "yes", "--budget few", "Give a number"),
        (["offense"], "yes", "--cutoff 0", "above 0"),
    ],
)
def test_evaluate_error_includes_a_hint(columns, label, options, hint):
    rows = [["It is 1", *["0"] * len(columns)], ["It is 2", *[label] * len(columns)]]
    write_csv("bad.csv", [["text", *columns], *rows])
    result = run_evaluate(f"bad.csv {options}")
    assert (result.exit_code, hint in result.output) == (1, True)


@pytest.mark.usefixtures("queue")
def test_evaluate_scores_saved_ratings_without_predicting(keywords):
    expected = evaluate("queue.csv", "fast", precision=0.7)
    rate("queue.csv", "rated.csv", model="fast")
    keywords.rated_texts.clear()
    assert evaluate("rated.csv", precision=0.7) == replace(expected, results="rated.csv")
    assert "Model: fast, from its predictions in rated.csv" in run_evaluate("rated.csv").stdout
    assert evaluate(Path("rated.csv").rename("renamed.csv")).model is None
    assert keywords.rated_texts == []
    assert evaluate("renamed.csv", "base").results is None


@pytest.mark.usefixtures("queue")
def test_evaluate_warns_that_rater_scores_are_unweighted():
    pd.read_csv("queue.csv").assign(result_stratum="s1").to_csv("sample.csv", index=False)
    assert "not weighted" in " ".join(evaluate("sample.csv").notes)


@pytest.mark.usefixtures("queue")
@pytest.mark.parametrize(
    "columns",
    [{"result_stratum": "s1"}, {"result_draw": '{"index": 0, "seed": 0, "stratify": ["stance"]}'}],
)
def test_evaluate_omits_rater_intervals_for_a_stratified_sample(columns):
    pd.read_csv("queue.csv").assign(**columns).to_csv("sample.csv", index=False)
    scores = evaluate("sample.csv", precision=0.1)
    intervals = [scores.auroc, scores.thresholds[0].recall, scores.chosen["precision"].precision]
    assert {(interval.low, interval.high) for interval in intervals} == {(None, None)}
    assert scores.chosen["sure_precision"] is None
    assert "no valid intervals" in run_evaluate("sample.csv --precision 0.1").output
