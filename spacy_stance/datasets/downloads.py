"""Downloads a dataset file, or copies it from `SPACY_STANCE_DATA`, and verifies its checksum."""

import hashlib
import os
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from spacy_stance.errors import DataError

LOCAL_DATA_VARIABLE = "SPACY_STANCE_DATA"


def fetch_file(name: str, url: str, sha256: str, directory: Path) -> Path:
    """Download a file unless it exists with the expected checksum, and return its path.

    Args:
        name: The path of the file, relative to `directory` and to `SPACY_STANCE_DATA`.
        url: The download URL. It is ignored if `SPACY_STANCE_DATA` is set.
        sha256: The expected checksum, in hexadecimal.
        directory: The destination directory.

    Raises:
        DataError: The download failed, or the file's checksum differs from `sha256`.
    """
    path = directory / name
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
        return path
    local_directory = os.environ.get(LOCAL_DATA_VARIABLE)
    source = Path(local_directory, name).resolve().as_uri() if local_directory else url
    try:
        with urlopen(source, timeout=60) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise DataError(
            f"Could not fetch {source} ({error}). Check the connection, or set "
            f"{LOCAL_DATA_VARIABLE} to a directory that contains '{name}'."
        ) from error
    if (actual := hashlib.sha256(content).hexdigest()) != sha256:
        raise DataError(
            f"{source} has the wrong checksum: expected SHA-256 {sha256}, got {actual}. The file "
            f"is corrupt or has changed. Set {LOCAL_DATA_VARIABLE} to a directory that contains "
            f"an intact copy at '{name}'."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
