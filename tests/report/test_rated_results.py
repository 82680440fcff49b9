"""Reports of the output of `rate`, and evidence for targets with paraphrases."""

from pathlib import Path

import pandas as pd
import pytest

from spacy_stance.analysis import evaluate, predict, rate, sample
from spacy_stance.report import report
from spacy_stance.tables import open_table
from spacy_stance.tables.metadata_file import get_metadata_path
from tests.jobs.stub_pipeline import annotate_sample, read_csv, write_csv, write_posts

pytestmark = pytest.mark.usefixtures("keywords")


@pytest.mark.parametrize("exact", [False, True])
def test_open_table_round_trips_texts_written_by_rate(exact):
    texts = ["=1+1 haha", "'@you"]
    write_csv("in.csv", [["text"], *([text] for text in texts)])
    rate("in.csv", "rated.csv", exact=exact)
    assert (read_csv("rated.csv")[0]["text"] == texts[0]) == exact
    assert [row.cells[0] for row in open_table("rated.csv").rows()] == texts


def test_rate_preserves_stance_metadata():
    write_posts("in.csv", 6)
    predict("in.csv", "results.csv", {"coal": ["pits"], "tea": []}, model="large", about="mines")
    rate("results.csv", "rated.csv", model="fast")
    plain = report("results.csv", "plain.html")
    rated = report("rated.csv", "rated.html")
    assert rated.metadata == plain.metadata
    assert (rated.shares, rated.examples, rated.notes) == (plain.shares, plain.examples, [])
    assert rated.methods.paragraph.startswith(plain.methods.paragraph)
    assert rated.ratings.groups[0].rows == 6
    sample("rated.csv", "labels.csv")
    annotate_sample("labels.csv")
    assert evaluate("labels.csv", results="rated.csv").model == "large"


def test_report_does_not_use_rater_name_as_stance_model():
    write_csv("in.csv", [["post"], ["I love it"]])
    predict("in.csv", "results.csv", "coal", text_column="post")
    get_metadata_path(Path("results.csv")).unlink()
    rate("results.csv", "rated.csv", text_column="post", model="fast")
    result = report("rated.csv", "page.html")
    assert "fast" not in result.methods.paragraph
    assert "no metadata file names the stance model" in result.notes[0]
    assert report("rated.csv", "marked.html", model="base").examples["coal"][0].evidence


def test_report_averages_evidence_over_paraphrases(keywords):
    predict_stance = keywords.predict_stance
    # The second sentence is non-neutral only for the paraphrase.
    keywords.predict_stance = lambda text, target: predict_stance(
        "love" if target in text else "saw" + "." * (20 - len(target) - 3), target
    )
    write_csv("in.csv", [["text"], ["It rains. Keep the mines."]])
    predict("in.csv", "results.csv", {"coal": ["mines"]})
    [example] = report("results.csv", "page.html").examples["coal"]
    [evidence] = example.evidence
    assert evidence.text == "Keep the mines."
    assert evidence.score == pytest.approx((0.2 + 0.78) / 2)


def test_report_counts_missing_first_text_as_unrated():
    posts = pd.DataFrame({"text": [None, "haha", None]}, index=[7, 7, 2])
    ratings = report(rate(posts, progress=lambda *_: None), "page.html").ratings
    assert (ratings.groups[0].rows, ratings.unrated) == (1, 2)
