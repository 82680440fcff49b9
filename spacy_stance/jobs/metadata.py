"""Read, write and verify the metadata file, which records the provenance of results."""

import json
import platform
from bisect import insort
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from spacy_stance.errors import DataError
from spacy_stance.files import compute_path_checksum, get_portable_path, resolve_portable_path
from spacy_stance.jobs.columns import DECIMALS, parse_score
from spacy_stance.tables.cells import make_name_key
from spacy_stance.tables.metadata_file import METADATA_HINT, get_metadata_path, read_metadata_json
from spacy_stance.tables.table import Table
from spacy_stance.text_keys import compute_digest

FORMAT_VERSION = 1
CITED_PACKAGES = ("spacy-stance", "spacy", "torch")
SKETCH_SIZE = 64
HASH_BYTES = 6
RATER_SCORE_COLUMNS = ("humor_probability", "humor_rating", "humor_offense")


class Metadata(BaseModel):
    """The content of a metadata file. The manual describes each key.

    A default applies to files from a release that did not write the key. `Metadata()` represents
    results that have no metadata file. A pipeline directory in `model` is an absolute path in
    memory, and a relative path on disk.
    """

    model_config = ConfigDict(strict=True, frozen=True, extra="allow", protected_namespaces=())

    format_version: int = FORMAT_VERSION
    input: str | None = None
    input_sha256: str | None = None
    encoding: str | None = None
    text_column: str = "text"
    target_column: str | None = None
    targets: list[str] = []
    wordings: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    evidence: bool = False
    early_exit: bool | None = None
    language: str | None = None
    default_language: str = "en"
    about: str | None = None
    about_column: str | None = None
    relevance_column: str | None = None
    model: str | None = None
    backbone: str | None = None
    model_ids: dict[str, str] = {}
    labels: list[str] = []
    adapted: bool = False
    tuned_on: list[str] = []
    stance_record: Metadata | None = None
    input_rows: NonNegativeInt = 0
    output_rows: NonNegativeInt = 0
    without_text: NonNegativeInt = 0
    without_target: NonNegativeInt = 0
    like_formulas: NonNegativeInt = 0
    marked_missing: NonNegativeInt = 0
    truncated: NonNegativeInt = 0
    exact: bool = True
    languages: dict[str, NonNegativeInt] = {}
    other_language: NonNegativeInt = 0
    without_humor: NonNegativeInt = 0
    output_sha256: str | None = None
    prediction_hashes: list[str] | None = None
    versions: dict[str, str] = {}
    created: str | None = None

    @property
    def exists(self) -> bool:
        """Whether the results have a metadata file."""
        return bool(self.model_fields_set)

    @property
    def stance_metadata(self) -> Metadata:
        """The metadata of the stance columns. `rate` nests the metadata of its input."""
        return self if self.stance_record is None else self.stance_record

    def get_paraphrases(self, target: str) -> list[str]:
        """Return the paraphrases that were averaged for `target`, ignoring case and spacing."""
        key = make_name_key(target)
        matches = (values for name, values in self.wordings.items() if make_name_key(name) == key)
        return next(matches, [target])

    def replace(self, **values: object) -> Self:
        """Return a copy with the keys in `values` updated."""
        return self.model_copy(update=values)


def parse_metadata(content: object, source: object) -> Metadata:
    """Validate metadata, and raise a `DataError` that names the first invalid key.

    Args:
        content: A parsed JSON object, or a `Metadata`.
        source: The origin of `content`, for the error message.
    """
    try:
        return Metadata.model_validate(content)
    except ValidationError as error:
        details = error.errors()[0]
        key = ".".join(map(str, details["loc"]))
        problem = f"{key!r} is {details['input']!r:.60}: {details['msg']}"
        raise DataError(f"{source} is damaged ({problem}). {METADATA_HINT}") from error


def read_metadata(results_path: Path) -> Metadata:
    """Read the metadata file of `results_path`, without comparing it with the results."""
    content = read_metadata_json(results_path)
    if content is None:
        return Metadata()
    path = get_metadata_path(results_path)
    version = content["format_version"]
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DataError(f"{path} comes from a later release. Upgrade spacy-stance.")
    return _resolve_model_paths(parse_metadata(content, path), path.parent)


def read_verified_metadata(table: Table) -> Metadata:
    """Read the metadata of `table`, and check that it describes the table's predictions.

    The results may have been saved again, sorted or filtered, and may have additional columns.
    """
    metadata = read_metadata(table.path)
    if metadata.output_sha256 is None or metadata.output_sha256 == compute_path_checksum(
        table.path
    ):
        return metadata
    path = get_metadata_path(table.path)
    if metadata.prediction_hashes is None:
        warning = (
            f"{table.path} has changed since {path.name} was written. "
            "If it holds the results of another run, delete that metadata file."
        )
        if warning not in table.warnings:
            table.warnings.append(warning)
    elif has_unknown_predictions(table, metadata.labels, metadata.prediction_hashes):
        raise DataError(
            f"{table.path} has scores that the run described by {path} did not write. "
            "Restore the results, or write them again with `overwrite=True`. "
            "To use them without their model, context and paraphrases, delete the metadata file."
        )
    return metadata


def serialize_metadata(metadata: Metadata, directory: Path) -> str:
    """Return the JSON of a metadata file, with the package versions and a timestamp added.

    Args:
        metadata: The content.
        directory: The file's directory, to which model paths are made relative.
    """
    versions = {name: d.version for name in CITED_PACKAGES for d in distributions(name=name)}
    metadata = _convert_model_paths_to_portable(metadata, directory).replace(
        versions=versions | {"python": platform.python_version()},
        created=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    return json.dumps(metadata.model_dump(exclude_unset=True), indent=2) + "\n"


@dataclass
class PredictionSketch:
    """A bottom-k sketch that identifies a run's results after sorting, filtering or re-saving.

    Every row of the run whose hash is within the sketch's range is in the sketch. Row hashes of
    another run fall within that range with the same probability, but are not in the sketch.

    Attributes:
        score_indices: The indices of the columns to hash.
        hashes: The `SKETCH_SIZE` smallest distinct row hashes, in ascending order.
    """

    score_indices: Sequence[int]
    hashes: list[str] = field(default_factory=list)

    def add_row(self, cells: Sequence[object]) -> None:
        """Add the hash of `cells`. A row without a complete set of scores is skipped."""
        with suppress(ValueError):
            scores = (f"{parse_score(cells[index]):.{DECIMALS}f}" for index in self.score_indices)
            row_hash = compute_digest(" ".join(scores))[:HASH_BYTES].hex()
            is_small = len(self.hashes) < SKETCH_SIZE or row_hash < self.hashes[-1]
            if is_small and row_hash not in self.hashes:
                insort(self.hashes, row_hash)
                del self.hashes[SKETCH_SIZE:]


def get_score_columns(labels: Sequence[str]) -> Sequence[str]:
    """Return the columns to hash: the probabilities of `labels`, or else the rater's scores."""
    return [f"p_{label}" for label in labels] or RATER_SCORE_COLUMNS


def has_unknown_predictions(table: Table, labels: Sequence[str], hashes: Sequence[str]) -> bool:
    """Return whether `table` has scores that the run identified by `hashes` did not write.

    Args:
        table: The results.
        labels: The run's stance labels. Empty for a rating-only run.
        hashes: The run's `PredictionSketch.hashes`.
    """
    indices = [table.find_column(name) for name in get_score_columns(labels)]
    if None in indices:
        return False  # A reader that needs the missing column reports it.
    sketch = PredictionSketch([index for index in indices if index is not None])
    for row in table.rows():
        sketch.add_row(row.cells)
    is_exhaustive = len(hashes) < SKETCH_SIZE
    unknown = set(sketch.hashes).difference(hashes)
    return any(is_exhaustive or row_hash < max(hashes) for row_hash in unknown)


def _resolve_model_paths(metadata: Metadata, directory: Path) -> Metadata:
    if metadata.stance_record is not None:
        nested = _resolve_model_paths(metadata.stance_record, directory)
        metadata = metadata.replace(stance_record=nested)
    if metadata.model and metadata.model.startswith((".", "~")):
        return metadata.replace(model=str(resolve_portable_path(metadata.model, directory)))
    return metadata


def _convert_model_paths_to_portable(metadata: Metadata, directory: Path) -> Metadata:
    if metadata.stance_record is not None:
        nested = _convert_model_paths_to_portable(metadata.stance_record, directory)
        metadata = metadata.replace(stance_record=nested)
    if metadata.model and Path(metadata.model).is_absolute():
        return metadata.replace(model=get_portable_path(Path(metadata.model), directory))
    return metadata
