"""Buffer standard input and output in temporary files, since a job makes several passes."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from spacy_stance.errors import InputError
from spacy_stance.files import check_output_path, create_temporary_directory
from spacy_stance.tables.formats import resolve_format

STANDARD_STREAM = "-"
"""The file name that denotes standard input or output."""
DEFAULT_FORMAT = "csv"


@contextmanager
def resolve_output_path(output: str | Path, format: str | None) -> Iterator[Path]:
    """Yield the file path to which the results for `output` are written.

    Args:
        output: A file, or `-` for a temporary file that is copied to standard output on success.
        format: The format for standard output.
    """
    if str(output) != STANDARD_STREAM:
        if format:
            raise InputError(
                "`output_format` requires `output='-'`. A file's extension determines its format."
            )
        yield Path(output)
        return
    with _create_private_directory(None) as directory:
        path = _get_stream_path(Path(directory), format)
        yield path
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()


@contextmanager
def resolve_input_path(file: str | Path, format: str | None, output: Path | None) -> Iterator[Path]:
    """Yield the file path from which the input `file` is read.

    Args:
        file: A file, or `-` to copy standard input to a private temporary directory.
        format: The format of standard input.
        output: The results file, whose parent holds the temporary directory, or None.
    """
    if str(file) != STANDARD_STREAM:
        yield Path(file)
        return
    with _create_private_directory(output) as directory:
        path = _get_stream_path(Path(directory), format)
        with path.open("wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        yield path


def _create_private_directory(output: Path | None) -> AbstractContextManager[str | Path]:
    if output is None:
        return tempfile.TemporaryDirectory(prefix="spacy-stance-")
    check_output_path(output, [], overwrite=True)
    return create_temporary_directory(output.with_name(f"{output.name}.input"))


def _get_stream_path(directory: Path, format: str | None) -> Path:
    resolve_format(Path(), format or DEFAULT_FORMAT)  # Raises for an unknown format.
    return directory / f"stream.{format or DEFAULT_FORMAT}"
