"""Synonym merging with the pretrained "fast" model."""

import pytest

from spacy_stance.discovery.keyphrases import Keyphrase
from spacy_stance.discovery.retrieval import TopicIndex
from spacy_stance.discovery.synonyms import merge_synonyms
from spacy_stance.discovery.tokenization import tokenize_text
from spacy_stance.jobs.model import load_model


@pytest.fixture(scope="module")
def merge_names():
    """Give every keyphrase the same context, so that only the names differ."""
    detector = load_model("fast").detector

    def run_merge(*names):
        phrases = [
            Keyphrase(name, tuple(name.lower().split()), "en", {index}, 1.0)
            for index, name in enumerate(names)
        ]
        topic_index = TopicIndex([tokenize_text("politics", "en")] * len(names))
        result = merge_synonyms(phrases, topic_index, detector)
        return {phrase.name: (phrase.paraphrases, phrase.text_indices) for phrase in result}

    return run_merge


def test_merge_synonyms_merges_equivalent_names(merge_names):
    assert merge_names("nuclear power", "Hillary", "nuclear energy", "Hillary Clinton") == {
        "nuclear power": (["nuclear energy"], {0, 2}),
        "Hillary Clinton": ([], {1, 3}),
    }
    assert merge_names("health care", "healthcare") == {"health care": (["healthcare"], {0, 1})}
    assert merge_names("feminists", "feminism") == {"feminism": (["feminists"], {0, 1})}


@pytest.mark.parametrize(
    "names",
    [
        ("guns", "gun control"),
        ("abortion", "abortion ban"),
        ("equality", "inequality"),
        ("legalization", "prohibition"),
        ("legal immigration", "illegal immigration"),
        ("Trump", "Impeach Trump"),
        ("Trump", "Trump's campaign"),
        ("Democrats", "Republicans"),
        ("Bill Clinton", "Hillary Clinton"),
        ("animal cloning", "human cloning"),
    ],
)
def test_merge_synonyms_separates_antonyms_and_distinct_entities(merge_names, names):
    assert set(merge_names(*names)) == set(names)
