"""Normalized keys and hashes that identify a text across files.

Saved pipelines and metadata files store these hashes, so their values must never change.
"""

import hashlib
from collections.abc import Container

HASH_LENGTH = 12
"""The number of hexadecimal digits in a stored hash."""


def normalize_text_key(text: str) -> str:
    """Return the case-folded letters and digits of `text`, or the stripped text if it has none.

    The key is invariant to the changes that spreadsheet software makes: whitespace, quotes, and `?`
    in place of emoji.

    >>> normalize_text_key("We love  tea 🥰!") == normalize_text_key("we love tea ??!")
    True

    Args:
        text: The text to normalize.
    """
    return "".join(filter(str.isalnum, text.casefold())) or text.strip()


def compute_digest(key: str) -> bytes:
    """Return the SHA-256 digest of `key`.

    Args:
        key: The string, which may contain lone surrogates.
    """
    return hashlib.sha256(key.encode(errors="replace")).digest()


def hash_text(text: str) -> str:
    """Return a short hash that is equal for all texts with the same normalized key.

    Args:
        text: The text to hash.
    """
    return compute_digest(normalize_text_key(text)).hex()[:HASH_LENGTH]


def contains_text(text_hashes: Container[str], text: str) -> bool:
    """Return whether `text_hashes` contains the hash of `text`.

    Args:
        text_hashes: Results of `hash_text`, or hashes stored by a release up to 0.4.0, which
            normalized only whitespace.
        text: The text to look up.
    """
    whitespace_hash = compute_digest(" ".join(text.split())).hex()[:HASH_LENGTH]
    return hash_text(text) in text_hashes or whitespace_hash in text_hashes
