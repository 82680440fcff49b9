"""Reads HaHackathon, which crowd workers labelled for Meaney et al. 2021."""

import csv
from dataclasses import dataclass
from pathlib import Path

from spacy_stance.datasets.stance_benchmarks import Split

_FILE_NAMES = {"train": "train.csv", "dev": "dev.csv", "test": "gold-test-27446.csv"}
_LABEL_COLUMNS = {
    "is_humor": "is_humor",
    "rating": "humor_rating",
    "controversy": "humor_controversy",
    "offense": "offense_rating",
}


@dataclass(frozen=True)
class HumorRow:
    """A text and its labels, keyed by the field names of `Humor`. Unknown labels are omitted."""

    text: str
    labels: dict[str, float]


def read_hahackathon(raw_directory: Path, split: Split) -> list[HumorRow]:
    """Return the rows of a split. Only humorous texts have `rating` and `controversy` labels.

    Args:
        raw_directory: The directory of downloaded datasets.
        split: The split to read.
    """
    path = raw_directory / "hahackathon" / _FILE_NAMES[split]
    with path.open(encoding="utf-8", newline="") as file:
        return [HumorRow(record["text"], _parse_labels(record)) for record in csv.DictReader(file)]


def _parse_labels(record: dict[str, str]) -> dict[str, float]:
    return {
        name: float(record[column]) for name, column in _LABEL_COLUMNS.items() if record[column]
    }
