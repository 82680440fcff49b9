"""Deobfuscation restores obfuscated spellings, and leaves ordinary text unchanged."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.text.obfuscation import deobfuscate_text, normalize_homoglyphs

WORDS = {"idiot", "cretin", "you", "are", "an", "stupid", "loser", "hate", "shit"}


def deobfuscate_with_test_dictionary(text):
    return deobfuscate_text(text, WORDS.__contains__)


@pytest.mark.parametrize(
    "spelling",
    [
        "ⓘⓓⓘⓞⓣ",
        "\uff49\uff44\uff49\uff4f\uff54",  # full-width
        "\u0456d\u0456\u043et",  # Cyrillic
        "idi\u03bft",  # Greek
        "\u026a\u1d05\u026a\u1d0f\u1d1b",  # small capitals
        "🅸🅳🅸🅾🆃",
        "id\u200biot",
        "ídíót",
        "i d i o t",
        "i.d.i.o.t",
        "1d10t",
        "i d 1 0 t",
        "id!ot",
    ],
)
def test_deobfuscate_text_restores_obfuscated_word(spelling):
    assert (
        deobfuscate_with_test_dictionary(f"such an {spelling}, really") == "such an idiot, really"
    )


def test_deobfuscate_text_segments_spaced_letters_into_words():
    assert deobfuscate_with_test_dictionary("what a c r e t i n you are") == "what a cretin you are"
    assert deobfuscate_with_test_dictionary("y o u a r e a n i d i o t") == "you are an idiot"


def test_deobfuscate_text_decodes_leetspeak_to_dictionary_word():
    assert deobfuscate_with_test_dictionary("1oser $tupid h4te") == "loser stupid hate"


@pytest.mark.parametrize(
    "text",
    [
        "On the 1st, in the 80s, a PS4 and an mp3 cost $5m.",
        "1 2 3 4, version 3.1.2, covid19, H2O",
        "me@mail.com @us3r https://t.co/a1b3c4d Stop!Now",
        "Ban AR15s and AK47s, H1Bs, F35s and mp3s",
        "u r a star. Am I a B student? is a 5 a good grade",
        "привет, как дела? 你好 한국어",
        "🇺🇸 👨\u200d👩\u200d👧 ❤️",
    ],
)
def test_deobfuscate_text_keeps_ordinary_text(text):
    assert deobfuscate_with_test_dictionary(text) == text


@given(st.text())
def test_deobfuscate_text_restores_word_before_any_text(text):
    assert deobfuscate_with_test_dictionary(f"1d10t\n\n{text}").startswith("idiot\n\n")


@given(st.text(st.characters(codec="ascii")))
def test_normalize_homoglyphs_keeps_ascii(text):
    assert normalize_homoglyphs(text) == text


def test_deobfuscate_text_handles_long_runs_of_symbols_and_combining_marks():
    assert deobfuscate_with_test_dictionary("a!" * 100_000 + "a/").endswith("a!a/")
    assert deobfuscate_with_test_dictionary("a" + "\u0301" * 100_000 + "\u0316" * 100_000) == "a"
