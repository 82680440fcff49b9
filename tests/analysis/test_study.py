"""`compare`, on results whose every row is labelled, so that each estimate is known exactly."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from spacy_stance.analysis.study import compare
from spacy_stance.errors import DataError, InputError, InputWarning


@pytest.fixture
def results():
    """Every prediction is neutral, and the relevance is low exactly for unrelated texts."""
    rng = np.random.default_rng(0)
    rows = 600
    gold = rng.choice(["favor", "against", "neutral", "unrelated"], rows)
    columns = {
        "text": [f"post {i}" for i in range(rows)],
        "party": rng.choice(["A", "B", None], rows),
        "date": rng.choice(["2021-05-01", "2022-05-01", "2023-05-01"], rows),
        "weight": rng.integers(0, 5, rows) / 2,
        "gold": gold,
        "author": [f"{label} {i % 10}" for i, label in enumerate(gold)],
    }
    model = {"target": "coal", "stance": "neutral", "p_favor": 0.1, "p_against": 0.1}
    return pd.DataFrame(columns).assign(
        **model, p_neutral=0.8, stance_relevance=np.where(gold == "unrelated", 0.2, 0.9)
    )


def test_compare_returns_group_period_and_difference_in_differences_rows(results):
    shares, differences = compare(results, results, by="party", time="date", period="year")
    favor = (results["gold"] == "favor").groupby([results["party"], results["date"].str[:4]]).mean()
    crossed = shares.query("stance == 'favor' and by == 'party × date (year)' and value != ''")
    assert crossed["share"].tolist() == pytest.approx(favor.tolist())
    favor_differences = differences.query("stance == 'favor'")
    assert favor_differences.groupby(["by", "compares"]).size().to_dict() == {
        ("party", "groups"): 1,
        ("date (year)", "periods"): 3,
        ("party × date (year)", "groups"): 3,
        ("party × date (year)", "periods"): 6,
        ("party × date (year)", "change in gap"): 1,
    }
    gaps = favor["A"] - favor["B"]
    change = favor_differences.iloc[-1]
    sides = change[["value", "versus", "period", "versus_period"]].tolist()
    assert sides == ["A", "B", "2023-01-01", "2021-01-01"]
    assert change[["difference", "low"]].tolist() == pytest.approx(
        [gaps["2023"] - gaps["2021"]] * 2
    )


def test_compare_weights_overall_and_on_topic_shares(results):
    shares = compare(results, results, weight="weight", on_topic=True).shares
    on_topic = results[results["gold"] != "unrelated"]
    for among, rows in [("all", results), ("on topic", on_topic)]:
        favor = shares[shares["among"] == among].iloc[0]
        assert favor["share"] == pytest.approx(
            np.average(rows["gold"] == "favor", weights=rows["weight"])
        )
        assert favor["rows"] == favor["labelled"] == (rows["weight"] > 0).sum()
        assert favor["low"] < favor["share"] - 0.03


def test_compare_returns_raw_on_topic_shares_without_unrelated_labels(results):
    labels = results.replace("unrelated", "neutral")
    with pytest.warns(InputWarning, match="No row is labelled `unrelated`"):
        shares = compare(results, labels, on_topic=True).shares
    assert shares.groupby("among")["method"].first().tolist() == [
        "prediction-powered",
        "raw model count",
    ]


def test_compare_rejects_on_topic_without_relevance_scores(results):
    with pytest.raises(DataError, match="omit `on_topic`"):
        compare(results.drop(columns="stance_relevance"), on_topic=True)


def test_compare_widens_intervals_for_correlated_clusters(results):
    def compute_width(frame, **options):
        favor = compare(frame, frame, **options).shares.iloc[0]
        return favor["high"] - favor["low"]

    unclustered = compute_width(results, population=True)
    assert compute_width(results) == 0 < unclustered < compute_width(results, cluster="author") / 3
    assert compute_width(results.assign(author="[deleted]"), cluster="author") == unclustered


@pytest.mark.parametrize("weight", ["", "-1", "heavy", "inf", "1,200", [1, 2]])
def test_compare_rejects_invalid_weights(results, weight):
    with pytest.raises(DataError, match="Row 1"):
        compare(results[:2].assign(weight=[weight, "3"]), weight="weight")


def test_compare_returns_raw_polars_frames_without_labels(results):
    shares, differences = compare(pl.from_pandas(results), by="party")
    assert shares["share"].to_list()[:3] == [0, 0, 1]
    assert differences["method"].to_list() == ["raw model count"] * 3
    assert differences["low"].null_count() == 3
    assert compare(pl.from_pandas(results)).differences.schema == differences.schema


def test_compare_matches_labels_of_duplicate_texts_by_row(results):
    results["text"] = "RT Ban coal"
    results["gold"] = results["gold"].where(results["party"] == "B")
    shares = compare(results, results, by="party").shares.query("by == 'party'")
    labelled = dict(zip(shares["value"], shares["labelled"], strict=True))
    assert labelled == {"": 0, "A": 0, "B": results["gold"].count()}


@pytest.mark.parametrize("option", [{"period": "year"}, {"time_format": "unix"}])
def test_compare_rejects_date_options_without_time(results, option):
    with pytest.raises(InputError, match="Name it with `time`"):
        compare(results, **option)
