"""The on-disk cache directory, and the checksums that verify cached files."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from spacy_stance.encoder.delayed_message import print_message_after_delay

if TYPE_CHECKING:
    from _hashlib import _HashObject  # typeshed's protocol, which xxhash also satisfies


def get_cache_directory() -> Path:
    """Create and return the directory for derived files, under HF_ASSETS_CACHE or HF_HOME."""
    from huggingface_hub import cached_assets_path

    return cached_assets_path("spacy-stance")


def compute_sha256(paths: Sequence[Path]) -> str:
    """Return the SHA-256 digest of the contents of all files in `paths`.

    Args:
        paths: The files, in order.
    """
    return _hash_files(paths, hashlib.sha256)


def compute_fast_checksum(paths: Sequence[Path]) -> str:
    """Return a non-cryptographic XXH3 hash of the files in `paths`, to detect corruption.

    Args:
        paths: The files, in order.
    """
    return _hash_files(paths, xxhash.xxh3_128)


def verify_sha256(paths: Sequence[Path], expected: str) -> bool:
    """Return whether `compute_sha256(paths)` is `expected`.

    SHA-256 takes seconds for a backbone. So a match is recorded in the cache under the files' fast
    checksum, and later calls compute only the fast checksum. Every call reads every byte.

    Args:
        paths: The files, in order.
        expected: A hexadecimal digest.
    """
    name = xxhash.xxh3_128_hexdigest(f"{expected} {compute_fast_checksum(paths)}".encode())
    with suppress(OSError):
        if (get_cache_directory() / f"{name}.verified").exists():
            return True
    with print_message_after_delay("Verifying the model's checksum. This happens once."):
        if compute_sha256(paths) != expected:
            return False
    with suppress(OSError):  # a read-only cache only repeats the SHA-256
        (get_cache_directory() / f"{name}.verified").touch()
    return True


def _hash_files(paths: Sequence[Path], hash_factory: Callable[[], _HashObject]) -> str:
    digest = hash_factory()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, hash_factory).digest())
    return digest.hexdigest()
