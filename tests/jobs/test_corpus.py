"""Input cells that are objects, lists or bytes."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spacy_stance.analysis import predict
from spacy_stance.errors import DataError
from spacy_stance.report import report
from spacy_stance.tables import write_table
from tests.jobs.stub_pipeline import read_csv

pytestmark = pytest.mark.usefixtures("keywords")


def create_tweet(text, day, *tags):
    return {"text": text, "at": f"2024-01-{day}", "tags": list(tags)}


PAGES = [
    {"data": [create_tweet("love", 13, "a", "b"), create_tweet("hate", 14, "a")]},
    {"data": []},
    {"data": [create_tweet("lunch", 14)]},
]


def write_pages(name):
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(PAGES), name)
    else:
        write_table(Path(name), ["data"], [[page["data"]] for page in PAGES])


@pytest.mark.parametrize("output", ["o.csv", "o.jsonl", "o.parquet", "o.xlsx"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv"])
def test_predict_expands_nested_posts_and_report_groups_by_path(name, output, monkeypatch):
    monkeypatch.setattr("spacy_stance.report.build.render_page", lambda _: "")
    write_pages(name)
    counts = predict(name, output, "coal", text_column="data.text").counts
    assert (counts.output_rows, counts.without_text) == (4, 1)
    result = report(output, "o.html", by="data.tags", time="data.at", evidence=False)
    single_column = [share for share in result.shares if share.by and "×" not in share.by]
    assert {(s.value, s.stance): s.share for s in single_column if s.share} == {
        ("a", "favor"): 0.5,
        ("a", "against"): 0.5,
        ("b", "favor"): 1,
        ("", "neutral"): 1,
        ("2024-01-13", "favor"): 1,
        ("2024-01-14", "against"): 0.5,
        ("2024-01-14", "neutral"): 0.5,
    }


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.xlsx"])
@pytest.mark.parametrize("path", ["data", "data.body"])
def test_predict_rejects_invalid_text_path_and_suggests_valid_path(path, name):
    write_pages(name)
    with pytest.raises(DataError, match=r"such as: data\.text"):
        predict(name, "o.csv", "coal", text_column=path)


def test_predict_accepts_a_text_that_is_json():
    write_table(Path("a.csv"), ["text"], [['{"a": 1}'], ["love"]])
    assert predict("a.csv", "o.csv", "coal").scored == 2


def test_predict_accepts_a_path_whose_key_contains_a_dot():
    Path("a.jsonl").write_text('{"fields": {"post.text": "love"}}')
    assert predict("a.jsonl", "o.csv", "coal", text_column="fields.post.text").scored == 1


def test_predict_expands_lists_of_texts_and_targets():
    Path("a.jsonl").write_text(json.dumps({"text": ["love", "hate"], "target": ["a", "b"]}))
    predict("a.jsonl", "o.csv")
    actual = [row["text"] + row["target"] for row in read_csv("o.csv")]
    assert actual == ["lovea", "loveb", "hatea", "hateb"]


def test_predict_decodes_bytes_as_utf_8(keywords):
    pq.write_table(pa.table({"text": ["love é".encode()]}), "a.parquet")
    predict("a.parquet", "o.csv", "coal")
    assert (keywords.predicted_pairs, read_csv("o.csv")[0]["text"]) == (
        [("love é", "coal")],
        "love é",
    )
    pq.write_table(pa.table({"text": [b"a", b"\xff"]}), "a.parquet")
    with pytest.raises(DataError, match=r"row 2: .*not UTF-8"):
        predict("a.parquet", "p.csv", "coal")
