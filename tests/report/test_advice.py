"""The warnings, the claims section, the row export, and the omission of uncorrected groups."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from spacy_stance.analysis import sample
from spacy_stance.errors import InputError
from spacy_stance.report import charts, report
from spacy_stance.study.shares import RAW, Share

STANCES = np.array(["favor", "against", "neutral"])

pytestmark = pytest.mark.usefixtures("no_charts")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_results(target, truth, predicted):
    scores = 0.05 + 0.85 * np.eye(3)[predicted]
    columns = {f"p_{stance}": scores[:, index] for index, stance in enumerate(STANCES)}
    texts = [f"post {index}" for index in range(len(truth))]
    party = np.resize(["A", "B"], len(truth))
    frame = pd.DataFrame({"text": texts, "party": party, "truth": STANCES[truth], "target": target})
    return frame.assign(stance=STANCES[predicted], **columns, stance_relevance=0.9)


def write_report(results, sample_size=0, **options):
    if sample_size:
        sample(results, "labels.csv", sample_size)
        rows = pd.read_csv("labels.csv")
        options["labels"] = rows.assign(label=results["truth"].to_numpy()[rows["result_row"] - 1])
    result = report(results, "page.html", evidence=False, **options)
    return result, Path("page.html").read_text(encoding="utf-8")


@pytest.fixture
def two_targets():
    """The predictions are correct on coal, and always neutral on tea."""
    truth = np.arange(1500) % 3
    return pd.concat(
        [make_results("coal", truth, truth), make_results("tea", truth, 0 * truth + 2)]
    )


def test_report_warns_about_target_with_low_f1(two_targets):
    result, page = write_report(two_targets, 300, by="party", margin=0.04)
    failure, next_step = result.advice
    assert "failed on “tea”" in failure
    assert "texts against is 0.00. It did not narrow the interval." in failure
    assert "adapt" in next_step
    assert page.index("The model failed") < page.index('class="findings"')
    coal, tea = result.precision
    assert coal.margin < coal.margin_without_model / 3
    assert (coal.needed_labels, tea.saved_labels) == (0, 0)
    assert coal.saved_labels > 800
    # Wald's formula with a finite population: 1 / (0.04² / (1.96² · 2/9) + 1 / 1500) = 394.
    assert tea.labelled + tea.needed_labels == pytest.approx(394, rel=0.1)
    assert "party: A and B" in page
    assert "1.00 on “coal” (1.00 in favor, 1.00 against" in result.methods.paragraph
    assert {example.label for example in result.examples["coal"]} == {"favor", "against"}


def test_report_shows_on_topic_shares_only_if_estimator_matches_totals(two_targets):
    caption = "Of the texts that are about the target"
    assert caption in write_report(two_targets)[1]
    assert caption not in write_report(two_targets, 100, overwrite=True)[1]


def test_report_omits_raw_groups_from_corrected_chart(two_targets):
    two_targets["party"] = np.where(np.arange(3000) % 100, two_targets["party"], "Tiny")
    result, page = write_report(two_targets, 200, by="party")
    assert [group[0].value for group in result.stance_sections[1].cards[0].groups] == ["A", "B"]
    assert "Left out: 1 group" in page
    assert "Tiny" not in page


def test_report_exports_one_row_per_prediction(two_targets):
    write_report(two_targets, 300, by="party", cluster="text", export="rows.csv")
    rows = pd.read_csv("rows.csv")
    assert rows["party"].tolist() == two_targets["party"].tolist()
    assert rows["inclusion_probability"].unique().tolist() == [0.1]
    assert rows["cluster"].nunique() == 1500
    is_sampled = rows["sampled"].to_numpy() == 1
    assert rows["label"].dropna().tolist() == two_targets["truth"][is_sampled].tolist()
    with pytest.raises(InputError, match="a file of the report"):
        write_report(two_targets, export="page.shares.csv", overwrite=True)


@pytest.mark.parametrize(
    ("sample_size", "method"), [(0, RAW), (100, RAW), (2000, "prediction-powered")]
)
def test_report_ranks_claims_by_non_neutral_count(sample_size, method):
    counts = {"We need more parks.": [18, 2, 980], "Traffic must be fixed.": [30, 60, 910]}
    labels = {claim: np.repeat([0, 1, 2], sizes) for claim, sizes in counts.items()}
    results = pd.concat(make_results(claim, truth, truth) for claim, truth in labels.items())
    result, page = write_report(results, sample_size)
    assert [(claim[0].target, claim[0].rows) for claim in result.claims] == [
        ("Traffic must be fixed.", 90),
        ("We need more parks.", 20),
    ]
    shares = [share for claim in result.claims for share in claim]
    assert [share.share for share in shares] == pytest.approx([1 / 3, 2 / 3, 0.9, 0.1])
    assert set(pd.read_csv("page.claims.csv")["method"]) == {method}
    assert ("take a side" in result.findings[0]) == (sample_size != 100)
    assert "<h2>Claims" in page


def test_build_line_chart_labels_ticks_with_quarter_names():
    days = ["2023-10-01", "2024-01-01"]
    series = [
        [Share("", "date (quarter)", d, "favor", 9, 0, 0.5, RAW, 0.5, period=d)] for d in days
    ]
    axes = Figure().subplots()
    charts.build_line_chart("", {"": series}).draw_panel(axes, 0)
    assert [label.get_text() for label in axes.get_xticklabels()] == ["Q4\n2023", "Q1\n2024"]
