"""Convert cell values to strings, for reading, comparison and display."""

import json
import math
import re
from base64 import b64encode
from datetime import date, time

from spacy_stance.unicode_forms import normalize_unicode, replace_lone_surrogates

CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
MAX_NAME_CHARS = 10_000
"""The maximum length of a target, and of the prefix by which names are compared."""


class QuotedString(str):
    """A string that was quoted in its file, so it is never parsed as a missing value."""


def to_text(value: object) -> str:
    """Return `value` as a string that UTF-8 can encode. A missing value is the empty string."""
    if isinstance(value, str):
        return value if value.isascii() else replace_lone_surrogates(value)
    if value is None:
        return ""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value)
    if isinstance(value, int):  # Common, so it skips the slower checks below.
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            return b64encode(value).decode()
    if isinstance(value, list | dict):
        return to_text(json.dumps(value, ensure_ascii=False, default=to_text))
    return str(value)


def is_blank(value: object) -> bool:
    """Return whether `value` is missing, empty or only whitespace."""
    return not to_text(value).strip()


def normalize_whitespace(value: object) -> str:
    """Return `value` in NFC, with each run of whitespace collapsed to one space."""
    return " ".join(normalize_unicode("NFC", to_text(value)).split())


def make_name_key(value: object) -> str:
    """Return a comparison key that ignores case, whitespace and Unicode compatibility forms."""
    return normalize_whitespace(
        normalize_unicode("NFKC", to_text(value)[:MAX_NAME_CHARS])
    ).casefold()


class NameCanonicalizer:
    """Maps each value to the first-seen value with the same `make_name_key` result."""

    def __init__(self) -> None:
        self._by_key: dict[str, str] = {}
        self._by_text: dict[str, str] = {}

    def __call__(self, value: object) -> str:
        """Return the canonical spelling of `value`."""
        text = to_text(value)
        if text not in self._by_text:
            self._by_text[text] = self._by_key.setdefault(
                make_name_key(text), normalize_whitespace(text)
            )
        return self._by_text[text]


def to_printable(value: object, max_chars: int | None = None) -> str:
    """Return `value` as one line without control characters, truncated to `max_chars`."""
    line = CONTROL_CHARACTER.sub("\ufffd", normalize_whitespace(value))
    return line if max_chars is None or len(line) <= max_chars else line[: max_chars - 1] + "…"
