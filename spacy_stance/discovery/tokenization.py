"""A tokenizer and rule-based part-of-speech tagger for keyphrase extraction."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex
from ftfy.fixes import unescape_html

from spacy_stance.discovery.lexicon import (
    ADJECTIVE,
    GERUND,
    NOUN,
    OTHER,
    VERB,
    WORD_CACHE_SIZE,
    get_lemma,
    get_pos_tag,
    segment_words,
)
from spacy_stance.text.language import ENGLISH
from spacy_stance.text.masking import mask_text
from spacy_stance.unicode_forms import normalize_unicode

URL_OR_RETWEET = regex.compile(r"(?i:https?://|www\.)\S+|\bRT\b(?: @\w+(?:[.@-]\w+)*:?)?")
"""URLs and retweet prefixes."""
UNSPACED_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]+")
_LETTERS = rf"[\w--{UNSPACED_SCRIPT.pattern[:-1]}]{{1,100}}"
"""A pattern for up to 100 word characters. The bound keeps matching time linear."""
_TOKEN = regex.compile(
    rf"(?V1)(?P<unspaced>{UNSPACED_SCRIPT.pattern})"
    rf"|[#@](?P<tag>{_LETTERS})"
    rf"|(?P<word>{_LETTERS}(?:['·-]{_LETTERS}){{0,20}})"
    r"|\S|\n"
)
_CAMEL_CASE_PART = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\d+")
_ELISION = regex.compile(r"^(?:[cdjlmnst]|qu|dell|all|nell|un)'", regex.IGNORECASE)
_MAX_WORD_LENGTH = 40
_ROMANCE_LANGUAGES = {"ca", "es", "fr", "it", "pt"}
_ARTICLES = {
    *("el", "la", "los", "las", "els", "les", "le", "l'", "il", "gli", "i", "o", "os", "as"),
    *("un", "una", "une", "um", "uma", "al", "au", "aux", "à", "ao", "du", "des", "do", "da"),
    *("del", "della", "dei", "delle", "dell'", "all'", "nell'", "un'"),
}
_VERB_PREDECESSORS = {
    *("i", "we", "you", "they", "he", "she", "who", "not", "please", "never", "let's"),
    *("can", "could", "may", "might", "must", "should", "will", "would", "cannot"),
    *("can't", "didn't", "doesn't", "don't", "shouldn't", "won't", "wouldn't"),
}
_OBJECT_STARTS = {"a", "an", "the", "my", "our", "your", "their", "his", "us", "them", "me"}


class Token(NamedTuple):
    """A word, or a boundary if `text` is empty.

    Attributes:
        text: The surface form.
        lemma: The lower-case singular or stem.
        pos: The part-of-speech tag, one of the constants in `lexicon`.
        can_start_name: Whether a topic's name may start at this token. It is False inside a
            hashtag, for example.
    """

    text: str
    lemma: str
    pos: str
    can_start_name: bool = True


BOUNDARY = Token("", "", OTHER)


def tokenize_text(text: str, language: str) -> list[Token]:
    """Return the tagged tokens of `text`.

    Each punctuation mark becomes `BOUNDARY`, as does each word in personal data: a token can become
    part of a target, which a report does not mask. A handle's words are kept, but start no name.
    """
    normalized = normalize_unicode("NFKC", unescape_html(text)).replace("’", "'")
    tokens = list(_iter_tokens(normalized, language))
    padded = [BOUNDARY, *tokens, BOUNDARY]
    if language in _ROMANCE_LANGUAGES:
        return list(map(_restrict_name_start, padded, tokens, strict=False))
    if language != ENGLISH:
        return tokens
    tags = map(_disambiguate_pos, padded, tokens, padded[2:], strict=False)
    return [
        token if token.pos == pos else token._replace(pos=pos)
        for token, pos in zip(tokens, tags, strict=True)
    ]


def _iter_tokens(text: str, language: str) -> Iterator[Token]:
    masked = mask_text(text)
    # The padding keeps the offsets equal to those in `masked`.
    for match in _TOKEN.finditer(URL_OR_RETWEET.sub(lambda url: ".".ljust(len(url[0])), text)):
        if not match["tag"] and not masked.startswith(match[0], match.start()):
            yield BOUNDARY
        elif match["unspaced"]:
            yield from (_create_token(part, language) for part in segment_words(match[0], language))
        elif len(match[0]) > _MAX_WORD_LENGTH:
            yield BOUNDARY
        elif match["tag"]:
            yield BOUNDARY
            for part in _CAMEL_CASE_PART.findall(match["tag"]):
                yield from (
                    _create_token(segment, language, can_start_name=False)
                    for segment in segment_words(part, language)
                )
            yield BOUNDARY
        elif not match["word"]:
            yield BOUNDARY
        elif language == ENGLISH and match[0].lower().endswith("'s") and match[0] != "let's":
            yield _create_token(match[0][:-2], language)._replace(text=match[0])
        elif language in _ROMANCE_LANGUAGES and (elided := _ELISION.match(match[0])):
            yield Token(elided[0], "", OTHER)
            yield _create_token(_ELISION.sub("", match[0]), language)
        else:
            yield _create_token(match[0], language)


@lru_cache(maxsize=WORD_CACHE_SIZE)
def _create_token(text: str, language: str, can_start_name: bool = True) -> Token:
    lower = text.casefold()
    pos = get_pos_tag(lower, language)
    if language == "de" and text.islower() and pos == NOUN:
        pos = ADJECTIVE  # German nouns are capitalized.
    return Token(text, get_lemma(lower, language), pos, can_start_name)


def _restrict_name_start(previous: Token, token: Token) -> Token:
    """Clear `can_start_name` unless `token` is a proper name or `previous` is an article."""
    is_name = token.text[:1].isupper() and previous != BOUNDARY
    is_noun = is_name or previous.text.casefold() in _ARTICLES
    return token if is_noun else token._replace(can_start_name=False)


def _disambiguate_pos(previous: Token, token: Token, following: Token) -> str:
    """Return the POS tag of `token` in context: a verb in "we support", a noun in "cloning is"."""
    if token.pos == NOUN and token.text.islower():
        is_verb = previous.lemma in _VERB_PREDECESSORS or following.lemma in _OBJECT_STARTS
        return VERB if is_verb or _is_plural_subject(previous) else NOUN
    if token.pos == ADJECTIVE and token.text.istitle() and previous.text.istitle():
        return NOUN if previous.pos in (NOUN, GERUND) else ADJECTIVE  # as in "Bowling Green"
    if token.pos == GERUND:
        ends_phrase = following == BOUNDARY or following.pos == VERB
        return NOUN if ends_phrase and previous.lemma not in ("is", "are", "be") else GERUND
    if token.text == "New" and following.text.istitle():
        return ADJECTIVE
    return token.pos


def _is_plural_subject(token: Token) -> bool:
    """Return whether `token` is a plural noun that usually precedes a verb, as in "loans trap"."""
    is_plural = token.text.casefold() == f"{token.lemma}s"
    return token.pos == NOUN and is_plural and token.lemma not in ("right", "sale", "sport", "arm")
