"""Ranking and deduplication of topics."""

import re

import pytest

from spacy_stance.discovery.corpus import Corpus
from spacy_stance.discovery.counting import StanceGroups
from spacy_stance.discovery.keyphrases import Keyphrase
from spacy_stance.discovery.topics import discover_topics, remove_duplicate_phrases
from tests.discovery.stub_detector import StubDetector


def list_topics(texts, detector=None, language="en"):
    corpus = Corpus(texts, [language] * len(texts), warnings=[])
    return discover_topics(corpus, detector or StubDetector(), top=50, progress=None).targets


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [("live in", ["coal", "Elm Grove"]), ("believe in", ["Elm Grove", "coal"])],
)
def test_discover_topics_ranks_locations_below_issues(phrase, expected):
    texts = [f"{subject} {phrase} Elm Grove." for subject in ("I", "We", "You")]
    detector = StubDetector({(text, "Elm Grove"): ("favor", 0.9) for text in texts})
    topics = list_topics([*texts, "I like coal."], detector)
    assert [topic.target for topic in topics] == expected


def test_discover_topics_merges_abbreviation_into_full_form():
    texts = ["I like Elm Grove.", "We like EG."]
    detector = StubDetector({(text, "Elm Grove"): ("favor", 0.9) for text in texts})
    [topic] = list_topics(texts, detector)
    assert (topic.target, topic.wordings, topic.favor, topic.mentions) == ("Elm Grove", "", 2, 2)


@pytest.mark.parametrize(
    ("first", "second", "second_count", "second_side", "expected"),
    [
        ("traffic flow", "traffic congestion", 6, "favor", ["traffic flow"]),
        ("downtown", "downtown area", 2, "favor", ["downtown"]),
        ("WKU", "WKU campus", 2, "favor", ["WKU"]),
        ("marriage", "gay marriage", 6, "favor", ["marriage", "gay marriage"]),
        ("climate", "climate change", 6, "favor", ["climate", "climate change"]),
        ("gun rights", "gun control", 6, "against", ["gun rights", "gun control"]),
        ("crime", "murder", 6, "favor", ["crime", "murder"]),
    ],
)
def test_remove_duplicates_requires_shared_word_and_same_stances(
    first, second, second_count, second_side, expected
):
    phrases, groups = [], {}
    for name, count, side in [(first, 10, "favor"), (second, second_count, second_side)]:
        phrases.append(Keyphrase(name, tuple(name.split()), "en", set(range(count)), 1.0))
        groups[name] = StanceGroups()
        groups[name].scores[side] = dict.fromkeys(range(count), 0.9)
    assert [phrase.name for phrase in remove_duplicate_phrases(phrases, groups)] == expected


class FavorDetector(StubDetector):
    """Predicts favor for every pair, so that every keyphrase is listed."""

    def predict_stance(self, text, target):
        self.overrides[text, target] = ("favor", 0.9)
        return super().predict_stance(text, target)


@pytest.mark.parametrize("language", ["en", "es"])
@pytest.mark.parametrize(
    "personal_data",
    [
        "Zelda.Quimby@example.org",
        "quimby@www.example.org",
        "@ZeldaQuimby",
        "@zelda-Quimby",
        "RT @zelda.Quimby.social:",
        "u/Quimby",
        "example.org/Quimby",
        "tel-202-555-0143",
        "@田中",
    ],
)
def test_discover_topics_outputs_no_personal_data(personal_data, language):
    topics = list_topics([f"Coal, la {personal_data} , la Coal"], FavorDetector(), language)
    assert any("Coal" in topic.target for topic in topics)
    assert not re.search("zelda|quimby|0143|田中", str(topics), re.IGNORECASE)


def test_discover_topics_counts_handle_as_mention():
    [topic] = list_topics(["I like coal.", "@coal"])
    assert (topic.target, topic.mentions) == ("coal", 2)
