"""Extraction of candidate claims."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.discovery.sentences import MAX_BYTES, extract_claims


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The bus is late. We need more buses!", ["We need more buses"]),
        ("Lower taxes. Fix the bridge.", ["Lower taxes", "Fix the bridge"]),
        ("Zoos should close because they are cruel.", ["Zoos should close"]),
        ("I think that zoos shouldn’t close.", ["zoos shouldn’t close"]),
        ("Mr. Hill must resign", ["Mr. Hill must resign"]),
        ("RT @sam: Ban cars &amp; vans #now https://example.com/a", ["Ban cars & vans"]),
        ("More benches!", ["More benches"]),
    ],
)
def test_extract_claims_returns_proposals(text, expected):
    assert extract_claims(text, "en") == expected


@pytest.mark.parametrize(
    "text",
    [
        "The bus is late.",
        "Should we close the zoo?",
        "They should close it.",
        "This should stop.",
        "But zoos should close.",
        "More rain means wet roads.",
        "Tax cuts are popular.",
        "Charities help people in need.",
        "Ban cars | Ban vans",
        "We need " + "very " * 20 + "long sentences",
    ],
)
def test_extract_claims_skips_statements_questions_and_dependent_sentences(text):
    assert extract_claims(text, "en") == []


@pytest.mark.parametrize(
    "text",
    [
        "Stand up for freedom!",
        "Let's fight for a better future.",
        "We must always support our teachers.",
        "Change is needed in every area.",
        "We need more ideas.",
        "The council must solve this problem.",
        "Clean water is a vital human need.",
        "Schools serve local needs.",
    ],
)
def test_extract_claims_skips_slogans_vague_sentences_and_need_as_noun(text):
    assert extract_claims(text, "en") == []


@pytest.mark.parametrize(
    "claim",
    [
        "We need sidewalks",
        "Ban guns",
        "Raise taxes",
        "Ensure roads are lit",
        "Keep money out of schools",
        "A town needs a library",
        "The schools need more teachers",
    ],
)
def test_extract_claims_accepts_one_rare_word_or_two_content_words(claim):
    assert extract_claims(claim, "en") == [claim]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("es", "Hacen falta aceras. ¿Y los parques?", ["Hacen falta aceras"]),
        ("zh", "应该多建公园。你觉得呢\N{FULLWIDTH QUESTION MARK}", ["应该多建公园"]),
        ("ja", "公園を増やすべきだ。", ["公園を増やすべきだ"]),
    ],
)
def test_extract_claims_returns_short_declaratives_in_other_languages(language, text, expected):
    assert extract_claims(text, language) == expected


@given(st.text(max_size=80), st.sampled_from(["en", "fr", "zh"]))
def test_extract_claims_returns_short_single_lines_for_any_text(text, language):
    for claim in extract_claims(f"We need {text}", language):
        assert 0 < len(claim.encode()) <= MAX_BYTES
        assert "\n" not in claim and "|" not in claim


@pytest.mark.parametrize("language", ["en", "es"])
@pytest.mark.parametrize(
    "personal_data", ["@ann_1", "u/ann", "ann@example.org", "202-555-0143", "example.com/ann"]
)
def test_extract_claims_skips_sentence_with_personal_data(personal_data, language):
    text = f"The council should ask {personal_data} about bike lanes. Lower taxes."
    assert extract_claims(text, language) == ["Lower taxes"]
    assert len(extract_claims(text.replace(personal_data, "residents"), language)) == 2
