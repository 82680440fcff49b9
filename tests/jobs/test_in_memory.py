"""`predict` and `rate` on DataFrames."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from spacy_stance.analysis import predict, rate
from spacy_stance.errors import DataError, InputError
from tests.jobs.stub_pipeline import SPANISH

pytestmark = pytest.mark.usefixtures("keywords")


def test_predict_preserves_the_pandas_index_dtypes_and_missing_texts(keywords, capsys):
    texts = ["I love it", None, np.nan, pd.NA, "[deleted]", "I love it"]
    columns = {"text": pd.array(texts, dtype=object), 7: pd.Categorical(list("aabbcc"))}
    frame = pd.DataFrame(columns, index=pd.Index(list("uvwxxz"), name="post"))
    original = frame.copy()
    result = predict(frame, targets=["coal", "tea"])
    pd.testing.assert_frame_equal(frame, original)
    pd.testing.assert_frame_equal(result.iloc[1::2, :2], original)
    assert result.target.tolist() == ["coal", "tea"] * 6
    assert result.stance.fillna("").tolist() == ["favor"] * 2 + [""] * 8 + ["favor"] * 2
    assert (len(keywords.predicted_pairs), list(Path().iterdir())) == (2, [])
    assert "2/2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("job", "options"),
    [
        (predict, {"targets": {"coal": ["pits"], "tea": []}, "humor": True}),
        (predict, {"target_column": "post.topic", "about_column": "post.title"}),
        (rate, {"evidence": True}),
    ],
)
def test_dataframe_results_equal_file_results(job, options):
    posts = [{"topic": "tea", "title": "love"}, {"topic": None, "title": None}] * 2
    texts = ["haha. I hate it", "so so", None, ""]
    frame = pl.DataFrame({"id": [2**60, None, 3, 4], "text": texts, "post": posts})
    frame.write_parquet("in.parquet")
    job("in.parquet", "out.parquet", **options)
    expected = pl.read_parquet("out.parquet")
    result = job(frame, **options)
    assert (result.schema, result.rows()) == (expected.schema, expected.rows())
    in_pandas = job(frame.to_pandas(use_pyarrow_extension_array=True), **options)
    assert pl.from_pandas(in_pandas).rows() == expected.rows()


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("texts", [[], [None]])
def test_rate_keeps_column_dtypes_without_predictions(library, texts):
    full = rate(library.DataFrame({"text": ["a"]}), evidence=True)
    empty = rate(library.DataFrame({"text": texts}), evidence=True)
    assert len(empty) == len(texts)
    assert list(empty.dtypes)[1:] == list(full.dtypes)[1:]


def test_predict_on_a_dataframe_warns_about_unsupported_languages(keywords, capsys):
    keywords.is_english_only = True
    frame = pd.DataFrame({"text": [SPANISH, "fine"]})
    steps = []
    with pytest.warns(UserWarning, match=r"^1 row\(s\) are in an unsupported language") as caught:
        predict(frame, targets="coal", humor=True, progress=lambda *step: steps.append(step))
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert (steps, capsys.readouterr().err) == ([(0, 2), (2, 2)], "")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"post": ["a"]}, "The DataFrame has no column called 'text'"),
        ({"text": ["a"], "stance": ["b"]}, "already has 'stance'"),
        ({"text": [["a", "b"]]}, "row 1: .*explode"),
    ],
)
def test_predict_rejects_an_invalid_dataframe(columns, message):
    with pytest.raises(DataError, match=message):
        predict(pd.DataFrame(columns), targets="coal")


def test_predict_and_rate_reject_arguments_that_mismatch_the_input_type():
    frame = pd.DataFrame({"text": ["a"]})
    with pytest.raises(InputError, match="targets="):
        predict(frame, ["coal"])
    with pytest.raises(InputError, match="only to a file"):
        rate(frame, encoding="cp1252")
    with pytest.raises(InputError, match="Give an output"):
        rate("in.csv")
    with pytest.raises(InputError, match="For a list of texts"):
        rate(["a text"], "out.csv")
