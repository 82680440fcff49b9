"""Keyphrase extraction."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.discovery.keyphrases import extract_keyphrases
from spacy_stance.discovery.tokenization import tokenize_text


def extract_phrases(texts, language="en"):
    tokens = {index: tokenize_text(text, language) for index, text in enumerate(texts)}
    return {phrase.name: phrase for phrase in extract_keyphrases(tokens, language, min_count=2)}


def find_mentions(texts, language="en"):
    phrases = extract_phrases(texts, language)
    return {name: sorted(phrase.text_indices) for name, phrase in phrases.items()}


def test_extract_keyphrases_omits_nested_and_generic_phrases():
    texts = [
        "The death penalty is a bad idea, and people know it.",
        "People like the death penalty, which is a good idea.",
        "Death penalty? We support that.",
        "We support those people.",
    ]
    assert find_mentions(texts) == {"death penalty": [0, 1, 2]}


def test_extract_keyphrases_counts_hashtags_as_mentions_but_not_names():
    texts = [
        "I like Hillary Clinton #tcot #WakeUpAmerica",
        "Not Hillary Clinton again #tcot #WakeUpAmerica",
        "No more #hillaryclinton",
        "Go away @HillaryClinton https://example.com/cloning https://example.com/cloning",
    ]
    assert find_mentions(texts) == {"Hillary Clinton": [0, 1, 2, 3]}


@pytest.mark.parametrize(
    ("texts", "name"),
    [
        (["Cloning is wrong.", "We need cloning."], "cloning"),
        (["Keep freedom of speech!", "I like freedom of speech."], "freedom of speech"),
        (["Payday loans trap us.", "So payday loans trap us."], "payday loans"),
        (["I like Bowling Green.", "Bowling Green is dull."], "Bowling Green"),
        (["Defend women's rights.", "I like women’s rights."], "women's rights"),
    ],
)
def test_extract_keyphrases_finds_english_noun_phrases(texts, name):
    assert find_mentions(texts)[name] == [0, 1]


@pytest.mark.parametrize(
    ("language", "texts", "name"),
    [
        ("es", ["Odiamos la energía nuclear.", "Odiamos a la energía nuclear."], "energía nuclear"),
        ("fr", ["Non à l'avortement.", "L'avortement, oui."], "avortement"),
        ("de", ["Ich hasse die Atomkraft.", "Atomkraft hasse ich."], "Atomkraft"),
        ("zh", ["我的素质教育。", "素质教育是我的。"], "素质教育"),
    ],
)
def test_extract_keyphrases_supports_other_languages(language, texts, name):
    assert find_mentions(texts, language) == {name: [0, 1]}


@given(st.text(max_size=60), st.sampled_from(["en", "fr", "zh", "xx"]))
def test_extract_keyphrases_returns_valid_names_for_any_text(text, language):
    for name in find_mentions([text, text], language):
        assert name.strip() and "|" not in name


@pytest.mark.parametrize(
    ("modifiers", "expected"),
    [(["high"] * 3, "high speed internet"), (["high", "low", "good"], "speed internet")],
)
def test_extract_keyphrases_completes_fragment_with_its_usual_modifier(modifiers, expected):
    texts = [f"I like {modifier} speed internet." for modifier in modifiers]
    assert find_mentions(texts) == {expected: [0, 1, 2]}


def test_extract_keyphrases_names_phrase_by_its_uses_as_head():
    texts = ["I hate the drug trade.", "I hate drug gangs.", "I hate drugs."]
    assert find_mentions(texts) == {"drugs": [0, 1, 2]}
