"""Lexicon lookups: a word's frequency, part of speech and lemma."""

import importlib
import math
import re
import warnings
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from importlib.resources import files

import wordfreq
from nltk.stem.snowball import SnowballStemmer
from textblob import en as textblob_english
from textblob.en.inflect import singularize

from spacy_stance.text import word_segmentation
from spacy_stance.text.language import ENGLISH

NOUN = "N"
GERUND = "G"
ADJECTIVE = "A"
CONNECTOR = "L"
"""The POS tag of a preposition that joins two nouns, as in "freedom of speech"."""
VERB = "V"
OTHER = "X"

OOV_FREQUENCY = 1e-8
"""The frequency of an out-of-vocabulary word."""
_MAX_WORD_LENGTH = 20
_OOV_BYTE_COST = 3
WORD_CACHE_SIZE = 200_000
_PLURAL_SUFFIX = re.compile("(?<=x)es$|(?<=ch|sh|ss)es$|s$")
_CONNECTORS = {
    ENGLISH: {"of"},
    "ca": {"de", "del"},
    "es": {"de", "del"},
    "fr": {"de", "du", "des"},
    "it": {"di", "del", "della"},
    "pt": {"de", "do", "da"},
}
_STEMMERS = {
    "ar": "arabic",
    "da": "danish",
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nl": "dutch",
    "no": "norwegian",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
}
_WORDFREQ_CODES = {"no": "nb", "tl": "fil", "hr": "sh", "bs": "sh", "sr": "sh"}
_NOT_STOP_WORDS = {"bottom", "front", "top", "side", "name", "part", "amount", "full", "third"}
"""English stop words in spaCy that occur in noun phrases, such as "third party"."""


@lru_cache(maxsize=WORD_CACHE_SIZE)
def get_pos_tag(word: str, language: str) -> str:
    """Return a lower-case word's most frequent POS tag. Outside English, content words are NOUN."""
    if word in _CONNECTORS.get(language, ()):
        return CONNECTOR
    is_stop_word = word in get_stop_words(language)
    if language != ENGLISH:
        return OTHER if is_stop_word or len(word) < 2 or not word[0].isalpha() else NOUN
    tag = _get_penn_tag(word)
    if tag.startswith(("VB", "MD")):
        return GERUND if tag == "VBG" and not is_stop_word else VERB
    if len(word) < 2 or not word[0].isalpha() or "'" in word:
        return OTHER
    if is_stop_word and word not in _NOT_STOP_WORDS:
        return OTHER
    if tag.startswith("JJ") or word.startswith(("pro-", "anti-", "non-")) or word == "zero":
        return OTHER if word in _load_generic_words() else ADJECTIVE
    return NOUN if tag.startswith("NN") else OTHER


@lru_cache(maxsize=WORD_CACHE_SIZE)
def get_lemma(word: str, language: str) -> str:
    """Return a lower-case word's singular in English, and its stem in other languages."""
    if language != ENGLISH:
        return get_stemmer(language)(word)
    is_plural = _get_penn_tag(word) in ("NNS", "NNPS") and word != "people"
    if not is_plural:
        return word
    singulars = [singularize(word), _PLURAL_SUFFIX.sub("", word)]
    return max(
        singulars, key=lambda singular: get_frequency(singular, language) * (singular != word)
    )


def is_generic(lemma: str, language: str) -> bool:
    """Return whether `lemma` is too generic to be a target, such as "idea"."""
    return language == ENGLISH and lemma in _load_generic_words()


def has_word_list(language: str) -> bool:
    """Return whether wordfreq has reference frequencies for `language`."""
    return _WORDFREQ_CODES.get(language, language) in wordfreq.available_languages()


def get_frequency(word: str, language: str) -> float:
    """Return a lower-case word's relative frequency in the reference corpus."""
    frequencies = _load_frequencies(language)
    return min(frequencies.get(part, OOV_FREQUENCY) for part in word.split("-"))


@lru_cache(maxsize=WORD_CACHE_SIZE)
def segment_words(text: str, language: str) -> tuple[str, ...]:
    """Return the most probable segmentation of a hashtag, or of a script without spaces."""
    frequencies = _load_frequencies(language)

    def compute_cost(word: str) -> float:
        if frequency := frequencies.get(word.casefold()):
            return -math.log(frequency)
        # In UTF-8, a Chinese character costs as much as three Latin letters.
        return -math.log(OOV_FREQUENCY) + _OOV_BYTE_COST * len(word.encode())

    return tuple(word_segmentation.segment_words(text, compute_cost, _MAX_WORD_LENGTH))


def _get_penn_tag(word: str) -> str:
    """Return the Penn Treebank tag. An out-of-vocabulary word is tagged by its suffix."""
    lexicon = _load_english_lexicon()
    spelling = word.title() if word not in lexicon and word.title() in lexicon else word
    [[_, tag]] = textblob_english.parser.find_tags([spelling])
    return tag


@cache
def _load_english_lexicon() -> Mapping[str, str]:
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        len(textblob_english.lexicon)  # TextBlob loads it now, and leaves the file open.
    return textblob_english.lexicon


@cache
def _load_frequencies(language: str) -> Mapping[str, float]:
    if not has_word_list(language):
        return {}
    return wordfreq.get_frequency_dict(_WORDFREQ_CODES.get(language, language))


@cache
def get_stop_words(language: str) -> frozenset[str]:
    """Return spaCy's stop words for `language`, or an empty set if none exist."""
    name = "nb" if language == "no" else language
    try:
        return frozenset(importlib.import_module(f"spacy.lang.{name}.stop_words").STOP_WORDS)
    except ImportError:
        return frozenset()


@cache
def get_stemmer(language: str) -> Callable[[str], str]:
    """Return the Snowball stemmer for `language`, or the identity function if none exists."""
    return SnowballStemmer(_STEMMERS[language]).stem if language in _STEMMERS else str


@cache
def _load_generic_words() -> frozenset[str]:
    path = files(__package__).joinpath("generic_words.txt")
    lines = path.read_text(encoding="utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
