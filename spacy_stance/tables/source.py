"""Open a text file in any supported compression and encoding."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Literal

from xopen import xopen

from spacy_stance.errors import InputError
from spacy_stance.tables.cells import to_text
from spacy_stance.tables.encoding import detect_encoding, extract_excerpt

MAX_LINE_CHARS = 20_000_000
SAMPLE_BYTES = 1 << 16
COMPRESSIONS: dict[str, Literal["gz", "zst", "bz2", "xz"]] = {
    ".gz": "gz",
    ".zst": "zst",
    ".bz2": "bz2",
    ".xz": "xz",
}


@dataclass(frozen=True)
class TableSource:
    """A file to read.

    Attributes:
        path: The file, or a directory of Parquet parts.
        name: The file's name in messages.
        key_column: A column name that identifies the header row.
        explicit_encoding: The caller's encoding, or None to detect it.
        explicit_format: The caller's format, or None if the extension gives it.
    """

    path: Path
    name: Path
    key_column: str
    explicit_encoding: str | None = None
    explicit_format: str | None = None

    @cached_property
    def encoding(self) -> str:
        """The codec's canonical name."""
        encoding = self.explicit_encoding or detect_encoding(self.sample, self.name)
        try:
            name = codecs.lookup(encoding).name
            "".encode(name)  # Rejects binary codecs, such as hex.
        except LookupError as error:
            raise InputError(
                f"`encoding` must be a text encoding such as utf-8 or cp1252, got {encoding!r}."
            ) from error
        return "utf-8-sig" if name in ("ascii", "utf-8") else name

    @cached_property
    def sample(self) -> bytes:
        """The bytes for encoding detection.

        They are two blocks of `SAMPLE_BYTES`, starting at the first block with a non-ASCII byte.
        """
        with xopen(self.path, "rb", threads=0) as file:
            sample = file.read(SAMPLE_BYTES)
            while sample.isascii() and b"\0" not in sample and (block := file.read(SAMPLE_BYTES)):
                sample = block
            return sample + file.read(SAMPLE_BYTES)

    def get_warnings(self) -> list[str]:
        """Return a warning with an excerpt, if `encoding` was detected statistically."""
        if self.explicit_encoding or self.encoding.startswith("utf"):
            return []
        excerpt = extract_excerpt(self.sample, self.encoding)
        return [f"Read as {self.encoding}: {excerpt!r}. If that looks wrong, set `encoding`."]

    def has_bom(self) -> bool:
        """Return whether the file starts with a byte-order mark."""
        with xopen(self.path, "rb", threads=0) as file:
            return file.read(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE))

    def open(self) -> IO[str]:
        """Open the text. Undecodable bytes become surrogates, which `validate_text` rejects."""
        return xopen(
            self.path, "rt", threads=0, encoding=self.encoding, errors="surrogateescape", newline=""
        )

    def read_lines(self) -> Iterator[str]:
        """Yield each validated line, with its line terminator."""
        with self.open() as file:
            yield from map(self.validate_text, iter(partial(file.readline, MAX_LINE_CHARS + 1), ""))

    def validate_text(self, text: str) -> str:
        """Return `text`, or raise a `ValueError` if it is too long or has undecodable bytes."""
        if len(text) > MAX_LINE_CHARS:
            raise ValueError(f"it has over {MAX_LINE_CHARS:,} characters. Split it, or remove it.")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            excerpt = to_text(text[max(0, error.start - 30) : error.start + 10]).strip()
            raise ValueError(
                f"{excerpt!r} has bytes that are not {self.encoding.removesuffix('-sig')}. "
                "If a character is damaged there, delete it. "
                "Otherwise set `encoding`, or save the file as UTF-8."
            ) from None
        return text


def open_text_output(path: Path, encoding: str) -> IO[str]:
    """Open a text file for writing. A lone surrogate is written as a backslash escape.

    Args:
        path: The file. Its suffix selects the compression.
        encoding: The codec's name.
    """
    file = xopen(path, "wb", threads=0, format=COMPRESSIONS.get(path.suffix.lower()))
    return TextIOWrapper(file, encoding, errors="backslashreplace", newline="")
