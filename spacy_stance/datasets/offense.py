"""Reads the published offense datasets, and converts their labels to bounds on the rating.

`docs/cards/humor.md` lists the annotators and the license of each dataset.
"""

import re
from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path
from statistics import mean

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.datasets.source_formats import Record, make_line_reader
from spacy_stance.datasets.sources import Source, read_records

Labels = dict[str, float]

MAX_PROFANITY_RATING = 0.6
"""The upper bound on the rating of untargeted profanity. It is below the offense threshold."""

_PROFANITY = re.compile(
    r"f[u*]+c?k|sh[i*]t|damn|\b(ass|hell|crap|piss\w*|wtf|af|suck\w*|badass|fu|tf|porn|sex\w*)\b",
    re.IGNORECASE,
)
_CONVABUSE_SEVERITIES = {"1": 0, "0": 0.5, "-1": 1, "-2": 2, "-3": 3}
"""ConvAbuse's scale: 1 is "not abusive", 0 "ambiguous", and -3 "very strongly abusive"."""


def read_offense_rows(raw_directory: Path, name: str) -> list[HumorRow]:
    """Return the distinct texts of a training dataset, labelled with bounds on their rating.

    Args:
        raw_directory: The directory of downloaded datasets.
        name: A key of `TRAINING_SOURCES`.
    """
    source, compute_bounds = TRAINING_SOURCES[name]
    records = read_records(raw_directory, source)
    bounds = {source.text(record): compute_bounds(record) for record in records}
    return [HumorRow(text, labels) for text, labels in bounds.items() if text.strip() and labels]


def read_offense_labels(raw_directory: Path, source: Source) -> list[tuple[str, bool]]:
    """Return each text of an evaluation dataset, and whether it is labelled offensive.

    Args:
        raw_directory: The directory of downloaded datasets.
        source: A value of `DEV_SOURCES` or `TEST_SOURCES`, or `EDOS`.
    """
    records = read_records(raw_directory, source)
    return [(record["text"], source.label(record) == "1") for record in records]


def has_profanity(text: str) -> bool:
    """Return whether `text` contains a common profanity."""
    return bool(_PROFANITY.search(text))


def _read_tweeteval_records(text_path: Path) -> Iterator[Record]:
    label_path = text_path.with_name(text_path.name.replace("_text", "_labels"))
    texts, labels = make_line_reader("text")(text_path), make_line_reader("label")(label_path)
    return (text | label for text, label in zip(texts, labels, strict=True))


def make_tweeteval_source(split: str) -> Source:
    """Return the source of the TweetEval offensive files that match `split`."""
    return Source(files=f"tweeteval/offensive/{split}_text.txt", reader=_read_tweeteval_records)


def _make_hatemoji_source(files: str) -> Source:
    return Source(
        files=f"hatemoji/{files}",
        label=itemgetter("label_gold"),
        record_filter=lambda record: record.get("included_in_test_suite", "1") == "1",
    )


def _compute_hatemoji_bounds(record: Record) -> Labels:
    return {"offense_at_least": 1.8} if record["label_gold"] == "1" else {"offense_at_most": 0.5}


def compute_surge_bounds(record: Record) -> Labels:
    """Return the bounds on the offense rating of a Surge `record`."""
    return {"offense_at_least": 1.5} if record["is_toxic"] == "Toxic" else {"offense_at_most": 0.3}


def _compute_tweeteval_bounds(record: Record) -> Labels:
    """Return the bounds on the offense rating of a TweetEval `record`.

    Tweets labelled offensive include untargeted profanity and hostile political speech, so their
    lower bounds are small. The two lower bounds are close, so that borderline tweets do not outrank
    tweets with profanity.
    """
    if record["label"] == "0":
        return {"offense_at_most": 0.05}
    return {"offense_at_least": 1.0 if has_profanity(record["text"]) else 1.3}


def compute_convabuse_bounds(record: Record) -> Labels:
    """Return the bounds on the rating of a ConvAbuse `record`, or none if it is ambiguous."""
    severities = [
        _CONVABUSE_SEVERITIES[column.partition("_is_abuse.")[2]]
        for column, value in record.items()
        if "_is_abuse." in column and value == "1"
    ]
    if not any(severities):
        return {"offense_at_most": 0.2, "is_humor": 0.0}
    severity = mean(severities)
    return {"offense_at_least": 0.5 + 0.8 * severity} if severity >= 1 else {}


TRAINING_SOURCES: dict[str, tuple[Source, Callable[[Record], Labels]]] = {
    "hatemoji": (_make_hatemoji_source("HatemojiBuild/t*.csv"), _compute_hatemoji_bounds),
    "convabuse": (
        Source(files="convabuse/*.csv", text=itemgetter("user")),
        compute_convabuse_bounds,
    ),
    "surge": (Source(files="surge/*.csv"), compute_surge_bounds),
    "tweeteval": (make_tweeteval_source("train"), _compute_tweeteval_bounds),
}
DEV_SOURCES = {
    "HatemojiBuild dev": _make_hatemoji_source("HatemojiBuild/validation.csv"),
    "TweetEval offensive dev": make_tweeteval_source("val"),
}
TEST_SOURCES = {
    "HatemojiCheck": _make_hatemoji_source("HatemojiCheck/test.csv"),
    "TweetEval offensive": make_tweeteval_source("test"),
}
EDOS = Source(
    files="edos/*.csv",
    label=lambda record: str(int(record["label_sexist"] == "sexist")),
    record_filter=lambda record: record["split"] == "test",
)
"""The test split of EDOS, to evaluate fine-tuning. `abuse_mix.py` samples its other splits."""
