"""Reads the stance benchmarks from their published files: VAST, ArgQ, UKP, SEM16 and WT-WT."""

import csv
import io
import json
import re
import zipfile
from pathlib import Path
from typing import Literal

from spacy_stance.datasets.source_formats import Record
from spacy_stance.errors import DataError
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL, StanceRow

Split = Literal["train", "dev", "test"]

VAST_PHENOMENA = {
    "Imp": "implicit target",
    "mlT": "several targets",
    "mlS": "several stances",
    "Qte": "quotation",
    "Sarc": "sarcasm",
}
"""The row tag for each of VAST's phenomenon columns."""
SEM16_FILES = {
    "train": "trainingdata-all-annotations.txt",
    "trial": "trialdata-all-annotations.txt",
    "test": "testdata-taskA-all-annotations.txt",
    "trump": "testdata-taskB-all-annotations.txt",
}
MERGERS = {
    "CVS_AET": "the merger of CVS Health and Aetna",
    "CI_ESRX": "the merger of Cigna and Express Scripts",
    "ANTM_CI": "the merger of Anthem and Cigna",
    "AET_HUM": "the merger of Aetna and Humana",
}
"""The target for each merger code of WT-WT, which experts labelled for Conforti et al. 2020."""

_LABELS = {
    "0": AGAINST,
    "1": FAVOR,
    "2": NEUTRAL,
    "AGAINST": AGAINST,
    "FAVOR": FAVOR,
    "NONE": NEUTRAL,
}
_WTWT_LABELS = {"-1": "refute", "0": "comment", "1": "support", "2": "unrelated"}
_VAST_SHOT_TAGS = {"0": "zero-shot", "1": "few-shot"}
_VAST_SYNTHETIC_TYPE = "4"


def read_vast(
    raw_directory: Path, split: Split, *, natural_targets: bool = False
) -> list[StanceRow]:
    """Return VAST's rows, tagged "zero-shot" or "few-shot", "synthetic", and by phenomenon.

    Args:
        raw_directory: The directory of downloaded datasets.
        split: The split to read.
        natural_targets: Whether to replace the lemmatized `topic_str` with a `new_topic`. The
            replacement is looked up by lemma, because in synthetic neutral rows `new_topic` names
            another topic. The dev file has only the lemmas.
    """
    if split == "dev":
        return _read_onecol_file(raw_directory / "vast", split)
    if split == "train":
        with zipfile.ZipFile(raw_directory / "vast/vast_train.zip") as archive:
            records = _parse_csv(archive.read("vast_train.csv"))
    else:
        records = _parse_csv((raw_directory / "vast/vast_test.csv").read_bytes())
    replacements = {
        record["topic_str"]: record["new_topic"]
        for record in records
        if natural_targets and record["type_idx"] != _VAST_SYNTHETIC_TYPE
    }
    return [
        StanceRow(
            record["post"],
            replacements.get(record["topic_str"], record["topic_str"]),
            _LABELS[record["label"]],
            _parse_vast_tags(record),
        )
        for record in records
    ]


def read_vast_zero_shot_rows(raw_directory: Path, split: Literal["dev", "test"]) -> list[StanceRow]:
    """Return the rows of VAST's `split` whose target does not occur in the training set."""
    return [row for row in read_vast(raw_directory, split) if "zero-shot" in row.tags]


def read_argq(raw_directory: Path, split: Split) -> list[StanceRow]:
    """Return the arguments in ArgQ's `split`. The targets are full claims."""
    return _read_onecol_file(raw_directory / "argq", split)


def read_ukp(raw_directory: Path, split: Literal["dev", "test"]) -> list[StanceRow]:
    """Return the web sentences in UKP's `split`. Its neutral label means "no argument"."""
    return _read_onecol_file(raw_directory / "ukp", split)


def read_sem16(raw_directory: Path, *splits: str) -> list[StanceRow]:
    """Return SEM16's tweets without the trailing `#SemST` hashtag.

    Args:
        raw_directory: The directory of downloaded datasets.
        *splits: Keys of `SEM16_FILES`.
    """
    rows = []
    for split in splits:
        path = raw_directory / "sem16" / SEM16_FILES[split]
        with path.open(encoding="latin-1", newline="") as file:
            for record in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                text = record["Tweet"].strip().removesuffix("#SemST").strip()
                rows.append(StanceRow(text, record["Target"], _LABELS[record["Stance"]]))
    return rows


def read_wtwt(raw_directory: Path) -> list[StanceRow]:
    """Return the copy of WT-WT that JointCL's lab published. A tweet may span several lines."""
    rows = []
    for code, target in MERGERS.items():
        content = (raw_directory / f"wtwt/{code.lower()}.raw").read_text(encoding="utf-8")
        records = re.findall(rf"(.*?)\n{code}\n(-?\d)$", content, re.DOTALL | re.MULTILINE)
        rows += [StanceRow(text.strip(), target, _WTWT_LABELS[label]) for text, label in records]
    return rows


def read_official_wtwt(path: Path) -> list[StanceRow]:
    """Return the rows of the four `MERGERS` from WT-WT's official file.

    Args:
        path: The authors' JSON file, with a `text` field added to each record.

    Raises:
        DataError: The file is unreadable, or a record has no text.
    """
    try:
        rows = [
            StanceRow(record["text"], MERGERS[record["merger"]], record["stance"])
            for record in json.loads(path.read_bytes())
            if record["merger"] in MERGERS
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(
            f"'{path}' cannot be read ({error!r}). It must be a JSON list in which every record "
            "has `merger`, `stance` and `text`."
        ) from error
    if missing_count := sum(not isinstance(row.text, str) for row in rows):
        raise DataError(
            f"{missing_count:,} of the {len(rows):,} records in '{path}' have no `text`, which "
            "happens when a tweet is deleted. Remove those records, and report how many remain."
        )
    return rows


def _read_onecol_file(directory: Path, split: Split) -> list[StanceRow]:
    """Read a file in the format that the copies of VAST's dev set, ArgQ and UKP share."""
    path = directory / f"raw_{'val' if split == 'dev' else split}_all_onecol.csv"
    return [
        StanceRow(
            record["Tweet"],
            record["Target 1"],
            _LABELS[record["Stance 1"]],
            _parse_vast_tags(record),
        )
        for record in _parse_csv(path.read_bytes())
    ]


def _parse_vast_tags(record: Record) -> frozenset[str]:
    tags = {tag for column, tag in VAST_PHENOMENA.items() if record.get(column) == "1"}
    if record.get("type_idx") == _VAST_SYNTHETIC_TYPE:
        tags.add("synthetic")
    if "seen?" in record:
        tags.add(_VAST_SHOT_TAGS[record["seen?"]])
    return frozenset(tags)


def _parse_csv(content: bytes) -> list[Record]:
    return list(csv.DictReader(io.StringIO(content.decode(), newline="")))
