"""Claim discovery."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from spacy_stance.discovery.claims import MAX_CLAIMS_PER_TEXT, discover_claims, select_exemplars
from spacy_stance.discovery.corpus import Corpus
from spacy_stance.jobs.model import load_model
from tests.discovery.stub_detector import StubDetector


def list_claims(texts, detector=None, top=50, language="en"):
    corpus = Corpus(texts, [language] * len(texts), warnings=[])
    return discover_claims(corpus, detector or StubDetector(), top, progress=None).targets


def count_stances(*args, **kwargs):
    return {claim.target: (claim.favor, claim.against) for claim in list_claims(*args, **kwargs)}


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 4)))
def test_select_exemplars_matches_naive_greedy_selection(similarities):
    expected = []
    while len(expected) < 3:
        covered = similarities[expected].max(axis=0, initial=0)
        totals = [np.maximum(row, covered).sum() for row in similarities]
        if max(totals) == covered.sum():
            break
        expected.append(totals.index(max(totals)))
    assert select_exemplars(similarities, max_count=3) == expected


def test_discover_claims_ranks_by_non_neutral_text_count():
    texts = ["Allow casinos.", "We need sidewalks.", "I like sidewalks.", "No sidewalks.", "Rain."]
    expected = [("We need sidewalks", (2, 1)), ("Allow casinos", (1, 0))]
    assert list(count_stances(texts).items()) == expected
    assert list(count_stances(texts, top=1).items()) == expected[:1]


def test_discover_claims_merges_mutual_support_and_separates_opposition():
    texts = ["Build sidewalks.", "We need wide sidewalks.", "Ban ugly sidewalks."]
    texts += [f"Rain {n}." for n in range(20)]
    favor_counts = {frozenset({c.target, c.merged_claims}): c.favor for c in list_claims(texts)}
    assert favor_counts == {
        frozenset({"Build sidewalks", "We need wide sidewalks"}): 2,
        frozenset({"Ban ugly sidewalks", ""}): 1,
    }


def test_discover_claims_ignores_low_probability_predictions():
    detector = StubDetector({("Sidewalks exist.", "We need sidewalks"): ("favor", 0.8)})
    texts = ["We need sidewalks.", "Sidewalks exist."]
    assert count_stances(texts, detector) == {"We need sidewalks": (1, 0)}


def test_discover_claims_ignores_opposition_that_is_not_symmetric():
    complaint = "The sidewalks are not lit."
    detector = StubDetector({("We need sidewalks", complaint): ("neutral", 0.9)})
    assert count_stances(["We need sidewalks.", complaint], detector) == {
        "We need sidewalks": (1, 0)
    }


CLAIM = "We need wide sidewalks"
SOURCE = f"{CLAIM}, because I walk."


@pytest.mark.parametrize(
    ("text", "reverse_score", "is_paraphrase"),
    [
        ("I like wide sidewalks.", 0.9, True),
        ("I like wide sidewalks.", 0.8, False),
        ("I like sidewalks.", 0.9, False),
        ("I like wide sidewalks, owls, boats, kites, lamps, bins, ramps and maps.", 0.9, False),
    ],
    ids=["paraphrase", "low reverse score", "low coverage", "low similarity"],
)
def test_discover_claims_quotes_paraphrase_or_source(text, reverse_score, is_paraphrase):
    detector = StubDetector({(CLAIM, text): ("favor", reverse_score)})
    [claim] = list_claims([SOURCE, text], detector)
    assert (claim.favor, claim.example_favor) == (2, text if is_paraphrase else SOURCE)


@pytest.mark.parametrize(
    ("text", "reverse_score", "expected"),
    [
        ("I hate wide sidewalks.", 0.9, (1, "I hate wide sidewalks.")),
        ("I hate wide sidewalks.", 0.8, (0, "")),
        ("I hate sidewalks.", 0.9, (0, "")),
    ],
    ids=["contradiction", "low reverse score", "low coverage"],
)
def test_discover_claims_counts_and_quotes_only_contradictions(text, reverse_score, expected):
    detector = StubDetector({(CLAIM, text): ("against", reverse_score)})
    [claim] = list_claims([SOURCE, text], detector)
    assert (claim.against, claim.example_against) == expected


def test_discover_claims_quotes_long_text_by_its_nearest_sentence():
    [claim] = list_claims(["The weather was fine. " * 30 + SOURCE])
    assert claim.example_favor == SOURCE


@pytest.mark.parametrize("prefix", ["", "The weather was fine. " * 30], ids=["short", "long"])
def test_discover_claims_masks_personal_data_in_quotes(prefix):
    [claim] = list_claims([f"{prefix}We need sidewalks, because ann@example.org fell."])
    assert claim.example_favor == f"We need sidewalks, because {'•' * 15} fell."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @ann-lee.example.social: We need sidewalks.", ["We need sidewalks"]),
        ("We need sidewalks from Ann.Lee@example.org", []),
        ("We need sidewalks at 202. 555. 0143", []),
    ],
)
def test_discover_claims_lists_no_part_of_personal_data(text, expected):
    assert list(count_stances([text])) == expected


def test_discover_claims_verifies_long_opposing_text_by_its_nearest_sentence():
    long_text = "The weather was fine. " * 30 + "I hate sidewalks."
    assert count_stances(["We need sidewalks.", long_text]) == {"We need sidewalks": (1, 1)}


def test_discover_claims_ignores_texts_that_share_only_a_location():
    others = [f"I saw {noun} in Elm Grove." for noun in ("owls", "boats", "kites")]
    detector = StubDetector(
        {(text, "Elm Grove needs sidewalks"): ("favor", 0.9) for text in others}
    )
    counts = count_stances(["Elm Grove needs sidewalks.", *others], detector)
    assert counts == {"Elm Grove needs sidewalks": (1, 0)}


def test_discover_claims_skips_sentences_over_the_token_limit():
    texts = ["We need sidewalks 🚶", "We need good sidewalks.", "No sidewalks 🚶"]
    assert count_stances(texts) == {"We need good sidewalks": (2, 0)}


def test_discover_claims_bounds_the_pairs_for_each_text():
    nouns = ["benches", "lamps", "trees", "bins", "ramps", "kiosks"]
    text = f"I saw {', '.join(nouns)}."
    detector = StubDetector()
    list_claims([text, *(f"We need more {noun}." for noun in nouns)], detector)
    assert [pair[0] for pair in detector.pairs].count(text) == MAX_CLAIMS_PER_TEXT


def test_discover_claims_counts_texts_in_every_block():
    texts = ["We need sidewalks.", *(f"Rain {n}." for n in range(1100)), "I like sidewalks."]
    [claim] = list_claims(texts)
    assert (claim.favor, claim.example_favor) == (2, "I like sidewalks.")


def test_discover_claims_supports_other_languages():
    counts = count_stances(["Queremos aceras.", "¿Aceras? No."], language="es")
    assert counts == {"Queremos aceras": (1, 1)}


def test_discover_claims_with_pretrained_model_counts_only_related_texts():
    texts = [
        "Zoos should be banned.",
        "We must ban zoos, because cages are cruel.",
        "Zoos are wonderful, and it would be a mistake to ban them.",
        "The town needs more bike lanes.",
        "Bike lanes would make my ride to work much safer.",
        "The library opens at nine.",
    ]
    claims = list_claims(texts, load_model("fast").detector)
    assert [(claim.favor, claim.against) for claim in claims] == [(2, 1), (2, 0)]
    assert (claims[0].example_against, claims[1].example_favor) == (texts[2], texts[3])
