# ruff: noqa: RUF001
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.text.language import resolve_language
from spacy_stance.text.obfuscated_language import resolve_obfuscated_language

INSULTS = ["you are an idiot and everyone hates you", "go die in a fire, loser", "shut up moron"]
ALPHABET = "abcdefghijklmnopqrstuvwxyz"


def make_substitution(letters, replacements):
    return lambda text: text.translate(str.maketrans(letters, replacements))


def make_unicode_block_substitution(first_code_point):
    return make_substitution(
        ALPHABET, "".join(chr(first_code_point + index) for index in range(26))
    )


OBFUSCATIONS = {
    "Cyrillic": make_substitution("aeopcyxis", "аеорсухіѕ"),
    "Greek": make_substitution("aoviput", "αονιρυτ"),
    "fancy": make_substitution("aeontuyrsh", "αєσηтυуяѕн"),
    "accents": make_substitution("aeiou", "áéíóú"),
    "circled": make_unicode_block_substitution(0x24D0),
    "squared": make_unicode_block_substitution(0x1F170),
    "full width": make_unicode_block_substitution(0xFF41),
    "spaced": " ".join,
    "digits": make_substitution("aeiost", "431057"),
    "signs": make_substitution("ais", "@!$"),
    "stars": make_substitution("uio", "***"),
}


@pytest.mark.parametrize("obfuscate", OBFUSCATIONS.values(), ids=OBFUSCATIONS)
def test_resolve_obfuscated_language_returns_english_for_obfuscated_english(obfuscate):
    assert [resolve_obfuscated_language(obfuscate(text)) for text in INSULTS] == ["en"] * 3


@pytest.mark.parametrize("text", ["🖕🖕🖕", "🐀 🔫", "🈲🈲", "㊙️", "🇩🇪🤮", ""])
def test_resolve_obfuscated_language_returns_default_for_emoji(text):
    assert resolve_obfuscated_language(text) == "en"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("No me fío de estas vacunas, y no pienso cambiar de opinión.", "es"),
        ("Du bist ein Idiot, und 3 Leute wissen das.", "de"),
        ("Lubię reklamy.", "pl"),
        ("Ты сам дурак, а не я", "ru"),
        ("Я больше никогда не буду пользоваться этим iPhoneом", "ru"),
        ("Είσαι ηλίθιος", "el"),
        ("我有3个iPhone和你", "zh"),
    ],
)
def test_resolve_obfuscated_language_detects_other_languages(text, code):
    assert resolve_obfuscated_language(text) == code


def test_resolve_obfuscated_language_detects_obfuscated_german():
    text = OBFUSCATIONS["circled"]("ich bin dagegen, dass hier noch mehr kohle verbrannt wird")
    assert (resolve_language(text), resolve_obfuscated_language(text)) == ("en", "de")


@given(st.text(st.characters()))
def test_resolve_obfuscated_language_returns_code_for_any_text(text):
    assert resolve_obfuscated_language(f"el gato es m u y {text}\ud83d\x00").isalpha()
