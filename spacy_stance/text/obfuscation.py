"""Reverses obfuscated spellings: homoglyphs, spaced letters ("m o r o n") and leetspeak."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache, partial

from spacy_stance.text.word_segmentation import segment_words
from spacy_stance.unicode_forms import normalize_unicode

WordPredicate = Callable[[str], bool]
"""Returns whether a lowercase string is an English word."""

_LATIN_NAME = re.compile(r"LATIN (?:CAPITAL LETTER|SMALL LETTER|LETTER SMALL CAPITAL) ([A-Z])$")
_ACCENT_OR_INVISIBLE = re.compile(r"[\u0300-\u036f\u00ad\u200b\u200c\u2060\ufeff]|(?<=\w)\u200d")
_MAX_WORD_LENGTH = 16
_ONE_LETTER_WORDS = ("a", "i", "u", "r")

_SPACED_LETTERS = re.compile(
    r"(?<![\w'’@$])[A-Za-z0-9@$](?P<separator>[ ._*-]|\. )"
    r"(?:[A-Za-z0-9@$](?P=separator))+[A-Za-z0-9@$](?![\w'’@$])"
)
_LEET_CANDIDATE = re.compile(r"(?<![\w@#$/.&-])[A-Za-z0-9$](?:[A-Za-z0-9@$]|!(?=[A-Za-z]))+")
_QUANTITY_OR_CODE = re.compile(r"\$?\d+[A-Za-z]{1,2}|[A-Z]{1,3}\d+s?")
"""Matches a quantity or an alphanumeric code, such as "1st", "80s", "$5m" or "PS4"."""
_PLURAL_CODE = re.compile(r"[A-Za-z]{1,3}\d+[A-Z]?s")
"""Matches the plural of an alphanumeric code, such as "AK47s" or "H1Bs"."""
_LEET_TABLES = [str.maketrans("013457@$!", letters) for letters in ("oieastasi", "oleastasi")]


def deobfuscate_text(text: str, is_word: WordPredicate) -> str:
    """Replace homoglyphs, join spaced letters, and decode leetspeak.

    >>> deobfuscate_text("ⓨⓞⓤ l o s 3 r", {"loser"}.__contains__)
    'you loser'

    Args:
        text: The input text.
        is_word: The predicate for English words, which selects among candidate decodings.
    """
    text = normalize_homoglyphs(text)
    text = _SPACED_LETTERS.sub(lambda match: _join_spaced_letters(match, is_word), text)
    return _LEET_CANDIDATE.sub(lambda match: _decode_leetspeak(match[0], is_word), text)


def normalize_homoglyphs(text: str) -> str:
    """Apply NFKC, and transliterate to ASCII each word whose letters all resemble Latin ones.

    So "idiοt" with a Greek omicron becomes "idiot", and a Russian sentence stays in Cyrillic.

    Args:
        text: The input text.
    """  # noqa: RUF002
    if text.isascii():
        return text
    parts = re.split(r"(\s+)", normalize_unicode("NFKC", text))
    return "".join(part if part.isascii() else _transliterate_word(part) for part in parts)


def _transliterate_word(word: str) -> str:
    unaccented = _ACCENT_OR_INVISIBLE.sub("", normalize_unicode("NFD", word))
    transliterated = "".join(map(_replace_homoglyph, unaccented))
    is_latin = all(character.isascii() for character in transliterated if character.isalpha())
    return normalize_unicode("NFC", transliterated) if is_latin else word


@lru_cache(maxsize=4096)
def _replace_homoglyph(character: str) -> str:
    """Return the ASCII letter that `character` resembles, or `character` if there is none.

    The letter is looked up by the Unicode name of `character`, or in the confusables table.
    """
    if character.isascii():
        return character
    if match := _LATIN_NAME.search(unicodedata.name(character, "")):
        return match[1].lower()
    if not character.isalpha():
        return character
    confusables = (entry["c"] for entry in _load_confusables().get(character, ()))
    letter = next((c for c in confusables if c.isascii() and c.isalpha()), character)
    # The table maps every vertical stroke to a lowercase L, including homoglyphs of capital I.
    return "I" if letter == "l" and character.isupper() else letter


@cache
def _load_confusables() -> dict[str, list[dict[str, str]]]:
    from confusable_homoglyphs.confusables import confusables_data

    return confusables_data


def _join_spaced_letters(match: re.Match[str], is_word: WordPredicate) -> str:
    letters = match[0].split(match["separator"])
    if sum(letter.isalpha() for letter in letters) < len(letters) / 2:
        return match[0]
    joined = "".join(letters)
    if match["separator"] == " " and len(letters) == 3 and letters[0].lower() in _ONE_LETTER_WORDS:
        # "a s s" is obfuscated, but "u r a star" is not.
        return joined if is_word(joined.lower()) and letters[-1].lower() != "a" else match[0]
    # Words and letters have the same separator, so the word boundaries must be inferred.
    words = segment_words(joined, partial(_compute_word_cost, is_word=is_word), _MAX_WORD_LENGTH)
    return " ".join(words) if any(len(word) > 2 for word in words) else joined


def _compute_word_cost(word: str, is_word: WordPredicate) -> float:
    decoded = _decode_leetspeak(word, is_word).lower()
    if decoded in _ONE_LETTER_WORDS or (len(decoded) > 1 and is_word(decoded)):
        return 1
    return 1.5 + len(word) / 2


def _decode_leetspeak(word: str, is_word: WordPredicate) -> str:
    """Replace the digits and symbols in `word` with the letters that they represent.

    `word` is decoded only if the result satisfies `is_word`, or if `word` is alphanumeric and
    starts and ends with a letter.
    """
    if word.isalpha() or not any(map(str.isalpha, word)) or _QUANTITY_OR_CODE.fullmatch(word):
        return word
    candidates = [word.translate(table) for table in _LEET_TABLES]
    for candidate in candidates:
        if len(word) > 2 and is_word(candidate.lower()):
            return candidate
    is_interior = len(word) > 3 and word.isalnum() and word[0].isalpha() and word[-1].isalpha()
    is_obfuscated = is_interior and candidates[0].isalpha() and not _PLURAL_CODE.fullmatch(word)
    return candidates[0] if is_obfuscated else word
