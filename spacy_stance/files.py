"""File system helpers: atomic writes, permissions, portable paths and checksums."""

import glob
import hashlib
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from spacy_stance.errors import DataError

_IS_WINDOWS = sys.platform == "win32"
_INPUT_STATS: ContextVar[tuple[os.stat_result, ...]] = ContextVar("input_stats", default=())


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a directory, and rename it to `path` on success.

    The temporary path has the same name as `path`, in a sibling directory that can also hold the
    writer's other temporary files. If the block raises, `path` is unchanged. An existing `path`
    keeps its permissions, restricted by `inherit_permissions`.

    Success also removes the temporary directories that killed processes left for `path`. If two
    processes write one path concurrently, the slower one therefore fails: use a lock in that case.

    Args:
        path: The destination. If it is a symbolic link, its target is replaced.
    """
    destination = path.resolve() if path.is_symlink() else path
    with create_temporary_directory(destination) as temporary_directory:
        temporary_path = temporary_directory / path.name
        yield temporary_path
        _fsync_files(temporary_path)
        if destination.exists():
            shutil.copymode(destination, temporary_path)
        _restrict_permissions(temporary_path)
        _replace_path(temporary_path, destination)


@contextmanager
def inherit_permissions(inputs: Iterable[object]) -> Iterator[None]:
    """Within the block, make `write_atomically` deny access to users who cannot read all `inputs`.

    Args:
        inputs: The input paths. Other objects, such as DataFrames, and missing paths are ignored.
    """
    paths = (Path(item) for item in inputs if isinstance(item, str | os.PathLike))
    stats = [path.stat() for path in paths if path.exists()]
    token = _INPUT_STATS.set((*_INPUT_STATS.get(), *stats))
    try:
        yield
    finally:
        _INPUT_STATS.reset(token)


def get_portable_path(path: Path, directory: Path) -> str:
    """Return a reference to `path` that does not disclose its absolute location.

    The reference is relative to `directory` if both are in the same directory tree, or else to the
    home directory. If either form would contain the absolute path, only the last component is kept.

    Args:
        path: The path to refer to.
        directory: The directory of the file that stores the reference. That file may be
            distributed.
    """
    path, directory, home = path.resolve(), directory.resolve(), Path.home().resolve()
    for ancestor in (directory, *directory.parents):
        is_above_home = ancestor in home.parents or ancestor == ancestor.parent
        if path.is_relative_to(ancestor) and not is_above_home:
            relative_path = path.relative_to(directory, walk_up=True).as_posix()
            return relative_path if relative_path.startswith("../") else f"./{relative_path}"
    if path.is_relative_to(home) and home != home.parent:
        return f"~/{path.relative_to(home).as_posix()}"
    return f"./{path.name}"


def resolve_portable_path(reference: str, directory: Path) -> Path:
    """Convert a portable path to an absolute path.

    Args:
        reference: A result of `get_portable_path`.
        directory: The directory of the file that stores the reference.
    """
    if reference.startswith("~/"):
        return Path.home() / reference.removeprefix("~/")
    return (directory / reference).resolve()


@contextmanager
def create_temporary_directory(path: Path) -> Iterator[Path]:
    """Yield a temporary sibling directory of `path`, and remove it on exit.

    Only its owner can read it, except on Windows, where it inherits its parent's ACL. Success also
    removes the temporary directories that killed processes left for `path`.

    Args:
        path: The path that determines the directory's parent and name prefix.
    """
    prefix = f".{path.name}.draft-"
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=prefix) as directory_name:
        directory = Path(directory_name)
        if _IS_WINDOWS:  # a file that is moved out would keep the owner-only ACL of `mkdtemp`
            directory.rmdir()
            directory.mkdir()
        yield directory
    for stale_directory in path.parent.glob(f"{glob.escape(prefix)}*"):
        shutil.rmtree(stale_directory, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    """Write a text file atomically, in UTF-8.

    Args:
        path: The file to create or replace.
        text: The file's content.
    """
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def check_output_path(output: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Raise a `DataError` if `output` cannot be written, or if writing it would cause data loss.

    Args:
        output: The file to write.
        inputs: The files and directories that are read, which are never overwritten.
        overwrite: Whether any other existing file may be replaced.
    """
    if not output.parent.is_dir():
        raise DataError(f"The directory {output.parent} does not exist. Create it first.")
    if output.is_dir():
        raise DataError(f"{output} is a directory. Give the name of a file.")
    for path in inputs:
        if path.is_dir() and output.resolve().is_relative_to(path.resolve()):
            raise DataError(f"{output} is inside the input directory. Choose another path.")
        if output.exists() and output.samefile(path):
            raise DataError(
                f"{output} is an input, which is never overwritten. Choose another name."
            )
    if output.exists() and not overwrite:
        raise DataError(f"{output} already exists. Choose another name, or pass `overwrite=True`.")
    if not os.access(output.parent, os.W_OK):
        directory = output.parent.resolve()
        raise DataError(
            f"The directory {directory} is read-only. Choose another, or get permission."
        )


def compute_path_checksum(path: Path) -> str:
    """Return the SHA-256 hex digest of a file, or of a directory's entry names and digests.

    Args:
        path: A file or a directory. Hidden entries of a directory are skipped.
    """
    if path.is_dir():
        entries = (entry for entry in sorted(path.iterdir()) if not entry.name.startswith("."))
        listing = "".join(f"{entry.name} {compute_path_checksum(entry)}\n" for entry in entries)
        return hashlib.sha256(os.fsencode(listing)).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _restrict_permissions(path: Path) -> None:
    output_stat = path.stat()
    mode = original_mode = stat.S_IMODE(output_stat.st_mode)
    for input_stat in _INPUT_STATS.get():
        if not input_stat.st_mode & stat.S_IROTH:
            mode &= ~stat.S_IRWXO
            if not input_stat.st_mode & stat.S_IRGRP or input_stat.st_gid != output_stat.st_gid:
                mode &= ~stat.S_IRWXG
    if mode != original_mode:
        path.chmod(mode)


def _fsync_files(path: Path) -> None:
    """Call `fsync` on each file, so that a power failure cannot leave a renamed file empty."""
    paths = path.rglob("*") if path.is_dir() else [path]
    for file_path in filter(Path.is_file, paths):
        with file_path.open("r+b") as file:
            os.fsync(file.fileno())


def _replace_path(source: Path, destination: Path) -> None:
    try:
        if source.is_dir() and destination.is_dir():
            _swap_directories(source, destination)
        else:
            source.replace(destination)
    except PermissionError as error:
        if not _IS_WINDOWS:
            raise
        raise PermissionError(
            f"Cannot replace '{destination}', which is unchanged: it is read-only, or another "
            "program such as Excel has it open. Close it, and try again."
        ) from error


def _swap_directories(source: Path, destination: Path) -> None:
    """Replace `destination` with `source`.

    `destination` is backed up first, because a rename cannot replace a non-empty directory.
    """
    backup = destination.rename(source.with_name(f"{source.name}.old"))
    try:
        source.rename(destination)
    except BaseException:
        backup.rename(destination)
        raise
