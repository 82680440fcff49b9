import re
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import pytest

from spacy_stance.analysis import predict, sample
from spacy_stance.errors import DataError, ModelError
from spacy_stance.report import report
from tests.jobs.stub_pipeline import annotate_sample, read_csv, write_csv, write_posts


@pytest.fixture(autouse=True)
def results(keywords):
    write_posts("in.csv", 300)
    predict("in.csv", "results.csv", "coal")


def read_page():
    return Path("page.html").read_text(encoding="utf-8")


def test_sample_is_seeded_extensible_and_omits_predictions():
    for name, n, seed in [("a.csv", 20, 0), ("b.csv", 30, 0), ("c.csv", 20, 1)]:
        assert sample("results.csv", name, n, seed=seed) == n
    assert read_csv("a.csv") == read_csv("b.csv")[:20] != read_csv("c.csv")
    assert list(read_csv("a.csv")[0]) == ["result_row", "text", "target", "label", "result_draw"]
    assert sample("results.csv", "all.csv", 999) == 300
    with pytest.raises(DataError, match="already exists"):
        sample("results.csv", "a.csv")


def test_report_marks_shares_as_raw_without_labels():
    report("results.csv", "page.html")
    assert "These are raw model counts" in read_page()
    assert '<mark title="0.88">I love it.</mark>' in read_page()
    shares = [
        (row["method"], float(row["share"]), row["low"]) for row in read_csv("page.shares.csv")
    ]
    assert shares == [("raw model count", 1 / 3, "")] * 3


def test_report_corrects_shares_of_groups_above_min_label_count():
    sample("results.csv", "labels.csv", 100)
    annotate_sample("labels.csv")
    result = report(
        "results.csv", "page.html", labels="labels.csv", by=["party", "id"], time="date"
    )
    favor = result.shares[0]
    assert (favor.stance, favor.labelled, favor.raw_share) == ("favor", 100, 1 / 3)
    assert favor.raw_share < favor.low < 2 / 3 < favor.high
    assert f"{favor.low:.1%}–{favor.high:.1%}" in read_page()
    assert float(read_csv("page.shares.csv")[0]["low"]) == favor.low
    assert {(share.by, share.low is None) for share in result.shares} == {
        ("", False),
        ("party", False),
        ("id", True),
        ("date (week)", False),
        ("party × date (week)", False),
        ("party × date (week)", True),
        ("id × date (week)", True),
    }
    assert "the 12 commonest of 300 values" in read_page()
    assert "Confusion matrix" in read_page()


def test_report_plots_target_with_single_or_missing_date():
    write_csv("in.csv", [["text", "target", "date"], ["a", "coal", "2024-01-02"], ["b", "tea", ""]])
    predict("in.csv", "out.csv")
    result = report("out.csv", "page.html", time="date")
    assert {share.value for share in result.shares if share.by} == {"2024-01-02", ""}


def test_report_matches_unsampled_labels_by_text_with_warning():
    write_csv("labels.csv", [["text", "target", "label"], ["I love it. Post 0", "Coal", "pro"]])
    assert report("results.csv", "page.html", labels="labels.csv").shares[0].labelled == 1
    assert "was not drawn by" in read_page()


def test_report_rejects_sample_from_mismatched_results():
    predict("in.csv", "other.csv", "tea")
    sample("other.csv", "labels.csv")
    annotate_sample("labels.csv")
    with pytest.raises(DataError, match=r"labels\.csv, row 2: .*not in results\.csv"):
        report("results.csv", "page.html", labels="labels.csv")


def test_report_rejects_evidence_model_with_different_weights(keywords):
    predict("in.csv", "own.csv", "coal", model="my-model")
    keywords.model_id = "retrained"
    for results, model in [("own.csv", None), ("results.csv", "fast")]:
        with pytest.raises(ModelError, match="evidence=False"):
            report(results, "page.html", model=model)
    report("own.csv", "page.html", evidence=False)
    assert "<mark title" not in read_page()


def test_report_skips_evidence_if_pretrained_weights_changed(keywords):
    keywords.model_id = "the next release"
    assert "another release" in report("results.csv", "page.html").notes[0]
    assert "<mark title" not in read_page()


def test_report_escapes_user_text_in_html_svg_and_csv():
    payload = '=<script>alert("$\\x$")</script>\x1b'
    write_csv(
        "in.csv", [["text", "<script>"], *([f"{payload} love {i}", payload] for i in range(12))]
    )
    predict("in.csv", "out.csv", payload)
    sample("out.csv", "labels.csv")
    assert read_csv("labels.csv")[0]["text"].startswith("'=")
    annotate_sample("labels.csv")
    report("out.csv", "page.html", labels="labels.csv", by="<script>", title=payload)
    assert "<script" not in read_page()
    assert read_csv("page.shares.csv")[0]["target"] == "'" + payload
    sources = re.findall(r'(?:src|srcset|href)="([^"]*)"', read_page())
    assert len(sources) == 4
    for source in sources:
        svg = ElementTree.fromstring(b64decode(source.removeprefix("data:image/svg+xml;base64,")))
        assert not any("script" in element.tag for element in svg.iter())


def test_report_and_sample_read_format_1_and_reject_later_format():
    Path("old.csv").write_text("post,target,stance,p_yes,p_no\nfine,tea,yes,0.9,0.1\n,tea,,,\n")
    assert sample("old.csv", "a.csv", text_column="post") == 1
    Path("old.csv.meta.json").write_text('{"format_version": 1, "text_column": "post"}')
    assert [share.share for share in report("old.csv", "page.html").shares] == [1, 0]
    Path("old.csv.meta.json").write_text('{"format_version": 2}')
    with pytest.raises(DataError, match="later release"):
        sample("old.csv", "b.csv")
