import numpy as np
import pandas as pd
import polars as pl
import pytest

from spacy_stance.errors import InputError
from spacy_stance.tables.dataframes import (
    convert_frame_to_table,
    convert_to_frame_type,
    is_frame,
    to_pandas,
)


def test_is_frame_accepts_only_dataframes():
    assert is_frame(pd.DataFrame()) and is_frame(pl.DataFrame())
    assert not is_frame("posts.csv") and not is_frame([{"text": "a"}])


@pytest.mark.parametrize(
    ("value", "hint"),
    [(pl.LazyFrame(), "collect"), (pd.Series(["a"]), "to_frame"), (pl.Series(["a"]), "to_frame")],
)
def test_is_frame_rejects_series_and_lazy_frame_with_hint(value, hint):
    with pytest.raises(InputError, match=hint):
        is_frame(value)


def test_convert_to_frame_type_round_trips_polars_frame():
    frame = pl.DataFrame({"id": [2**60 + 1, None], "text": [None, "a"], "tags": [["x"], []]})
    round_tripped = convert_to_frame_type(frame, to_pandas(frame))
    assert (round_tripped.schema, round_tripped.rows()) == (frame.schema, frame.rows())


def test_to_pandas_returns_independent_copy():
    frame = pd.DataFrame({"text": ["a"]}, index=["first"])
    copy = to_pandas(frame)
    copy["stance"] = "favor"
    assert list(frame.columns) == ["text"]
    assert convert_to_frame_type(frame, copy).to_dict("index") == {
        "first": {"text": "a", "stance": "favor"}
    }


def test_convert_frame_to_table_maps_missing_values_to_none():
    cells = [None, np.nan, pd.NA, pd.NaT, np.float32("nan"), "NA", np.array(["a"])]
    table = convert_frame_to_table(pd.DataFrame({7: pd.Series(cells, dtype=object)}))
    assert table.columns == ["7"]
    assert [row.cells[0] for row in table.rows()] == [*[None] * 5, "NA", ["a"]]
    table = convert_frame_to_table(pl.DataFrame({"n": [None, np.nan, 1.5]}))
    assert list(table.rows()) == [(1, [None], 0), (2, [None], 0), (3, [1.5], 0)]
