"""Data integrity: corrupt progress, changed input, missing values and formula escaping."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spacy_stance.analysis import predict, sample
from spacy_stance.errors import DataError, InputError
from spacy_stance.jobs import run
from spacy_stance.results.reader import open_results
from spacy_stance.tables import open_table
from tests.jobs.stub_pipeline import interrupt_job, read_csv, write_csv, write_posts

pytestmark = pytest.mark.usefixtures("keywords")


def modify_progress_store(statement, *values):
    with closing(sqlite3.connect("out.csv.partial")) as database, database:
        database.execute(statement, values)


def list_file_names():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    "step",
    ["count_rows", "load_model", "iterate_requests", "predict_pending_requests", "OutputRows"],
)
@pytest.mark.parametrize("rows", [3, 9])
def test_predict_detects_a_changed_input_at_every_step_and_recovers(monkeypatch, step, rows):
    write_posts("in.csv", 6)
    original = getattr(run, step)
    with monkeypatch.context() as patch, pytest.raises(DataError, match="Restore it"):
        patch.setattr(run, step, lambda *args: write_posts("in.csv", rows) or original(*args))
        predict("in.csv", "out.csv", "coal")
    write_posts("in.csv", 6)
    predict("in.csv", "out.csv", "coal")
    assert [bool(row["stance"]) for row in read_csv("out.csv")] == [True] * 6


@pytest.mark.parametrize(
    "cells",
    ["[oops", b"\xff", "7", '["favor"]', '["x",1,0,0,1,"en"]', '["favor",1,0,0,1,7]', "deleted"],
)
def test_predict_rescores_a_corrupt_or_missing_prediction(cells):
    write_posts("in.csv", 50)
    interrupt_job("in.csv", "out.csv", ["coal", "tea"])
    condition = "WHERE id = 1 AND target = 'tea'"
    if cells == "deleted":
        modify_progress_store(f"DELETE FROM pairs {condition}")
    else:
        modify_progress_store(f"UPDATE pairs SET cells = ? {condition}", cells)
    assert predict("in.csv", "out.csv", ["coal", "tea"]).resumed == 63
    predict("in.csv", "expected.csv", ["coal", "tea"])
    assert read_csv("out.csv") == read_csv("expected.csv")


def test_predict_reports_and_keeps_a_corrupt_progress_store():
    write_posts("in.csv", 50)
    interrupt_job("in.csv", "out.csv", "coal")
    modify_progress_store("UPDATE job SET description = '{'")
    with pytest.raises(DataError, match="corrupt: delete it"):
        predict("in.csv", "out.csv", "coal")
    assert "out.csv.partial" in list_file_names()


def test_predict_deletes_the_progress_files_after_resuming():
    write_posts("in.csv", 3)
    interrupt_job("in.csv", "out.csv", "coal")
    Path("out.csv.partial-journal").write_bytes(bytes(512))
    predict("in.csv", "out.csv", "coal")
    assert list_file_names() == ["in.csv", "out.csv", "out.csv.meta.json"]


def test_predict_rejects_a_read_only_directory(monkeypatch):
    write_posts("in.csv", 3)
    monkeypatch.setattr("os.access", lambda *_: False)  # Root ignores file modes.
    with pytest.raises(DataError, match="read-only"):
        predict("in.csv", "out.csv", "coal")


def test_predict_rejects_oversized_or_unwritable_input_before_loading_the_model(monkeypatch):
    monkeypatch.delattr(run, "load_model")
    write_csv("in.csv", [["text", "target"], ["a", "b" * 10_001]])
    with pytest.raises(DataError, match="row 2: the target has 10,001"):
        predict("in.csv", "out.csv")
    with pytest.raises(InputError, match="10,001 characters"):
        predict("in.csv", "out.csv", "b" * 10_001)
    pq.write_table(pa.table({"text": ["a"], "n": [2**60 + 1]}), "0.parquet")
    pq.write_table(pa.table({"text": ["b"], "n": [0.5]}), "1.parquet")
    Path("parts").mkdir()
    for name in ("0.parquet", "1.parquet"):
        Path(name).rename(Path("parts", name))
    with pytest.raises(DataError, match="'n' cannot be written as Parquet"):
        predict("parts", "out.parquet", "coal")


def test_predict_counts_added_columns_against_the_excel_limit(keywords, monkeypatch):
    monkeypatch.setattr("spacy_stance.tables.xlsx_writer.MAX_COLUMNS", 8)
    write_posts("in.csv", 3)
    with pytest.raises(DataError, match="only 8 columns"):
        predict("in.csv", "out.xlsx", "coal")
    assert keywords.predicted_pairs == []


def test_predict_reports_the_row_of_an_invalid_target():
    write_csv("in.csv", [["text", "target"], ["a", "b"], ["a", "b " * 200]])
    with pytest.raises(DataError, match="row 3: A target"):
        predict("in.csv", "out.csv")
    assert list_file_names() == ["in.csv"]


def test_predict_preserves_skips_and_counts_missing_values():
    texts = ["NA", "[deleted]", " [ Removed by moderator ]", "NA is great", "None"]
    write_csv("in.csv", [["text"], *zip(texts)])
    counts = predict("in.csv", "out.csv", "coal").counts
    assert (counts.without_text, counts.marked_missing) == (3, 3)
    assert [row["text"] for row in read_csv("out.csv")] == texts
    assert [row["stance"] for row in read_csv("out.csv")] == ["", "", "", "neutral", "neutral"]


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "out.parquet", "out.xlsx"])
def test_predict_treats_only_unquoted_na_as_missing(keywords, output):
    rows = ['"NA",NA,"a\n""NA"""', 'NA,"NA",x', '"NA","NA",NA', '"[Removed by Reddit]",tea,x']
    Path("in.csv").write_text("\n".join(['"text","target","note"', *rows]))
    counts = predict("in.csv", output).counts
    assert (counts.marked_missing, counts.without_target, keywords.predicted_pairs) == (
        2,
        1,
        [("NA", "NA")],
    )
    assert next(open_table(output).rows()).cells[:3] == ["NA", "NA", 'a\n"NA"']
    assert [result.text for result in open_results(output)] == ["NA"]


def test_predict_deduplicates_targets_ignoring_case_and_spacing():
    write_csv("in.csv", [["text", "topic"], ["a", " Coal"], ["b", "tea"]])
    predict("in.csv", "out.csv", ["coal", "COAL"], target_column="topic")
    assert [row["target"] for row in read_csv("out.csv")] == ["coal", "tea", "coal"]


@pytest.mark.parametrize("exact", [False, True])
def test_predict_escapes_formulas_unless_exact_and_texts_round_trip(exact):
    texts = ["=1+1", "+1+1", "-2+3", "@SUM(1)", " =A1", "'=quoted", "-5", "-1.5e3", "'tis"]
    write_csv("in.csv", [["=text"], *zip(texts)])
    counts = predict("in.csv", "out.csv", "@coal", text_column="=text", exact=exact).counts
    assert counts.like_formulas == 6
    prefix = "" if exact else "'"
    assert [(row[f"{prefix}=text"], row["target"]) for row in read_csv("out.csv")] == [
        (prefix * (index < 6) + text, f"{prefix}@coal") for index, text in enumerate(texts)
    ]
    assert [result.text for result in open_results("out.csv")] == texts
    sample("out.csv", "labels.csv")
    assert {row.cells[1] for row in open_table("labels.csv").rows()} == set(texts)


def test_open_results_keeps_apostrophes_in_results_written_before_escaping():
    Path("old.csv").write_text("text,target,stance,p_no\n'@ann hi',tea,no,1\nNA,tea,no,1\n")
    Path("old.csv.meta.json").write_text('{"format_version": 1}')
    assert [result.text for result in open_results("old.csv")] == ["'@ann hi'", "NA"]


@pytest.mark.parametrize("output", ["out.jsonl", "out.json"])
def test_predict_writes_valid_json_for_nan_and_infinity(output):
    Path("in.jsonl").write_text('{"text": "a", "n": [NaN, -Infinity, 1.5]}')
    predict("in.jsonl", output, "coal")
    json.loads(Path(output).read_text(), parse_constant=pytest.fail)
    assert next(open_table(output).rows()).cells[1] == [None, "-Infinity", 1.5]
