from pathlib import Path

import pandas as pd
import pytest

from spacy_stance.analysis import predict, rate
from spacy_stance.results.ratings import iter_post_ratings
from spacy_stance.tables import open_table
from tests.jobs.stub_pipeline import keywords, write_csv  # noqa: F401

pytestmark = pytest.mark.usefixtures("keywords")


def shuffle_rows(path, dropped_columns):
    frame = pd.read_csv(path, dtype=str).drop(columns=dropped_columns)
    frame.sample(frac=1, random_state=0).to_csv(path, index=False)


@pytest.mark.parametrize("has_metadata", [True, False])
@pytest.mark.parametrize("dropped_columns", [[], ["input_row"]])
def test_iter_post_ratings_yields_each_post_once_in_any_order(dropped_columns, has_metadata):
    write_csv("in.csv", [["text", "id"], *([f"haha {i % 3}", i] for i in range(9))])
    predict("in.csv", "out.csv", ["coal", "tea"], humor=True)
    shuffle_rows("out.csv", dropped_columns)
    if not has_metadata:
        Path("out.csv.meta.json").unlink()
    ids = [int(rated.row.cells[1]) for rated in iter_post_ratings(open_table("out.csv"), 0)]
    assert sorted(ids) == list(range(9))


@pytest.mark.parametrize("dropped_columns", [[], ["input_row"]])
def test_iter_post_ratings_separates_equal_texts_with_different_targets(dropped_columns):
    write_csv("in.csv", [["text", "target"], ["haha", "coal"], ["haha", "tea"]])
    predict("in.csv", "out.csv", humor=True)
    shuffle_rows("out.csv", dropped_columns)
    assert len(list(iter_post_ratings(open_table("out.csv"), 0))) == 2


def test_iter_post_ratings_yields_every_row_if_stance_is_not_a_prediction():
    rows = [["haha", "coal", "favor", 1, 2], ["haha", "tea", "favor", 3, 4]]
    write_csv("in.csv", [["text", "target", "stance", "p_id", "p_value"], *rows])
    rate("in.csv", "out.csv")
    assert len(list(iter_post_ratings(open_table("out.csv"), 0))) == 2
