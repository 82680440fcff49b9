import pandas as pd
import pytest

from spacy_stance.analysis import evaluate, predict, sample
from spacy_stance.annotations.labelled import read_labelled
from spacy_stance.annotations.matching import match_labelled_rows
from spacy_stance.errors import DataError
from spacy_stance.results.reader import open_results
from spacy_stance.text_keys import hash_text
from tests.jobs.stub_pipeline import annotate_sample, keywords, write_csv, write_posts  # noqa: F401

pytestmark = pytest.mark.usefixtures("keywords")


def shuffle_rows(path, drop=()):
    frame = pd.read_csv(path, dtype=str).drop(columns=list(drop))
    frame.sample(frac=1, random_state=0).to_csv(path, index=False)


def match_ids(sample_path):
    results = open_results("out.csv")
    matches = match_labelled_rows(results, read_labelled(sample_path, results.labels))
    return [(match.row.cells[0], match.stance.target) for match in matches]


@pytest.fixture
def labelled_sample():
    write_csv("in.csv", [["id", "text"], *([i, f"I love it {i % 4}"] for i in range(20))])
    predict("in.csv", "out.csv", ["coal", "tea"])
    sample("out.csv", "labels.csv", 30)
    annotate_sample("labels.csv")
    return "labels.csv"


def test_match_labelled_rows_finds_the_same_posts_in_shuffled_results(labelled_sample):
    expected = match_ids(labelled_sample)
    shuffle_rows("out.csv")
    assert match_ids(labelled_sample) == expected
    assert len(set(expected)) == 30


def test_match_labelled_rows_reads_row_numbers_of_version_0_4_as_positions(labelled_sample):
    write_csv(
        "old.csv", [["result_row", "text", "target", "label"], [4, "I love it 1", "tea", "pro"]]
    )
    assert match_ids("old.csv") == [("1", "tea")]


@pytest.mark.parametrize("column", ["text", "target"])
def test_match_labelled_rows_reports_an_edited_cell(labelled_sample, column):
    frame = pd.read_csv(labelled_sample)
    frame.loc[2, column] = "corrected"
    frame.to_csv(labelled_sample, index=False)
    with pytest.raises(DataError, match=f"row 4: its {column} seems to have been edited"):
        match_ids(labelled_sample)


@pytest.mark.parametrize("as_frame", [False, True])
def test_evaluate_excludes_training_texts_whose_emoji_were_replaced(keywords, as_frame):  # noqa: F811
    texts = [f"I love it 🥰 {number}" for number in range(10)]
    keywords.meta["tuned_on"] = [hash_text(text.replace("🥰", "??")) for text in texts[:4]]
    posts = pd.DataFrame({"text": texts})
    posts.to_csv("in.csv", index=False)
    predict("in.csv", "out.csv", "coal")
    results = predict(posts, targets="coal") if as_frame else "out.csv"
    posts.assign(target="coal", label="favor").to_csv("labels.csv", index=False)
    assert evaluate("labels.csv", results=results).overall.rows == 6


def test_predict_numbers_input_rows_despite_column_name_collision():
    write_posts("in.csv", 2)
    posts = pd.read_csv("in.csv").assign(input_row="mine")
    results = open_results(predict(posts, targets=["coal", "tea"]))
    assert [results.get_input_row(result) for result in results] == [1, 1, 2, 2]
