"""Reads the abuse datasets and HAHA 2021, and splits each into train, dev and test.

`docs/cards/humor.md` lists the annotators and the license of each dataset.
"""

import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path

from spacy_stance.datasets import abuse_labels, offense
from spacy_stance.datasets.augmentation import clean_text
from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.datasets.posts import compute_dedup_key
from spacy_stance.datasets.source_formats import Record, make_table_reader
from spacy_stance.datasets.sources import Source, read_records
from spacy_stance.datasets.stance_benchmarks import Split

_SPLITS: dict[str, Split] = {"train": "train", "dev": "dev", "test": "test"}
_HASH_BUCKET_COUNT = 10
_PLACEHOLDER = re.compile(r"\[URL\]|\bURL\b|@url\b|\|LBR\||^rt (?=@)")
_HANDLE = re.compile(r"\[USER\]|(?<!\w)@\w+")
_LEADING_HANDLES = re.compile(r"^(?:@user:?\s*)+")


@dataclass(frozen=True)
class AbuseDataset:
    """The files of a dataset, and the mapping from its records to labelled rows.

    Attributes:
        source: The files, and the text of a record.
        convert_labels: Returns the labels of a record, or no labels to skip it.
        language: The ISO 639-1 code of the texts.
        split_files: The glob pattern of the file of each published split. A record of
            another file is in the split that its `split` column names, or else in train.
        hashed_splits: The unpublished splits. Each takes a tenth of train, by a hash of the text.
        pair_columns: The columns of a record's ID and of its twin's ID, for minimal pairs.
    """

    source: Source
    convert_labels: Callable[[Record], offense.Labels]
    language: str = "en"
    split_files: Mapping[Split, str] = field(default_factory=dict)
    hashed_splits: tuple[Split, ...] = ()
    pair_columns: tuple[str, str] | None = None


@dataclass(frozen=True)
class AbuseExample:
    """A row, its split, and the ID that it shares with its twin in a minimal pair, if any."""

    row: HumorRow
    split: Split
    pair_id: str | None = None


def _make_hate_source(file_name: str, text_column: str = "text") -> Source:
    return Source(files=f"hate-multilingual/{file_name}.csv", text=itemgetter(text_column))


ABUSE_DATASETS = {
    "Ruddit": AbuseDataset(
        Source(files="ruddit/*.csv", text=itemgetter("comment_body")),
        abuse_labels.convert_ruddit_labels,
        hashed_splits=("dev", "test"),
    ),
    "MHS": AbuseDataset(
        Source(files="mhs/*.csv"), abuse_labels.convert_mhs_labels, hashed_splits=("dev", "test")
    ),
    "DynaHate": AbuseDataset(
        Source(files="dynahate/*.csv"),
        abuse_labels.convert_dynahate_labels,
        pair_columns=("acl.id", "acl.id.matched"),
    ),
    "EDOS": AbuseDataset(Source(files="edos/*.csv"), abuse_labels.convert_edos_labels),
    "HatemojiBuild": AbuseDataset(
        Source(files="hatemoji/HatemojiBuild/*.csv"),
        abuse_labels.convert_hatemoji_labels,
        pair_columns=("entry_id", "matched_id"),
    ),
    "ConvAbuse": AbuseDataset(
        offense.TRAINING_SOURCES["convabuse"][0],
        abuse_labels.convert_convabuse_labels,
        split_files={"dev": "*valid.csv", "test": "*test.csv"},
    ),
    "Surge": AbuseDataset(
        offense.TRAINING_SOURCES["surge"][0],
        abuse_labels.convert_surge_labels,
        hashed_splits=("dev", "test"),
    ),
    "TweetEval": AbuseDataset(
        offense.make_tweeteval_source("*"),
        abuse_labels.convert_tweeteval_labels,
        split_files={"dev": "val_*", "test": "test_*"},
    ),
    "GermEval 2018": AbuseDataset(
        Source(
            files="germeval2018/*.txt",
            reader=make_table_reader(
                delimiter="\t", quoted=False, columns=["text", "label", "fine_label"]
            ),
        ),
        abuse_labels.convert_germeval_labels,
        language="de",
        split_files={"test": "*.test.txt"},
        hashed_splits=("dev",),
    ),
    "ToLD-Br": AbuseDataset(
        Source(files="told-br/*.csv"),
        abuse_labels.convert_told_labels,
        language="pt",
        hashed_splits=("dev", "test"),
    ),
    "COLD": AbuseDataset(
        Source(files="cold/*.csv", text=itemgetter("TEXT")),
        abuse_labels.convert_cold_labels,
        language="zh",
        split_files={"train": "dev.csv"},
        hashed_splits=("dev",),
    ),
    "HatEval": AbuseDataset(
        _make_hate_source("bas19_es"),
        abuse_labels.convert_hateval_labels,
        language="es",
        hashed_splits=("dev", "test"),
    ),
    "HaSpeeDe": AbuseDataset(
        _make_hate_source("san20_it"),
        abuse_labels.convert_haspeede_labels,
        language="it",
        hashed_splits=("dev",),
    ),
    "HASOC 2021": AbuseDataset(
        _make_hate_source("has21_hi"),
        abuse_labels.convert_hasoc_labels,
        language="hi",
        hashed_splits=("dev", "test"),
    ),
    "MLMA French": AbuseDataset(
        _make_hate_source("ous19_fr", "tweet"),
        abuse_labels.convert_mlma_labels,
        language="fr",
        hashed_splits=("dev", "test"),
    ),
    "MLMA Arabic": AbuseDataset(
        _make_hate_source("ous19_ar", "tweet"),
        abuse_labels.convert_mlma_labels,
        language="ar",
        hashed_splits=("dev", "test"),
    ),
}
"""`humor_mix.py` samples all of Surge and ConvAbuse, and HatemojiBuild's test split. A rater that
trained on that mix may have seen those texts, though never their categories."""
HAHA = AbuseDataset(
    Source(files="haha2021/*.csv"),
    abuse_labels.convert_haha_labels,
    language="es",
    split_files={"test": "test*"},
    hashed_splits=("dev",),
)


def read_examples(raw_directory: Path, dataset: AbuseDataset) -> list[AbuseExample]:
    """Return the labelled examples of all splits, with placeholders and handles normalized.

    Args:
        raw_directory: The directory of downloaded datasets.
        dataset: A value of `ABUSE_DATASETS`, or `HAHA`.
    """

    def read_records_with_split(path: Path) -> Iterator[Record]:
        splits = [split for split, pattern in dataset.split_files.items() if path.match(pattern)]
        for record in dataset.source.reader(path):
            yield record | {"split": splits[0] if splits else record.get("split", "train")}

    examples = []
    source = replace(dataset.source, reader=read_records_with_split)
    for record in read_records(raw_directory, source):
        text, labels = _remove_placeholders(source.text(record)), dataset.convert_labels(record)
        if not text or not labels:
            continue
        split = _SPLITS[record["split"]]
        if split == "train":
            split = assign_split(text, dataset.hashed_splits)
        pair_id = min(itemgetter(*dataset.pair_columns)(record)) if dataset.pair_columns else None
        examples.append(AbuseExample(HumorRow(text, labels), split, pair_id))
    return examples


def assign_split(text: str, hashed_splits: tuple[Split, ...]) -> Split:
    """Return the split of `text`. Each of `hashed_splits` has a tenth, and train has the rest."""
    bucket = zlib.crc32(compute_text_key(text).encode()) % _HASH_BUCKET_COUNT
    return hashed_splits[bucket] if bucket < len(hashed_splits) else "train"


def compute_text_key(text: str) -> str:
    """Return the deduplication key of `text`, or `text` itself if it has no letters or digits."""
    return compute_dedup_key(_remove_placeholders(text)) or text


def clean_row(row: HumorRow) -> HumorRow:
    """Return `row` without URLs and encoding errors. It is slow, so call it after sampling."""
    return replace(row, text=clean_text(row.text) or row.text)


def _remove_placeholders(text: str) -> str:
    """Remove the placeholders and leading handles, which would identify the source of `text`."""
    text = _HANDLE.sub("@user", _PLACEHOLDER.sub(" ", text)).strip()
    return _LEADING_HANDLES.sub("", text)
