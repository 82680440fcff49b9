"""The relevance column, and compatibility with files from earlier releases."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from spacy_stance.analysis import evaluate, predict, sample
from spacy_stance.errors import DataError
from spacy_stance.report import report
from spacy_stance.results.reader import open_results
from tests.jobs.stub_pipeline import read_csv, write_csv, write_posts

pytestmark = pytest.mark.usefixtures("keywords")


def read_relevances(path):
    return [result.stance.relevance for result in open_results(path)]


@pytest.mark.parametrize("has_metadata", [True, False])
@pytest.mark.parametrize("has_relevance", [True, False])
@pytest.mark.parametrize("input_column", ["note", "stance_relevance", "Stance_Relevance "])
def test_predict_preserves_input_relevance_column_despite_name_collision(
    keywords, input_column, has_relevance, has_metadata
):
    keywords.has_relevance = has_relevance
    write_csv(
        "in.csv", [["text", input_column, "gold"], ["coal", "1", "none"], ["tea", "high", "none"]]
    )
    predict("in.csv", "out.csv", "coal")
    if not has_metadata:
        Path("out.csv.meta.json").unlink()
    rows = read_csv("out.csv")
    assert [row[input_column] for row in rows] == ["1", "high"]
    added = "stance_relevance" if input_column == "note" else "stance_relevance.1"
    assert list(rows[0])[-2] == (added if has_relevance else "p_neutral")
    assert read_relevances("out.csv") == ([0.75, 0.25] if has_relevance else [None, None])
    assert sample("out.csv", "labels.csv") == evaluate("out.csv").overall.rows == 2


def test_open_results_ignores_a_user_added_relevance_column():
    Path("old.csv").write_text("text,target,stance,p_no,stance_relevance\na,tea,no,1,high\n")
    assert read_relevances("old.csv") == [None]


def test_open_results_reads_released_results_completely(root):
    for path in (root / "tests/released/format-1").glob("results.csv*"):
        shutil.copy(path, ".")
    expected = json.loads(Path("results.csv.meta.json").read_text())
    assert open_results("results.csv").metadata.model_dump(exclude_unset=True) == expected
    assert read_relevances("results.csv") == [None, None]
    assert sample("results.csv", "labels.csv") == 2
    assert report("results.csv", "page.html", evidence=False).row_counts == {"tea": 2}


def test_predict_uses_defaults_for_missing_metadata_keys():
    write_posts("in.csv", 3)
    predict("in.csv", "out.csv", "coal")
    metadata_path = Path("out.csv.meta.json")
    metadata = json.loads(metadata_path.read_text())
    newer_keys = {"about", "about_column", "relevance_column", "languages", "language"}
    metadata_path.write_text(
        json.dumps({key: metadata[key] for key in metadata.keys() - newer_keys})
    )
    assert predict("in.csv", "out.csv", "coal").already_done
    with pytest.raises(DataError, match="`about"):
        predict("in.csv", "out.csv", "coal", about="tea")


def test_predict_discards_progress_with_an_older_schema():
    with closing(sqlite3.connect("out.csv.partial")) as database:
        database.execute("CREATE TABLE texts (id INTEGER PRIMARY KEY, digest BLOB, text TEXT)")
    write_posts("in.csv", 3)
    assert predict("in.csv", "out.csv", "coal").scored == 3
