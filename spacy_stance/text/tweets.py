"""BERTweet's tweet normalization (AMTL-Humor, section 3.4.1), without its retokenization."""

import html
import re

import regex
from nltk.tokenize import TweetTokenizer

from spacy_stance.text.normalization import replace_emoji_with_names

MENTION_PLACEHOLDER = "@USER"
LINK_PLACEHOLDER = "HTTPURL"

_TOKEN = TweetTokenizer().WORD_RE
_LINK_PREFIXES = ("http://", "https://", "www.")
_HTML_ENTITY = re.compile(r"&#?\w{1,32};")
"""Matches a terminated entity. `html.unescape` alone would decode the "&not" in "me&nothing"."""
_LINK_OR_MENTION_PREFIX = re.compile(r"@|https?://|www\.", re.IGNORECASE)
_MAX_SEARCHED_CHARS = 500
"""The length of the word prefix that is searched, since NLTK's pattern is slow on long words."""


def normalize_tweet(text: str) -> str:
    """Replace links and mentions by placeholders, and emoji by their names.

    >>> normalize_tweet("@sam  cats &amp; dogs😂 https://t.co/x1")
    '@USER cats & dogs :face_with_tears_of_joy: HTTPURL'

    Args:
        text: The input text. HTML entities are decoded, and whitespace is collapsed.
    """
    text = _HTML_ENTITY.sub(lambda match: html.unescape(match[0]), text)
    return " ".join(map(_replace_links_and_mentions, replace_emoji_with_names(text).split()))


def _replace_links_and_mentions(word: str) -> str:
    if not _LINK_OR_MENTION_PREFIX.search(word):
        return word
    return _TOKEN.sub(_get_placeholder, word[:_MAX_SEARCHED_CHARS]) + word[_MAX_SEARCHED_CHARS:]


def _get_placeholder(match: regex.Match[str]) -> str:
    token = match[0]
    if token.lower().startswith(_LINK_PREFIXES):
        return LINK_PLACEHOLDER
    is_inside_word = match.string[: match.start()][-1:].isalnum()  # as in "dumb@ss"
    is_mention = token.startswith("@") and len(token) > 1 and not is_inside_word
    return MENTION_PLACEHOLDER if is_mention else token
