"""Detect the encoding of a text file from a sample of its bytes."""

import codecs
import re
from pathlib import Path

import chardet

from spacy_stance.errors import DataError
from spacy_stance.tables.cells import to_printable

DEFAULT_ENCODING = "cp1252"
"""The encoding of Excel's CSV in the Americas and Western Europe."""
UNICODE_ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
LEGACY_ENCODINGS = [
    *(DEFAULT_ENCODING, "cp1250", "cp1254", "cp1257", "mac-roman", "cp850"),
    *("cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp874"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
]
MIN_CONFIDENCE = 0.03
TIE_RATIO = 1.03
"""The minimum ratio of another encoding's confidence to `DEFAULT_ENCODING`'s, to select it."""
DECISIVE_RATIO = 1.5
"""The minimum ratio of a non-default encoding's confidence to the second-highest confidence."""
UTF8_SIGNATURE = re.compile(rb"\xc3[\xa0-\xbf]|\xe2\x80[\x80-\xbf]|\xf0\x9f")
"""An accented letter, a typographic quote or an emoji in UTF-8."""
SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")
"""Matches a surrogate in CESU-8, which Java and Oracle emit.

CESU-8 encodes each surrogate of a pair separately.
"""
NON_ASCII = re.compile(r"[^\x00-\x7f]")
MISPLACED_CAPITAL = re.compile("[a-z][Ä-ÖØ-ÞŠŽ]")
UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def detect_encoding(sample: bytes, path: Path) -> str:
    """Return the name of the codec that decodes `sample`.

    Args:
        sample: Bytes of the file. The first and last character may be incomplete.
        path: The file, for the error message.

    Raises:
        DataError: Two encodings are plausible, and they decode `sample` differently.
    """
    if b"\0" in sample or sample.startswith(UTF16_BOMS):
        best = _rank_encodings(sample, ["utf-8", *UNICODE_ENCODINGS])
        if best and best[0][0] != "utf-8":
            return best[0][0]
    if _is_utf8(sample):
        return "utf-8"
    return _choose_legacy_encoding(sample, path)


def extract_excerpt(sample: bytes, encoding: str) -> str:
    """Return the decoded text around the first non-ASCII character of `sample`, on one line."""
    text = sample.decode(encoding, "replace")
    match = NON_ASCII.search(text)
    index = match.start() if match else 0
    before = re.split("[\r\n]", text[max(0, index - 30) : index])[-1]
    after = re.split("[\r\n]", text[index : index + 30])[0]
    return to_printable(before + after)


def _is_utf8(sample: bytes) -> bool:
    """Return whether `sample` is UTF-8, tolerating corrupt bytes, which the reader reports later.

    chardet rejects UTF-8 for one invalid byte, which would decode all other rows incorrectly.
    """
    sample = SURROGATE.sub("é".encode(), sample)
    valid_text = sample.decode("utf-8", "ignore")
    valid_count = len(valid_text) - len(valid_text.encode("ascii", "ignore"))
    invalid_count = len(sample.decode("utf-8", "replace")) - len(valid_text)
    if sample.startswith(codecs.BOM_UTF8) or valid_count + 1 >= 2 * invalid_count:
        return True
    lines = [line for line in sample.splitlines() if not line.isascii()]
    valid_lines = [line for line in lines if "\ufffd" not in line.decode("utf-8", "replace")]
    # A short line of a double-byte encoding can match by chance, so rare matches are ignored.
    return 100 * sum(map(bool, map(UTF8_SIGNATURE.search, valid_lines))) >= len(lines)


def _choose_legacy_encoding(sample: bytes, path: Path) -> str:
    sample = b"\n".join(line for line in sample.splitlines() if not line.isascii()) + b"\n"
    candidates: dict[str, tuple[str, float]] = {}
    for encoding, confidence in _rank_encodings(sample, LEGACY_ENCODINGS):
        candidates.setdefault(sample.decode(encoding, "replace"), (encoding, confidence))
    default_text = sample.decode(DEFAULT_ENCODING, "replace")
    _, default_confidence = candidates.pop(default_text, (DEFAULT_ENCODING, 0.0))
    if not candidates:
        return DEFAULT_ENCODING
    (best_encoding, best_confidence), *others = candidates.values()
    is_default_likeliest = best_confidence < max(MIN_CONFIDENCE, TIE_RATIO * default_confidence)
    if is_default_likeliest and _has_misplaced_capitals(default_text):
        raise _make_ambiguity_error(sample, path, ["mac-roman", DEFAULT_ENCODING])
    if is_default_likeliest:
        return DEFAULT_ENCODING
    alternatives = [(DEFAULT_ENCODING, default_confidence), *others]
    for alternative, confidence in alternatives:
        if best_confidence < DECISIVE_RATIO * confidence:
            raise _make_ambiguity_error(sample, path, [best_encoding, alternative])
    return best_encoding


def _has_misplaced_capitals(text: str) -> bool:
    """Detect a misdecoded Mac Roman apostrophe in `text` (`donÕt`), which chardet misses."""
    return 4 * len(MISPLACED_CAPITAL.findall(text)) >= len(NON_ASCII.findall(text)) > 0


def _rank_encodings(sample: bytes, encodings: list[str]) -> list[tuple[str, float]]:
    # A sample longer than `max_bytes` tells chardet that its last character may be incomplete.
    guesses = chardet.detect_all(
        sample + b" ",
        ignore_threshold=True,
        max_bytes=len(sample),
        include_encodings=encodings,
        no_match_encoding=encodings[0],
        empty_input_encoding=encodings[0],
    )
    return [
        (codecs.lookup(guess["encoding"]).name, guess["confidence"])
        for guess in guesses
        if guess["encoding"]
    ]


def _make_ambiguity_error(sample: bytes, path: Path, encodings: list[str]) -> DataError:
    lines = sample.splitlines()
    differing_lines = (
        line for line in lines if len({line.decode(name, "replace") for name in encodings}) > 1
    )
    line = next(differing_lines, lines[0])
    choices = " or ".join(
        f"`encoding={name!r}` for {extract_excerpt(line, name)!r}" for name in encodings
    )
    return DataError(f"The encoding of {path} is ambiguous. Pass {choices}, or save it as UTF-8.")
