"""Replies, which are classified together with their context."""

import json
from pathlib import Path

import pytest

from spacy_stance.analysis import evaluate, predict, sample
from spacy_stance.errors import DataError, InputError
from spacy_stance.report import report
from spacy_stance.tables import LabelledForm
from tests.jobs.stub_pipeline import (
    annotate_sample,
    interrupt_job,
    read_csv,
    write_csv,
    write_posts,
)

REPLIES = [["Yes", "love"], ["Yes", "hate"], ["Yes", " love "], ["Yes", ""], ["Yes", "NA"]]
TOO_LONG = "word " * 200


@pytest.fixture(autouse=True)
def replies(keywords):
    write_csv("in.csv", [["text", "question"], *REPLIES])


def test_predict_scores_a_text_once_per_distinct_context():
    assert predict("in.csv", "out.csv", "coal", about_column="Question").scored == 3
    stances = [row["stance"] for row in read_csv("out.csv")]
    assert stances == ["favor", "against", "favor", "neutral", "neutral"]
    metadata = json.loads(Path("out.csv.meta.json").read_text())
    assert (metadata["about"], metadata["about_column"]) == (None, "question")


def test_predict_reads_the_context_from_a_nested_path(keywords):
    Path("in.jsonl").write_text('{"post": {"title": "tea"}, "replies": ["Yes", "No"]}')
    predict("in.jsonl", "out.csv", "coal", text_column="replies", about_column="post.title")
    assert [text for text, _ in keywords.predicted_pairs] == ["About tea: Yes", "About tea: No"]
    sample("out.csv", "labels.csv")
    assert {row["result_about"] for row in read_csv("labels.csv")} == {"tea"}


@pytest.mark.parametrize("first_run", [interrupt_job, predict])
@pytest.mark.parametrize("other", [{}, {"about": "rain"}, {"about_column": "party"}])
def test_predict_reuses_predictions_only_for_the_same_context(keywords, first_run, other):
    write_posts("in.csv", 50)
    first_run("in.csv", "out.csv", "coal", about="tea")
    with pytest.raises(DataError, match=r"changed since.*`about"):
        predict("in.csv", "out.csv", "coal", **other)
    predict("in.csv", "out.csv", "coal", about="tea")
    assert [text[:11] for text, _ in keywords.predicted_pairs] == ["About tea: "] * 50


def test_predict_and_evaluate_reject_an_invalid_context_before_scoring(keywords):
    write_csv("in.csv", [["text", "q", "label"], ["a", "b", "pro"], ["a", TOO_LONG, "pro"]])
    with pytest.raises(DataError, match="row 3: A context"):
        predict("in.csv", "out.csv", "coal", about_column="q")
    with pytest.raises(InputError, match=r"^A context"):
        predict("in.csv", "out.csv", "coal", about=TOO_LONG)
    with pytest.raises(InputError, match="mutually exclusive"):
        predict("in.csv", "out.csv", "coal", about="tea", about_column="q")
    with pytest.raises(DataError, match="row 3: A context"):
        evaluate("in.csv", form=LabelledForm(target="coal", about_column="q"))
    assert (keywords.predicted_pairs, list(Path().iterdir())) == ([], [Path("in.csv")])


@pytest.mark.parametrize("options", [{"about": "love"}, {"about_column": "question"}])
def test_sample_evaluate_and_report_preserve_the_context(keywords, options):
    predict("in.csv", "out.csv", "coal", **options)
    expected_pairs = set(keywords.predicted_pairs)
    sample("out.csv", "labels.csv")
    annotate_sample("labels.csv")
    keywords.predicted_pairs.clear()
    scores = evaluate("labels.csv", "fast")
    assert set(keywords.predicted_pairs) == expected_pairs
    keywords.predicted_pairs.clear()
    result = report("out.csv", "page.html", labels="labels.csv")
    assert result.validation.confusion == scores.confusion
    assert keywords.predicted_pairs
    assert set(keywords.predicted_pairs) <= expected_pairs


def test_report_matches_external_labels_by_context():
    predict("in.csv", "out.csv", "coal", about_column="question")
    write_csv("labels.csv", [["text", "target", "q", "label"], ["Yes", "coal", "hate", "con"]])
    result = report("out.csv", "a.html", labels="labels.csv", form=LabelledForm(about_column="q"))
    assert result.validation.overall.accuracy == 1
    assert "`about_column`" in report("out.csv", "b.html", labels="labels.csv").notes[-1]


def test_evaluate_uses_the_recorded_context_of_labelled_results():
    write_csv("in.csv", [["text", "gold"], ["Yes", "pro"]])
    predict("in.csv", "out.csv", "coal", about="love")
    assert evaluate("out.csv").overall.accuracy == 1
