"""A job's requests and predictions, in an SQLite file in the output directory.

The store makes a job resumable, and deduplicates texts without holding them in memory.
"""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from spacy_stance.errors import DataError
from spacy_stance.jobs.columns import Cells
from spacy_stance.jobs.predictor import PredictionRequest, PredictionResult
from spacy_stance.text.chunks import iter_chunks

LOCK_SCRIPT = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA cache_size = -8000;
BEGIN EXCLUSIVE;
COMMIT;
"""
STORE_BATCH_SIZE = 64
"""The number of rows per query. Larger batches trigger repeated full garbage collections."""
SCHEMA_VERSION = 1
"""The version of the database schema.

A store with another version is recreated. Version 0 did not record the texts' languages.
"""
SCHEMA = f"""
BEGIN;
DROP TABLE IF EXISTS job;
DROP TABLE IF EXISTS texts;
DROP TABLE IF EXISTS pairs;
CREATE TABLE job (description TEXT);
CREATE TABLE texts (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, text TEXT, about TEXT);
CREATE TABLE pairs (id INTEGER, target TEXT, cells TEXT, PRIMARY KEY (id, target)) WITHOUT ROWID;
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""
ERROR_HINTS = {
    sqlite3.SQLITE_BUSY: "Another run is writing it.",
    sqlite3.SQLITE_FULL: "Free some disk space, and run again.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space, and run again.",
    sqlite3.SQLITE_READONLY: "The file and its directory must be writable.",
    sqlite3.SQLITE_CANTOPEN: "The file and its directory must be writable.",
}


class ProgressStore:
    """The distinct (text, context, target) triples of a job, called pairs, and their predictions.

    A stored prediction is a JSON list: the output cells, followed by the text's language code.

    Args:
        database: A connection to a database with `SCHEMA`.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def read_job_description(self) -> dict[str, Any] | None:
        """Return the description from `add_requests`, or None if there is no prediction yet."""
        query = "SELECT description FROM job, pairs WHERE cells NOT NULL LIMIT 1"
        if (row := self._database.execute(query).fetchone()) is None:
            return None
        if not isinstance(description := _parse_json(row[0]), dict):
            raise sqlite3.DatabaseError("the job description is not a JSON object")
        return description

    def add_requests(
        self, description: dict[str, Any], requests: Iterable[PredictionRequest], resume: bool
    ) -> None:
        """Insert a job's requests in one transaction.

        Args:
            description: The job's metadata, as a JSON object.
            requests: All of the job's requests. Duplicates are ignored.
            resume: Whether to keep the existing requests and predictions.
        """
        insert_text = "INSERT OR IGNORE INTO texts VALUES (NULL, ?, ?, ?)"
        insert_pair = "INSERT OR IGNORE INTO pairs SELECT id, ?, NULL FROM texts WHERE digest = ?"
        with self._database as database:
            for table in ["job"] if resume else ["job", "texts", "pairs"]:
                database.execute(f"DELETE FROM {table}")
            database.execute("INSERT INTO job VALUES (?)", [json.dumps(description)])
            size = STORE_BATCH_SIZE
            for chunk in iter_chunks(requests, initial_size=size, max_size=size):
                keyed = [(_compute_request_digest(r.text, r.context), r) for r in chunk]
                database.executemany(insert_text, [(key, r.text, r.context) for key, r in keyed])
                database.executemany(insert_pair, [(t, key) for key, r in keyed for t in r.targets])

    def clear_invalid_predictions(self, is_valid: Callable[[object], bool]) -> None:
        """Mark as pending each pair whose parsed prediction fails `is_valid`."""
        with self._database as database:
            database.create_function("is_valid", 1, lambda cells: is_valid(_parse_json(cells)))
            condition = "cells NOT NULL AND NOT is_valid(CAST(cells AS BLOB))"
            database.execute(f"UPDATE pairs SET cells = NULL WHERE {condition}")

    def get_progress_counts(self) -> tuple[int, int]:
        """Return the completed and the total number of pairs."""
        return self._database.execute("SELECT count(cells), count(*) FROM pairs").fetchone()

    def count_labelled_pairs(self) -> int:
        """Return the number of completed pairs whose cells are not empty."""
        query = "SELECT count(*) FROM pairs WHERE cells NOT LIKE '[null%'"
        return self._database.execute(query).fetchone()[0]

    def iterate_pending_requests(self) -> Iterator[PredictionRequest]:
        """Yield each text with its pending targets. Predictions may be saved during iteration."""
        text_query = """SELECT id, text, about FROM texts WHERE id > ? AND EXISTS
                        (SELECT 1 FROM pairs WHERE pairs.id = texts.id AND cells IS NULL)
                        ORDER BY id LIMIT 32"""
        pair_query = "SELECT id, target FROM pairs WHERE id > ? AND id <= ? AND cells IS NULL"
        previous_id = 0
        while texts := self._database.execute(text_query, [previous_id]).fetchall():
            last_id = texts[-1][0]
            targets = defaultdict(list)
            for text_id, target in self._database.execute(pair_query, [previous_id, last_id]):
                targets[text_id].append(target)
            for text_id, text, context in texts:
                yield PredictionRequest(text_id, text, targets[text_id], context)
            previous_id = last_id

    def save_predictions(self, results: Iterable[PredictionResult]) -> int:
        """Store `results` in one transaction, and return the number of pairs."""
        rows = [
            (json.dumps([*cells, *result.humor_cells, result.language]), result.id, target)
            for result in results
            for target, cells in result.stance_cells.items()
        ]
        with self._database as database:
            database.executemany("UPDATE pairs SET cells = ? WHERE id = ? AND target = ?", rows)
        return len(rows)

    def read_predictions(self, pairs: Sequence[tuple[str, str | None, str]]) -> list[Cells | None]:
        """Return the stored prediction, or None, for each (text, context, target) in `pairs`."""
        placeholders = ", ".join(f"({index}, ?, ?)" for index in range(len(pairs)))
        query = f"""SELECT coalesce(cells, 'null') FROM (VALUES {placeholders})
                    LEFT JOIN texts ON digest = column2
                    LEFT JOIN pairs ON pairs.id = texts.id AND target = column3
                    ORDER BY column1"""
        parameters = [
            value
            for text, context, target in pairs
            for value in (_compute_request_digest(text, context), target)
        ]
        serialized = [cells for (cells,) in self._database.execute(query, parameters)]
        return json.loads(f"[{','.join(serialized)}]")


def get_progress_path(output: Path) -> Path:
    """Return the path of the progress store for the results file `output`."""
    return output.with_name(f"{output.name}.partial")


@contextmanager
def open_progress_store(path: Path) -> Iterator[ProgressStore]:
    """Open or create the store at `path`, under an exclusive lock.

    The file is deleted on exit, unless the block raises and the store has predictions.
    """
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)  # The store holds potentially private texts.
    should_delete = False
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript(LOCK_SCRIPT)
            if database.execute("PRAGMA user_version").fetchone() != (SCHEMA_VERSION,):
                database.executescript(SCHEMA)
            store = ProgressStore(database)
            try:
                yield store
                should_delete = True
            finally:
                should_delete = should_delete or not store.get_progress_counts()[0]
    except sqlite3.Error as error:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        hint = ERROR_HINTS.get(primary_code, "It is corrupt: delete it, and run again.")
        raise DataError(f"The progress file {path} cannot be used: {error}. {hint}") from error
    finally:
        if should_delete:
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
            path.unlink(missing_ok=True)


@contextmanager
def open_in_memory_store() -> Iterator[ProgressStore]:
    """Yield a store that writes nothing to disk, and so cannot be resumed."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        yield ProgressStore(database)


def _parse_json(serialized: str | bytes) -> object:
    """Return the parsed value, or None if `serialized` is not JSON."""
    try:
        return json.loads(serialized)
    except ValueError, TypeError:
        return None


def _compute_request_digest(text: str, context: str | None) -> bytes:
    """Return the digest of `context` and `text`, joined by a newline.

    A context contains no newline, so the separator is unambiguous.
    """
    return hashlib.blake2b(f"{context or ''}\n{text}".encode(), digest_size=16).digest()
