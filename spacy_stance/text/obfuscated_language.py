"""Language detection for raters, which is robust to obfuscation that evades moderation."""

import re
import unicodedata
from itertools import groupby
from typing import NamedTuple

from spacy_stance.text.language import (
    ENGLISH,
    STRONG_EVIDENCE,
    WEAK_EVIDENCE,
    are_frequent_english_words,
    detect_language,
    has_word_frequencies,
)
from spacy_stance.text.obfuscation import deobfuscate_text, normalize_homoglyphs
from spacy_stance.text.repair import repair_text

_IDEOGRAPH_EMOJI = re.compile("[\u3297\u3299\U0001f200-\U0001f2ff]")
"""Emoji that NFKC maps to CJK characters."""
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_CONFUSABLE_SCRIPTS = {"LATIN", "GREEK", "CYRILLIC", "ARMENIAN", "CHEROKEE", "CANADIAN", "COPTIC"}
_ASCII = re.compile("[\x00-\x7f]+")
_ACCENTED = re.compile("[\u00c0-\u017f]")
_MAX_ACCENT_FRACTION = 0.25
"""The fraction of accented letters above which the accents are treated as possible obfuscation."""
_WORD_WITH_ASTERISKS = re.compile(r"[A-Za-z*]+")
_SENTENCE = re.compile(r".+?(?:[.!?]\s|[\n。！？؟।]|\Z)\s*", re.DOTALL)  # noqa: RUF001


class LanguageSegment(NamedTuple):
    """Consecutive sentences in one `language`, which is None for a segment too short to detect."""

    text: str
    language: str | None


def resolve_obfuscated_language(text: str, default: str = ENGLISH) -> str:
    """Return the code of a text's language.

    Args:
        text: The input text, which may be obfuscated.
        default: The result for a text that is too short to classify.
    """
    return _detect_obfuscated_language(repair_text(text)) or default


def split_text_by_language(text: str) -> list[LanguageSegment]:
    """Apply `repair_text`, and split `text` at sentence boundaries where the language changes.

    Args:
        text: The input text, which may be obfuscated.
    """
    text = repair_text(text)
    detected = _detect_obfuscated_language(text)
    sentences = _SENTENCE.findall(text)
    if detected is None or len(sentences) < 2:
        return [LanguageSegment(text, detected)]

    def detect_sentence_language(sentence: str) -> str | None:
        # "Die, loser." is too short to classify, and must not join an unsupported segment.
        words = _LETTERS.findall(sentence.lower())
        is_english = bool(words) and are_frequent_english_words(words)
        return _detect_obfuscated_language(sentence) or (ENGLISH if is_english else detected)

    groups = groupby(sentences, detect_sentence_language)
    return [LanguageSegment("".join(group), language) for language, group in groups]


def _detect_obfuscated_language(text: str) -> str | None:
    """Return the code of a text's language, or None if the text is too short to classify.

    fastText misclassifies "y o u  l 0 s 3 r" as non-English. So a text is non-English only if its
    accented words match a word list, or if it is detected as non-English both after
    `normalize_homoglyphs` and after `deobfuscate_text`.
    """
    text = _IDEOGRAPH_EMOJI.sub(" ", text)
    text = _WORD_WITH_ASTERISKS.sub(lambda match: " " if "*" in match[0] else match[0], text)
    if _has_mixed_scripts(normalized := normalize_homoglyphs(text)):
        return ENGLISH
    # The word lists need the accents, which `normalized` has lost.
    if accent_count := len(_ACCENTED.findall(text)):
        is_obfuscated = accent_count > _MAX_ACCENT_FRACTION * sum(map(str.isalpha, text))
        language = detect_language(text, STRONG_EVIDENCE if is_obfuscated else WEAK_EVIDENCE)
        if language and language != ENGLISH and has_word_frequencies(language):
            return language
    language = detect_language(normalized, STRONG_EVIDENCE)
    if language in (None, ENGLISH):
        return language
    deobfuscated = _ASCII.sub(lambda match: deobfuscate_text(match[0], lambda _: True), normalized)
    return detect_language(deobfuscated, STRONG_EVIDENCE)


def _has_mixed_scripts(text: str) -> bool:
    """Return whether words in `text` mix scripts, as homoglyphs do and Russian words do not."""
    if text.isascii():
        return False
    scripts_by_word = [_get_scripts(word) for word in _LETTERS.findall(text)]
    mixed_count = sum(len(scripts) > 1 for scripts in scripts_by_word)
    non_latin_count = sum(len(s) < 2 and "LATIN" not in s for s in scripts_by_word)
    return mixed_count > 0 and non_latin_count <= 3 * mixed_count


def _get_scripts(word: str) -> set[str]:
    names = (unicodedata.name(letter, "") for letter in word)
    return {name.partition(" ")[0] for name in names} & _CONFUSABLE_SCRIPTS
