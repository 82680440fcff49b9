from pathlib import Path

import pandas as pd
import pytest

from spacy_stance.analysis import pilot, piloting
from spacy_stance.errors import DataError, InputError
from tests.jobs.stub_pipeline import SPANISH, write_csv, write_posts

pytestmark = pytest.mark.usefixtures("keywords")


def test_pilot_compares_paraphrases(keywords):
    predict_stance = keywords.predict_stance
    keywords.predict_stance = lambda text, target: predict_stance(
        text.replace("saw", target), "coal"
    )
    texts = ["I love it", "I love it", "I hate it", "I saw it", "", SPANISH]
    keywords.is_english_only = True
    result = pilot(pd.DataFrame({"text": texts}), {"coal": ["pits", "love"]})
    assert (result.rows, result.sampled) == (5, 5)
    assert "1 drawn row(s) are in another language" in result.notes[0]
    coal = result.targets["coal"]
    assert coal.shares == coal.wording_shares["pits"]
    assert coal.shares == {"favor": 0.5, "against": 0.25, "neutral": 0.25}
    assert coal.wording_shares["love"] == {"favor": 0.75, "against": 0.25, "neutral": 0}
    assert coal.wording_differs == {"coal": 0, "pits": 0, "love": 0.25}
    assert (coal.rows, coal.disagreement) == (4, 0.25)
    assert list(coal.examples.values()) == [["I love it"], ["I hate it"], ["I saw it"]]
    assert coal.disputed == {"I saw it": {"coal": "neutral", "pits": "neutral", "love": "favor"}}


def test_pilot_samples_the_entire_file_deterministically(keywords):
    write_csv("in.csv", [["text"], *([f"I {('love', 'hate')[i // 500]} {i}"] for i in range(1000))])
    first, repeated, other = (pilot("in.csv", "coal", 100, seed=seed) for seed in (0, 0, 1))
    assert first.targets == repeated.targets != other.targets
    assert first.targets["coal"].shares["favor"] == pytest.approx(0.5, abs=0.15)
    assert len(set(keywords.predicted_pairs)) <= 200
    assert list(Path().iterdir()) == [Path("in.csv")]


def test_pilot_time_estimate_counts_loading_and_duplicate_texts_once(keywords, monkeypatch):
    """With this mock clock, loading takes a minute and each distinct pair a second."""
    monkeypatch.setattr(
        piloting,
        "perf_counter",
        lambda: 60 * bool(keywords.predicted_pairs) + len(set(keywords.predicted_pairs)),
    )
    write_csv("in.csv", [["text"], *([f"post {i % 400:03}"] for i in range(1200))])
    seconds = pilot("in.csv", {"coal": ["pits"]}, 100).seconds
    assert seconds == pytest.approx(60 + 400 * 2, rel=0.02)


def test_pilot_rejects_an_empty_sample():
    write_posts("in.csv", 3)
    with pytest.raises(InputError, match="got 0"):
        pilot("in.csv", "coal", 0)
    with pytest.raises(DataError, match="no row with a text"):
        pilot(pd.DataFrame({"text": [None]}), "coal")
