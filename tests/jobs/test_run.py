"""Running `predict` on a file: the output, resuming, and the `early_exit` option."""

import json
from pathlib import Path

import pytest

from spacy_stance.analysis import evaluate, predict, sample
from spacy_stance.errors import DataError, InputWarning
from spacy_stance.jobs.metadata import read_metadata
from spacy_stance.jobs.model import ask_as_recorded, load_model
from spacy_stance.jobs.predictor import PredictionRequest
from spacy_stance.records import MAX_TEXT_CHARS
from spacy_stance.tables import open_table
from spacy_stance.text.chunks import MAX_TEXTS, iter_chunks
from tests.cli.runner import run_cli
from tests.jobs.stub_pipeline import (
    annotate_sample,
    interrupt_job,
    read_csv,
    write_csv,
    write_posts,
)

pytestmark = pytest.mark.usefixtures("keywords")


@pytest.mark.parametrize(
    "output", ["o.csv", "o.tsv", "o.jsonl", "o.parquet", "o.xlsx", "o.json", "o.csv.gz"]
)
def test_predict_writes_one_row_per_input_row_and_target_in_order(keywords, output):
    posts = [["007", "I love it"], ["008", "NA"], ["009", " "], ["010", "I love it"]]
    write_csv("in.csv", [["id", "Text "], *posts])
    summary = predict("in.csv", output, ["tea", "coal"])
    table = open_table(output)
    prediction_columns = ["stance", "p_favor", "p_against", "p_neutral", "stance_relevance"]
    assert table.columns == ["id", "Text ", "target", *prediction_columns, "input_row"]
    assert [[cell or None for cell in row.cells[:4]] for row in table.rows()] == [
        [*post, target, stance]
        for post, stance in zip(posts, ["favor", None, None, "favor"], strict=True)
        for target in ("tea", "coal")
    ]
    assert (summary.counts.without_text, summary.scored, len(keywords.predicted_pairs)) == (2, 2, 2)
    assert {path.name for path in Path().iterdir()} == {"in.csv", output, f"{output}.meta.json"}


def test_predict_counts_truncated_texts_once_per_input_row_and_warns():
    texts = ["RT @someone: I love it and…", "I hate it and… See more", "Well, if you say so…"]
    write_csv("in.csv", [["text"], *([text] for text in texts)])
    with pytest.warns(InputWarning) as caught:
        summary = predict("in.csv", "out.csv", ["tea", "coal"])
    expected = ["2 row(s) have a text that the export truncated."]
    assert [str(warning.message) for warning in caught] == summary.notes == expected
    assert summary.counts.truncated == read_metadata(Path("out.csv")).truncated == 2


def test_predict_defaults_to_the_target_column_without_duplication():
    write_csv("in.csv", [["text", "Target"], ["I hate it", "coal"], ["I hate it", ""]])
    assert predict("in.csv", "out.csv").counts.without_target == 1
    assert [list(row.values())[:3] for row in read_csv("out.csv")] == [
        ["I hate it", "coal", "against"],
        ["I hate it", "", ""],
    ]


def test_predict_combines_row_targets_listed_targets_and_humor():
    write_csv("in.csv", [["post", "topic"], ["haha", "coal"]])
    predict("in.csv", "out.csv", "tea", text_column="post", target_column="topic", humor=True)
    actual = [(row["target"], row["is_humor"], row["humor_rating"]) for row in read_csv("out.csv")]
    assert actual == [("coal", "True", "2.0"), ("tea", "True", "2.0")]
    metadata = json.loads(Path("out.csv.meta.json").read_text())
    assert (metadata["format_version"], metadata["targets"]) == (1, ["tea"])
    assert metadata["model_ids"] == {"stance": "keywords-1", "humor": "keywords-1"}


def test_predict_scores_and_preserves_a_lone_surrogate():
    Path("in.jsonl").write_text('{"text": "love \\ud83d", "n": [1]}\n')
    predict("in.jsonl", "out.jsonl", "tea")
    row = json.loads(Path("out.jsonl").read_text())
    assert (row["text"], row["n"], row["stance"]) == ("love \ud83d", [1], "favor")


@pytest.mark.parametrize(
    ("rows", "output", "message"),
    [
        ([["id", "post"], [1, "a"]], "o.csv", "columns are: 'id', 'post'.*`text_column`"),
        ([["text", "Stance"], ["a", "b"]], "o.csv", "already has 'stance'.*'text', 'Stance'"),
        ([["text"], ["a"], ["b" * (MAX_TEXT_CHARS + 1)]], "o.csv", "row 3: .*1,000,000"),
        ([["text"], ["a"], ["b" * 40_000]], "o.xlsx", "row 3: .*32,767"),
        ([["text"]], "o.csv", "no rows"),
        ([["text"], ["a"]], "in.csv", "never overwritten"),
        ([["text"], ["a"]], "missing/o.csv", "does not exist"),
    ],
)
def test_predict_rejects_an_invalid_job_before_scoring(keywords, rows, output, message):
    write_csv("in.csv", rows)
    with pytest.raises(DataError, match=message):
        predict("in.csv", output, "coal", overwrite=True)
    assert (keywords.predicted_pairs, list(Path().iterdir())) == ([], [Path("in.csv")])


def test_predict_resumes_without_rescoring(keywords):
    write_posts("in.csv", 200)
    interrupt_job("in.csv", "out.csv", "coal", overwrite=True)
    interrupt_job("in.csv", "out.csv", "coal", overwrite=True)
    assert predict("in.csv", "out.csv", "coal", overwrite=True).resumed > 0
    assert len(keywords.predicted_pairs) == len(set(keywords.predicted_pairs)) == 200
    predict("in.csv", "expected.csv", "coal")
    assert Path("out.csv").read_bytes() == Path("expected.csv").read_bytes()


@pytest.mark.parametrize("first_run", [interrupt_job, predict])
@pytest.mark.parametrize("change", ["input", "model", "targets"])
def test_predict_requires_overwrite_after_the_job_changes(keywords, first_run, change):
    write_posts("in.csv", 100)
    first_run("in.csv", "out.csv", "coal")
    write_posts("in.csv", 101 if change == "input" else 100)
    keywords.model_id += "x" * (change == "model")
    target = "tea" if change == "targets" else "coal"
    with pytest.raises(DataError, match=f"changed since.*{change}.*overwrite=True"):
        predict("in.csv", "out.csv", target)
    assert predict("in.csv", "out.csv", target, overwrite=True).scored >= 100


def test_predict_skips_complete_results_and_does_not_overwrite_edited_results():
    write_posts("in.csv", 3)
    predict("in.csv", "out.csv", "coal")
    assert predict("in.csv", "out.csv", "coal").already_done
    Path("out.csv").write_text("my notes")
    with pytest.raises(DataError, match="the output itself"):
        predict("in.csv", "out.csv", "coal")
    assert Path("out.csv").read_text() == "my notes"


def test_predict_writes_no_output_if_the_input_changes_during_the_run():
    write_posts("in.csv", 3)
    with pytest.raises(DataError, match="changed during the run"):
        predict("in.csv", "out.csv", "coal", progress=lambda *_: write_posts("in.csv", 4))
    assert not Path("out.csv").exists()


def test_predict_rejects_a_concurrent_run_on_the_same_output():
    write_posts("in.csv", 3)
    with pytest.raises(DataError, match="Another run"):
        predict("in.csv", "out.csv", "a", progress=lambda *_: predict("in.csv", "out.csv", "a"))


def test_iter_chunks_grows_to_the_limit_and_yields_every_request():
    requests = [PredictionRequest(number, "text", ["coal"]) for number in range(9000)]
    chunks = list(iter_chunks(requests, initial_size=32))
    assert [request for chunk in chunks for request in chunk] == requests
    assert len(chunks[0]) < max(map(len, chunks)) == MAX_TEXTS


@pytest.mark.parametrize("options", ["in.csv -o out.csv", "in.csv --pilot 2", "--text hello"])
@pytest.mark.parametrize(("flag", "expected"), [("", True), ("--no-early-exit", False)])
def test_predict_passes_early_exit_to_the_detector(keywords, options, flag, expected):
    write_posts("in.csv", 3)
    run_cli(f"predict {options} -t coal {flag}")
    assert set(keywords.early_exit_values) == {expected}


def test_predict_does_not_resume_after_early_exit_changes():
    write_posts("in.csv", 100)
    interrupt_job("in.csv", "out.csv", "coal", early_exit=False)
    with pytest.raises(DataError, match="changed since: `early_exit=False`"):
        predict("in.csv", "out.csv", "coal")
    assert predict("in.csv", "out.csv", "coal", early_exit=False).resumed == 32


def test_evaluate_and_ask_as_recorded_use_the_recorded_early_exit(keywords):
    write_posts("in.csv", 3)
    predict("in.csv", "out.csv", "coal", early_exit=False)
    sample("out.csv", "labels.csv")
    annotate_sample("labels.csv")
    evaluate("labels.csv", "fast", results="out.csv")
    assert set(keywords.early_exit_values) == {False}
    model = load_model()
    for record in (read_metadata(Path("out.csv")), {}):
        ask_as_recorded(model, record, [("I love it", "coal")])
    assert keywords.early_exit_values[-2:] == [False, True]
