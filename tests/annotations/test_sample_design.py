"""The confidence intervals of `compare` for each sampling design, labelling and file format."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spacy_stance.analysis import compare, sample
from spacy_stance.errors import DataError, InputError, InputWarning
from spacy_stance.report import report
from spacy_stance.tables import LabelledForm, write_table

STANCES = np.array(["favor", "against", "neutral"])
ROW_COUNT = 900


@pytest.fixture
def results(tmp_path, monkeypatch):
    """A third of the `against` texts are predicted as neutral. `truth` has the gold labels."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    truth = rng.choice(3, ROW_COUNT, p=[0.3, 0.4, 0.3])
    predicted = np.where((truth == 1) & (rng.random(ROW_COUNT) < 1 / 3), 2, truth)
    scores = 0.05 + 0.85 * np.eye(3)[predicted]
    return pd.DataFrame(
        {
            "text": [f"post {index}" for index in range(ROW_COUNT)],
            "party": rng.choice(["Left", "left", "Right"], ROW_COUNT, p=[0.3, 0.2, 0.5]),
            "date": rng.choice(["2023-02-01", "2024-02-01"], ROW_COUNT),
            "author": rng.integers(200, size=ROW_COUNT),
            "truth": STANCES[truth],
            "target": "coal",
            "stance": STANCES[predicted],
            **{f"p_{stance}": scores[:, index] for index, stance in enumerate(STANCES)},
            "input_row": np.arange(ROW_COUNT) + 1,
        }
    )


def draw_labelled_sample(results, n=200, **options):
    sample(results, "sample.csv", n, overwrite=True, **options)
    rows = pd.read_csv("sample.csv")
    return rows.assign(label=results["truth"].to_numpy()[rows["result_row"] - 1])


def get_against_share(results, labels, **options):
    return compare(results, labels, **options).shares.iloc[1]


def assert_same_tables(first, second):
    for table, expected in zip(first, second, strict=True):
        pd.testing.assert_frame_equal(table, expected)


@pytest.mark.parametrize("stratify", [(), "stance"])
@pytest.mark.parametrize("treatment", ["unsure", "blank", "delete"])
def test_compare_interval_covers_true_prevalence_if_misclassified_rows_are_unlabelled(
    results, stratify, treatment
):
    labels = draw_labelled_sample(results, 300, stratify=stratify)
    is_error = labels["label"] != results["stance"].to_numpy()[labels["result_row"] - 1]
    labels.loc[is_error, "label"] = "unsure" if treatment == "unsure" else None
    labels = labels[~is_error] if treatment == "delete" else labels.sort_values("label")
    against = get_against_share(results, labels)
    expected = (results["truth"] == "against").mean()
    assert against["share"] < expected - 0.08
    assert against["low"] < expected < against["high"]
    if treatment != "unsure":
        assert get_against_share(results, labels, assume_random=True)["high"] < expected


@pytest.mark.parametrize("dropped_columns", [[], ["result_draw"]], ids=["current", "0.4.0"])
@pytest.mark.parametrize("stratify", [(), ("party", "stance")])
def test_compare_treats_a_partly_labelled_sample_as_a_smaller_sample(
    results, stratify, dropped_columns
):
    expected = compare(
        results, draw_labelled_sample(results, 120, stratify=stratify, seed=42), by="date"
    )
    labels = draw_labelled_sample(results, 200, stratify=stratify, seed=42).drop(
        columns=dropped_columns
    )
    labels.loc[120:, "label"] = None
    assert_same_tables(compare(results, labels.sort_values("text"), by="date"), expected)
    assert expected.shares["low"].notna().all()


def test_compare_uses_recorded_strata_after_the_predictions_change(results):
    labels = draw_labelled_sample(results, stratify="stance")
    against = get_against_share(results.assign(stance=results["truth"]), labels)
    assert against["share"] == pytest.approx(get_against_share(results, labels)["share"])


def test_compare_requires_assume_random_for_unsampled_labels(results):
    labels = results[["text", "target", "truth"]].rename(columns={"truth": "label"})
    assert get_against_share(results, labels[:200])["method"] == "raw model count"
    assert (
        get_against_share(results, labels[:200], assume_random=True)["method"]
        == "prediction-powered"
    )
    almost_all = get_against_share(results, labels[9:])
    assert almost_all["high"] - almost_all["low"] == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("row_count", "assume_random", "has_intervals"),
    [(200, False, False), (200, True, True), (ROW_COUNT, False, True)],
)
def test_report_gives_f1_intervals_only_for_random_or_complete_labels(
    results, monkeypatch, row_count, assume_random, has_intervals
):
    monkeypatch.setattr("spacy_stance.report.figures.render_data_url", lambda *_: "")
    labels = results[["text", "target", "truth"]].rename(columns={"truth": "label"})[:row_count]
    page = report(results, "page.html", labels=labels, assume_random=assume_random, evidence=False)
    assert (page.validation.overall.macro_f1.low is not None) == has_intervals
    assert ("95% bootstrap" in Path("page.html").read_text("utf-8")) == has_intervals


def memorize_labels(results, labels):
    """Return the results of a model that was tuned on three quarters of `labels`."""
    is_training_text = results["input_row"].isin(labels["result_row"][labels.index % 4 > 0])
    tuned = results.assign(
        stance=results["truth"].where(is_training_text, results["stance"]),
        is_training_text=is_training_text,
    )
    return tuned.assign(
        **{f"p_{stance}": 0.05 + 0.85 * (tuned["stance"] == stance) for stance in STANCES}
    )


@pytest.mark.parametrize("stratify", [(), "stance"])
def test_compare_covers_true_prevalence_with_the_training_sample(results, stratify):
    expected = (results["truth"] == "against").mean()
    samples = [draw_labelled_sample(results, 600, stratify=stratify, seed=i) for i in range(12)]
    shares = pd.DataFrame(
        [get_against_share(memorize_labels(results, labels), labels) for labels in samples]
    )
    # With the memorized scores and only the dev labels, the bias is about 0.05.
    assert shares["share"].mean() == pytest.approx(expected, abs=0.01)
    assert ((shares["low"] < expected) & (expected < shares["high"])).sum() >= 10
    assert set(shares["labelled"]) == {600}


def test_compare_uses_the_scores_of_a_tuned_model_only_with_a_new_sample(results):
    training_sample = draw_labelled_sample(results)
    tuned = memorize_labels(results, training_sample)
    with pytest.warns(InputWarning, match="from the labels alone"):
        against = get_against_share(tuned, training_sample)
    assert against["share"] == pytest.approx((training_sample["label"] == "against").mean())
    with pytest.raises(DataError, match="before the model was changed"):
        sample(tuned, "more.csv", extend=training_sample)
    new_sample = draw_labelled_sample(tuned, seed=1)
    assert_same_tables(
        compare(tuned, new_sample), compare(tuned.drop(columns="is_training_text"), new_sample)
    )


def test_compare_computes_differences_only_between_corrected_shares(results):
    results["party"] = results["party"].where(results.index % 50 > 0, "Tiny")
    shares, differences = compare(results, draw_labelled_sample(results), by="party")
    shares = shares.query("by == 'party' and stance == 'against'").set_index("value")
    assert shares["method"].to_dict()["Tiny"] == "raw model count"
    [difference] = differences.query("stance == 'against'").itertuples()
    assert (difference.value, difference.versus) == ("Left", "Right")
    assert difference.difference == pytest.approx(
        shares["share"]["Left"] - shares["share"]["Right"]
    )


def test_compare_treats_cluster_ids_as_case_sensitive(results):
    labels = draw_labelled_sample(results)
    names = [f"{'aA'[author % 2]}{author // 2}" for author in results["author"]]
    expected = compare(results, labels, cluster="author")
    assert_same_tables(compare(results.assign(author=names), labels, cluster="author"), expected)


def test_compare_excludes_missing_values_from_differences(results):
    results["party"] = np.resize(["A", "B", "NA", "[deleted]", ""], ROW_COUNT)
    with pytest.warns(InputWarning, match=r"360 row\(s\) have a missing value in 'party'"):
        shares, differences = compare(results, by="party")
    assert set(shares["value"]) == {"", "A", "B"}
    assert set(zip(differences["value"], differences["versus"], strict=True)) == {("A", "B")}


def test_compare_rejects_label_options_without_labels(results):
    with pytest.raises(InputError, match="`label_column` describes the labelled file"):
        compare(results, form=LabelledForm(label_column="truth"))


@pytest.mark.parametrize("annotator_count", [1, 2])
def test_sample_with_extend_keeps_the_labels_and_narrows_the_interval(results, annotator_count):
    first = draw_labelled_sample(results, 100)
    assert sample(results, "more.xlsx", 150, extend=[first] * annotator_count) == 150
    extended = pd.read_excel("more.xlsx", engine="openpyxl", dtype={"label": object})
    assert extended["result_row"].is_unique
    assert extended["result_row"][:100].tolist() == first["result_row"].tolist()
    before = get_against_share(results, extended)
    assert before["labelled"] == 100
    extended.loc[100:, "label"] = results["truth"].to_numpy()[extended["result_row"][100:] - 1]
    after = get_against_share(results, extended)
    assert after["labelled"] == 250
    assert after["low"] < (results["truth"] == "against").mean() < after["high"]
    assert after["high"] - after["low"] < 0.65 * (before["high"] - before["low"])
    with pytest.raises(DataError, match="before the model was changed"):
        sample(results.assign(stance=results["truth"]), "other.csv", extend=extended)


@settings(
    max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None
)
@given(
    st.integers(0, 1000),
    st.sampled_from(["csv", "tsv", "jsonl", "parquet", "xlsx"]),
    st.sampled_from(["notes", "p_value", "label_old", "weight"]),
)
def test_compare_ignores_row_order_extra_columns_and_file_format(results, seed, extension, column):
    labels = draw_labelled_sample(results, 150, stratify="party", seed=seed)
    labels.loc[[3, 30, 60], "label"] = ["unsure", None, "unsure"]
    options = {"by": "party", "time": "date", "period": "year", "cluster": "author"}
    expected = compare(results, labels, **options)
    paths = Path(f"results.{extension}"), Path(f"labels.{extension}")
    for path, frame in zip(paths, [results, labels], strict=True):
        frame = frame.sample(frac=1, random_state=seed).astype(object)
        frame.insert(0, column, "favor")
        write_table(path, list(frame), frame.where(frame.notna(), None).to_numpy().tolist())
    assert_same_tables(compare(*paths, **options), expected)
