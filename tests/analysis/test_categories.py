"""The abuse categories in result files, DataFrames, `evaluate` and `report`."""

import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from spacy_stance.analysis import evaluate, predict, rate
from spacy_stance.errors import DataError
from spacy_stance.jobs.columns import CATEGORY_COLUMNS, EVIDENCE_COLUMNS, HUMOR_COLUMNS
from spacy_stance.report import report
from spacy_stance.results.ratings import iter_post_ratings
from spacy_stance.tables import open_table
from tests.cli.runner import run_cli
from tests.jobs.stub_pipeline import SPANISH, interrupt_job, read_csv, write_csv, write_posts
from tests.report.conftest import no_charts  # noqa: F401

TEXTS = ["This is a threat", "This is an insult and a threat", "This is a post", "It is an insult"]


@pytest.fixture(autouse=True)
def rater(keywords):
    """The stub rater: 0.75 for a category that the text names, and 0.25 for any other."""
    keywords.has_categories = True
    write_csv("in.csv", [["text"], *zip([*TEXTS, SPANISH])])
    return keywords


@pytest.mark.parametrize("output", ["o.csv", "o.jsonl", "o.parquet", "o.xlsx"])
def test_rate_writes_categories_before_evidence(output):
    rate("in.csv", output, evidence=True)
    table = open_table(output)
    assert table.columns[1:-1] == [*HUMOR_COLUMNS, *CATEGORY_COLUMNS, *EVIDENCE_COLUMNS]
    first, *_, skipped = iter_post_ratings(table, 0)
    assert (first.categories, skipped) == ((0.25, 0.75, 0.25, 0.25), None)


def test_rate_adds_categories_to_dataframe():
    frame = rate(pd.DataFrame({"text": TEXTS}), progress=lambda *_: None)
    assert frame["humor_insult"].tolist() == [0.25, 0.75, 0.25, 0.75]


def test_rate_text_prints_categories():
    output = run_cli("rate --text 'This is a threat' --evidence").output
    assert all(part in output for part in ["profanity", "0.750", "most offensive sentence"])


def test_predict_resumes_job_with_categories():
    write_posts("in.csv", 40)
    interrupt_job("in.csv", "out.csv", "coal", humor=True)
    assert predict("in.csv", "out.csv", "coal", humor=True).resumed == 32
    assert [row["humor_hate"] for row in read_csv("out.csv")[:2]] == ["0.25", "0.75"]


def test_rate_does_not_resume_job_of_rater_without_categories(rater):
    write_posts("in.csv", 40)
    rater.has_categories = False
    interrupt_job("in.csv", "out.csv", job=rate)
    rater.has_categories, rater.model_id = True, "keywords-2"
    with pytest.raises(DataError, match="this has changed since: the model"):
        rate("in.csv", "out.csv")
    assert rate("in.csv", "out.csv", overwrite=True).resumed == 0
    assert all(row["humor_hate"] for row in read_csv("out.csv"))


def test_report_rejects_concatenated_results_with_and_without_categories():
    rate("in.csv", "rated.csv")
    frame = pd.read_csv("rated.csv")
    pd.concat([frame, frame.drop(columns=list(CATEGORY_COLUMNS))]).to_csv("both.csv", index=False)
    with pytest.raises(DataError, match="has a rating and no categories"):
        report("both.csv", "page.html")


@pytest.mark.usefixtures("no_charts")
def test_report_gives_weighted_share_of_each_category():
    write_csv("in.csv", [["text", "weight"], *zip(TEXTS, [1, 2, 3, 4], strict=True)])
    rate("in.csv", "rated.csv")
    [overall] = report("rated.csv", "page.html", weight="weight").ratings.groups
    expected = {"hate": 0, "threat": 0.3, "insult": 0.6, "profanity": 0}
    assert overall.category_shares == pytest.approx(expected)
    assert float(read_csv("page.humor.csv")[0]["insult_share"]) == pytest.approx(0.6)
    page = Path("page.html").read_text(encoding="utf-8")
    assert all(part in page for part in ["threat in 30.0%", "<th>insult</th>", "<td>60.0%</td>"])


@pytest.fixture
def gold_frame():
    """Columns with words, with proportions, with one class, and with values that are no labels."""
    return pd.DataFrame(
        {
            "text": [*TEXTS, SPANISH],
            "toxic": [1, 1, 0, 1, 1],
            "is_threat": ["yes", "no", "not threatening", None, "yes"],
            "insult": [0.4, 0.5, 0.6, 1.0, 0.0],
            "identity_hate": [0, 0, 0, 0, 1],
            "obscene": ["mild", "no", "no", "no", "no"],
        }
    )


@pytest.mark.parametrize("is_saved", [False, True])
def test_evaluate_scores_each_labelled_category(gold_frame, is_saved):
    gold_frame.to_csv("gold.csv", index=False)
    if is_saved:
        rate("gold.csv", "rated.csv")
    evaluation = evaluate("rated.csv" if is_saved else "gold.csv")
    hate, threat, insult = evaluation.categories.values()
    assert (hate.label_column, hate.rows, hate.auroc) == ("identity_hate", 4, None)
    assert (threat.rows, threat.yes_rows) == (3, 1)
    assert threat.auroc.value == pytest.approx(roc_auc_score([1, 0, 0], [1, 1, 0]))
    assert insult.auroc.value == pytest.approx(roc_auc_score([0, 1, 1, 1], [0, 1, 0, 1]))
    assert "The column 'obscene' was not scored" in evaluation.notes[-1]


def test_evaluate_outputs_categories_as_text_json_and_dataframe(gold_frame):
    gold_frame.to_csv("gold.csv", index=False)
    assert "is_threat" in run_cli("evaluate gold.csv").output
    scores = json.loads(run_cli("evaluate gold.csv --json").stdout)
    assert scores["categories"]["threat"]["auroc"]["value"] == 0.75
    with pytest.warns(UserWarning, match="Left out|not scored"):
        frame = evaluate(gold_frame)
    assert frame.set_index("metric").loc["threat_auroc", "value"] == 0.75


def test_evaluate_applies_cutoff_to_category_that_is_the_label_column():
    write_csv("gold.csv", [["text", "hate"], ["I hate them", 4], ["I saw them", 2]])
    assert evaluate("gold.csv", cutoff=3).categories["hate"].auroc.value == 1


def test_evaluate_reports_that_rater_has_no_categories(gold_frame, rater):
    gold_frame.to_csv("gold.csv", index=False)
    rater.has_categories = False
    evaluation = evaluate("gold.csv")
    assert evaluation.categories == {}
    assert "no abuse categories" in evaluation.notes[-1]
