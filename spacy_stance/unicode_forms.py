"""Linear-time Unicode normalization, and replacement of lone surrogates."""

import unicodedata
from typing import Literal

import regex

_MAX_COMBINING_MARKS = 30
"""The maximum number of consecutive combining marks in Unicode's Stream-Safe Text Format."""
_LONG_MARK_RUN = regex.compile(
    rf"[\p{{M}}\uff9e\uff9f]{{{_MAX_COMBINING_MARKS}}}(?=[\p{{M}}\uff9e\uff9f])"
)
_GRAPHEME_JOINER = "\u034f"
_SURROGATE = regex.compile("[\ud800-\udfff]")


def normalize_unicode(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """Return a Unicode normal form of `text`, in linear time.

    `unicodedata` sorts a run of combining marks in quadratic time, so long runs are split first.

    Args:
        form: The normal form.
        text: The text to normalize.
    """
    if text.isascii():
        return text
    stream_safe_text = _LONG_MARK_RUN.sub(lambda run: run[0] + _GRAPHEME_JOINER, text)
    return unicodedata.normalize(form, stream_safe_text)


def replace_lone_surrogates(text: str, replacement: str = "\ufffd") -> str:
    """Replace each surrogate. JSON can encode a lone surrogate, but UTF-8 cannot.

    Args:
        text: Any string, such as one that was truncated within a UTF-16 surrogate pair.
        replacement: The character that replaces each surrogate.
    """
    try:
        text.encode()  # Encoding is many times faster than a regex search.
    except UnicodeError:
        return _SURROGATE.sub(replacement, text)
    return text
