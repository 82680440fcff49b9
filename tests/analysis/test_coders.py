"""`sample` and `agreement`: from a stratified sample to one adjudicated file of labels."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from spacy_stance.analysis import evaluate, predict, sample
from spacy_stance.analysis.coders import agreement
from spacy_stance.analysis.study import compare
from spacy_stance.annotations.labelled import read_labelled
from spacy_stance.errors import DataError, InputError, InputWarning
from spacy_stance.estimation.krippendorff import compute_krippendorff_alpha
from spacy_stance.report import report
from tests.jobs.stub_pipeline import write_csv

LABELS = ["favor", "against", "neutral"]


@pytest.fixture
def results(keywords):
    """Results on coal with 20 `favor`, 10 `against` and 170 `neutral` predictions."""
    verbs = ["love"] * 20 + ["hate"] * 10 + ["saw"] * 170
    rows = [[f"={verb} {i}", "AB"[i % 2]] for i, verb in enumerate(verbs)]
    write_csv("in.csv", [["text", "party"], *rows])
    predict("in.csv", "results.csv", "coal")
    return "results.csv"


def annotate_workbook(path):
    rows = pd.read_excel(path, engine="openpyxl")
    verbs = rows["text"].str[1:].str.split().str[0]
    return rows.assign(label=verbs.map({"love": "favor", "hate": "against", "saw": "neutral"}))


def test_sample_allocates_strata_equally_and_weights_restore_their_sizes(results):
    sample(results, "small.xlsx", 30, stratify="stance")
    sample(results, "large.xlsx", 60, stratify=["stance"])
    small, large = annotate_workbook("small.xlsx"), annotate_workbook("large.xlsx")
    assert small.equals(large[:30])
    assert large["label"].value_counts().to_dict() == {"neutral": 30, "favor": 20, "against": 10}
    large[:45].sort_values("text").to_csv("labels.csv", sep=";", index=False)
    result = read_labelled("labels.csv", LABELS)
    totals = pd.Series(result.weights).groupby([row.label for row in result.rows]).sum()
    assert totals.to_dict() == pytest.approx({"favor": 20, "against": 10, "neutral": 170})
    shares = compare(results, "labels.csv").shares
    assert shares["share"].tolist() == pytest.approx([0.1, 0.05, 0.85], abs=0.01)


def test_evaluate_and_report_estimate_f1_of_rows_with_a_definite_label(results):
    sample(results, "a.xlsx", 60, stratify="stance")
    rows = annotate_workbook("a.xlsx")
    # The 30 sampled neutral predictions represent 170 rows: 85 unsure, 17 favor and 68 neutral.
    rows.loc[rows["label"] == "neutral", "label"] = ["unsure"] * 15 + ["favor"] * 3 + ["none"] * 12
    rows.to_csv("labels.csv", index=False)
    page = report(results, "page.html", labels="labels.csv", examples="none")
    for scores in (evaluate("labels.csv").overall, page.validation.overall):
        assert scores.f1["favor"].value == pytest.approx(2 * 20 / (2 * 20 + 17))
    assert "F1 describes only pairs with a definite label" in Path("page.html").read_text("utf-8")


def test_compare_omits_intervals_if_sampling_weights_are_missing(results):
    sample(results, "a.xlsx", 45, stratify="stance")
    rows = annotate_workbook("a.xlsx")
    for labels, message in [
        (rows[["result_row", "text", "target", "label"]], "does not say how it was drawn"),
        (rows.drop(columns=["result_stratum", "result_stratum_rows"]), "columns are missing"),
        (rows[rows["label"] != "neutral"], "strata where they have no label"),
    ]:
        with pytest.warns(InputWarning) as caught:
            assert compare(results, labels).shares["low"].isna().all()
        assert any(message in str(warning.message) for warning in caught)


@pytest.mark.parametrize("stratify", ["party", ()])
def test_compare_rejects_samples_with_different_strata(results, stratify):
    sample(results, "a.xlsx", 45, stratify="stance")
    sample(results, "b.xlsx", 45, stratify=stratify)
    with pytest.raises(DataError, match="the same strata"):
        compare(results, [annotate_workbook("a.xlsx"), annotate_workbook("b.xlsx")])


def test_sample_rejects_n_that_is_too_small_for_the_strata(results):
    with pytest.raises(InputError, match="6 strata, which need 30 rows"):
        sample(results, "d.csv", 29, stratify=["stance", "party"])


def test_sample_workbook_has_validation_instructions_and_hidden_strata(results):
    sample(results, "labels.xlsx", 15, stratify="stance")
    sheet, instructions = openpyxl.load_workbook("labels.xlsx")
    [drop_down] = sheet.data_validations.dataValidation
    assert (str(drop_down.sqref), drop_down.formula1) == ("D2:D16", "Instructions!$A$3:$A$7")
    assert [cell.value for [cell] in instructions["A3:A7"]] == [*LABELS, "unrelated", "unsure"]
    assert (sheet["B2"].data_type, sheet["B2"].alignment.wrap_text) == ("s", True)
    assert sheet.column_dimensions["B"].width > 80
    assert (sheet["E1"].value, sheet.column_dimensions["E"].hidden) == ("result_stratum", True)


def test_agreement_merges_annotator_files_for_adjudication(results):
    sample(results, "labels.xlsx", 30, stratify="stance")
    ann = annotate_workbook("labels.xlsx")
    ann.loc[0, "label"] = "unsure"
    bob = ann.copy()
    disputed = bob.index[bob["label"] == "favor"][-1]
    bob.loc[disputed, "label"] = "against"
    ann.to_csv("ann.csv", index=False)
    bob[::-1].to_csv("bob.csv", index=False)

    result = agreement(["ann.csv", "bob.csv"], "all.xlsx")
    assert (result.coders, result.shared) == ({"ann": 30, "bob": 30}, 30)
    assert (result.unsettled, result.ties, result.unsure) == (1, 1, 1)
    assert result.alpha == compute_krippendorff_alpha(zip(ann["label"], bob["label"], strict=True))
    assert agreement(["ann.csv", "all.xlsx"]).alpha == result.alpha
    assert len(read_labelled("all.xlsx", LABELS).rows) == 28
    tied = compare(results, "all.xlsx").shares
    assert tied.equals(compare(results, ["ann.csv", "bob.csv"]).shares)
    assert set(tied["labelled"]) == {29}

    merged = pd.read_excel("all.xlsx", engine="openpyxl", dtype=object)
    assert merged.loc[0, ["label_ann", "label_bob"]].tolist() == ["favor", "against"]
    merged.loc[0, "settled"] = "favor"
    assert agreement(merged).unsettled == 0
    adjudicated = compare(results, merged).shares
    pd.testing.assert_frame_equal(adjudicated, compare(results, "ann.csv").shares)
    assert (
        compare(results, "bob.csv").shares["share"][0] < tied["share"][0] < adjudicated["share"][0]
    )
    with pytest.raises(DataError, match="is an input"):
        agreement(["ann.csv", "bob.csv"], "ann.csv", overwrite=True)


def test_agreement_csv_round_trips_formula_like_texts(tmp_path):
    rows = pd.DataFrame({"text": ["@ann No!"], "target": "-ism", "label": "against"})
    agreement([rows, rows], tmp_path / "all.csv")
    assert "'@ann" in (tmp_path / "all.csv").read_text(encoding="utf-8")
    [row] = read_labelled(tmp_path / "all.csv", LABELS).rows
    assert (row.text, row.target) == ("@ann No!", "-ism")


@pytest.mark.usefixtures("keywords")
def test_sample_workbook_stores_xml_markup_as_text():
    """XlsxWriter 3.2 writes a text in `<r>` tags as raw rich-text XML."""
    texts = ["<r>Coal & <B>gas</r>", "<r><t>Ban coal</t></r>"]
    write_csv("in.csv", [["text"], *([text] for text in texts)])
    predict("in.csv", "results.csv", "coal")
    sample("results.csv", "labels.xlsx")
    assert set(pd.read_excel("labels.xlsx", engine="openpyxl")["text"]) == set(texts)
