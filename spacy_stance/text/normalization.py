"""Unicode and emoji normalization, which replaces characters that are out of vocabulary."""

import re

from emoji import demojize

from spacy_stance.unicode_forms import normalize_unicode

_EMOJI_CANDIDATE = re.compile(r"[#*0-9]?[^\x00-\x7f]{1,100}")
"""Matches a bounded sequence of non-ASCII characters that may contain emoji.

The bound is needed because `demojize` takes quadratic time on long zero-width-joiner sequences.
"""
_DELIMITED_NAME = re.compile(r"\x00([^\x00\x01]*)\x01")
_SKIN_TONE = re.compile(r"_[a-z-]+_skin_tone")


def normalize_text(text: str) -> str:
    """Apply NFKC, and replace each emoji by its name in parentheses, without its skin tone.

    >>> normalize_text("ﬁne👍🏽")
    'fine (thumbs up) '

    Args:
        text: The input text.
    """
    text = replace_emoji_with_names(normalize_unicode("NFKC", text), delimiters=("\x00", "\x01"))
    return _DELIMITED_NAME.sub(_format_emoji_name, text)


def replace_emoji_with_names(text: str, delimiters: tuple[str, str] = (" :", ": ")) -> str:
    """Replace each emoji by its name, such as "thumbs_up".

    Args:
        text: The input text.
        delimiters: The strings before and after each name.
    """
    if text.isascii():
        return text
    return _EMOJI_CANDIDATE.sub(lambda match: demojize(match[0], delimiters=delimiters), text)


def _format_emoji_name(match: re.Match[str]) -> str:
    words = _SKIN_TONE.sub("", match[1]).replace("_", " ")
    return f" ({words}) "
