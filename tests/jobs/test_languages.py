"""Language detection in jobs, and English-only models."""

import json
from pathlib import Path

import pandas as pd
import pytest

from spacy_stance.analysis import adapt, evaluate, predict, sample
from spacy_stance.errors import DataError
from spacy_stance.jobs.corpus import open_corpus
from spacy_stance.jobs.metadata import read_metadata
from spacy_stance.jobs.model import PRETRAINED_DETECTORS, ask_as_recorded, load_model
from spacy_stance.jobs.options import JobOptions
from spacy_stance.jobs.predictor import Predictor
from spacy_stance.report import report
from tests.jobs.stub_pipeline import GERMAN, SPANISH, interrupt_job, read_csv, write_csv

TEXTS = ["I love this mine", SPANISH, GERMAN, SPANISH, ""]


@pytest.fixture(autouse=True)
def posts(keywords):
    write_csv("in.csv", [["text", "target", "label"], *([t, "coal", "pro"] for t in TEXTS)])


def get_nonempty_mask(column):
    return [bool(row[column]) for row in read_csv("out.csv")]


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_predict_counts_each_input_row_once_by_language(output):
    write_csv("in.csv", [["text"], *zip(TEXTS)])
    summary = predict("in.csv", output, ["coal", "tea"])
    assert list(summary.languages.items()) == [("es", 2), ("en", 1), ("de", 1)]
    assert (summary.other_language, summary.without_humor) == (0, 0)
    assert json.loads(Path(f"{output}.meta.json").read_text())["languages"] == summary.languages
    assert predict("in.csv", output, ["coal", "tea"]).languages == summary.languages


def test_predict_skips_and_report_counts_non_english_rows_for_english_only_model(keywords):
    keywords.is_english_only = True
    summary = predict("in.csv", "out.csv")
    assert (summary.other_language, summary.notes, len(keywords.predicted_pairs)) == (3, [], 1)
    assert summary.scored == 1
    assert (
        get_nonempty_mask("stance")
        == get_nonempty_mask("stance_relevance")
        == [True, False, False, False, False]
    )
    assert sample("out.csv", "labels.csv") == 1
    result = report("out.csv", "page.html", labels="in.csv")
    assert {(share.rows, share.labelled) for share in result.shares} == {(1, 1)}
    assert "3 input row(s) are in another language" in Path("page.html").read_text("utf-8")
    Path("out.csv.meta.json").unlink()
    assert "4 row(s) have no answer" in report("out.csv", "bare.html").notes[0]


def test_predict_resumes_rows_with_empty_humor_cells():
    interrupt_job("in.csv", "out.csv", humor=True)
    summary = predict("in.csv", "out.csv", humor=True)
    assert (summary.without_humor, summary.scored) == (3, 0)
    assert get_nonempty_mask("stance") == [True, True, True, True, False]
    assert get_nonempty_mask("humor_rating") == [True, False, False, False, False]


def test_predict_rates_every_row_in_a_non_english_pipeline(keywords):
    keywords.lang = "es"
    assert predict("in.csv", "out.csv", humor=True).without_humor == 0
    assert get_nonempty_mask("humor_rating") == get_nonempty_mask("stance")


def test_evaluate_and_adapt_exclude_unsupported_languages(keywords):
    assert evaluate("in.csv").overall.rows == 3
    keywords.is_english_only = True
    scores = evaluate("in.csv")
    assert scores.overall.rows == 1
    assert "Left out 2 labelled row(s) in another language" in scores.notes[-1]
    with pytest.raises(DataError, match=r"1 usable row.*model='auto'"):
        adapt("in.csv", "tuned")


def test_report_and_evaluate_suggest_auto_model_if_no_row_is_english(keywords):
    keywords.is_english_only = True
    write_csv("in.csv", [["text", "target", "label"], [SPANISH, "coal", "con"]])
    predict("in.csv", "out.csv")
    with pytest.raises(DataError, match="model='auto'"):
        report("out.csv", "page.html")
    with pytest.raises(DataError, match="model='auto'"):
        evaluate("in.csv")


@pytest.mark.parametrize("name", [*PRETRAINED_DETECTORS, "my-model"])
def test_load_model_adds_the_fast_rater_only_to_the_fast_model(keywords, name):
    keywords.pipe_names = ["stance_detector"]
    keywords.add_pipe = lambda factory, config: config["pretrained"]
    model = load_model(name, humor=True)
    assert model.humor_pipe == ("fast" if name == "fast" else "auto")
    assert (model.name == name) == (name in PRETRAINED_DETECTORS)


def test_predict_counts_short_text_under_most_frequent_language():
    write_csv(
        "in.csv",
        [["text"], *([f"{GERMAN} {n}"] for n in range(3)), ["Super!"], ["I love this mine"]],
    )
    assert predict("in.csv", "out.csv", ["coal"]).languages == {"de": 4, "en": 1}


def test_ask_as_recorded_uses_the_jobs_default_language_for_short_texts(monkeypatch):
    write_csv("in.csv", [["text"], *([f"{GERMAN} {n}"] for n in range(3)), ["Super!"]])
    predict("in.csv", "out.csv", ["coal"])
    monkeypatch.setattr(
        Predictor, "predict_stances", lambda self, pairs, contexts, code: [code] * len(pairs)
    )
    pairs = [("Super!", "coal"), ("I love this mine", "coal"), (GERMAN, "coal")]
    metadata = read_metadata(Path("out.csv"))
    assert ask_as_recorded(load_model(), metadata, pairs) == ["de", "en", "de"]


def test_sample_texts_is_distinct_and_independent_of_the_row_order():
    texts = [f"post {number % 20}" for number in range(100)]
    samples = []
    for ordered in (texts, texts[::-1]):
        with open_corpus(pd.DataFrame({"text": ordered}), JobOptions()) as corpus:
            samples.append(corpus.sample_texts(5))
    assert samples[0] == samples[1]
    assert len(set(samples[0])) == 5
