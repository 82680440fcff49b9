"""The dev and test sets of the pretrained stance models."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from random import Random

from spacy_stance.datasets.posts import compute_dedup_key, group_rows_by_text
from spacy_stance.datasets.sources import (
    CONSULTATION_SOURCE,
    HELD_OUT_SOURCES,
    read_rows,
    read_texts,
)
from spacy_stance.datasets.split_sources import SPLIT_SOURCES
from spacy_stance.datasets.stance_benchmarks import (
    read_argq,
    read_sem16,
    read_ukp,
    read_vast,
    read_vast_zero_shot_rows,
)
from spacy_stance.datasets.synthetic import read_synthetic_rows
from spacy_stance.records import StanceRow

EvaluationSets = dict[str, list[StanceRow]]

OUT_OF_DOMAIN_DEV_SETS = ("UKP dev", "GWSD", "COVID vaccines")
"""The dev sets whose sources are not in the training data."""
_ENGLISH_DEV_TEXT_COUNTS = {
    "womens-march": 150,
    "womens-march-opposite-tone": 200,
    "us-vs-them": 80,
}
_MULTILINGUAL_DEV_TEXT_COUNTS = {
    "xstance": 150,
    "cstance": 50,
    "nlpcc2016": 150,
    "ruarg": 100,
    "mawqif": 100,
    "demonetisation": 100,
}


def read_dev_sets(raw_directory: Path, assets_directory: Path) -> EvaluationSets:
    """Return the English dev sets, which are used for model selection and calibration.

    Args:
        raw_directory: The directory of downloaded datasets.
        assets_directory: The project's `assets` directory.
    """
    covid_vaccine_rows = read_rows(raw_directory, HELD_OUT_SOURCES["covidvax"])
    return {
        "UKP dev": sample_rows_by_text(read_ukp(raw_directory, "dev"), 500),
        "GWSD": sample_rows_by_text(read_rows(raw_directory, HELD_OUT_SOURCES["gwsd"]), 500),
        "COVID vaccines": sample_rows_by_text(covid_vaccine_rows, 500),
        "VAST zero-shot": read_vast_zero_shot_rows(raw_directory, "dev"),
        "ArgQ": sample_rows_by_text(read_argq(raw_directory, "dev"), 300),
        "SEM16": sample_rows_by_text(read_sem16(raw_directory, "train", "trial"), 200),
        "written": sample_rows_by_text(read_synthetic_rows(assets_directory), 200),
    }


def read_split_dev_sets(raw_directory: Path, *, multilingual: bool) -> EvaluationSets:
    """Return samples of the human-labelled dev splits in `split_sources.py`.

    Args:
        raw_directory: The directory of downloaded datasets.
        multilingual: Whether to return the sets in other languages, or the English sets.
    """
    text_counts = _MULTILINGUAL_DEV_TEXT_COUNTS if multilingual else _ENGLISH_DEV_TEXT_COUNTS
    return {
        name: sample_rows_by_text(read_rows(raw_directory, SPLIT_SOURCES[name]["dev"]), count)
        for name, count in text_counts.items()
    }


def read_english_test_sets(raw_directory: Path) -> EvaluationSets:
    """Return the English test sets from `raw_directory`. Use them only for final evaluation."""
    biden_rows = read_rows(raw_directory, HELD_OUT_SOURCES["election2020-biden"])
    trump_rows = read_rows(raw_directory, HELD_OUT_SOURCES["election2020-trump"])
    return {
        "UKP": read_ukp(raw_directory, "test"),
        "election 2020": biden_rows + trump_rows,
        "health": read_rows(raw_directory, HELD_OUT_SOURCES["mpchi"]),
    }


def read_multilingual_test_sets(raw_directory: Path) -> EvaluationSets:
    """Return the non-English test sets from `raw_directory`."""
    sources = {
        "X-Stance, new topics": SPLIT_SOURCES["xstance"]["test"],
        "X-Stance, Italian": SPLIT_SOURCES["xstance-italian"]["test"],
        "C-STANCE": SPLIT_SOURCES["cstance"]["test"],
        "NLPCC 2016": SPLIT_SOURCES["nlpcc2016"]["test"],
        "Mawqif": SPLIT_SOURCES["mawqif"]["test"],
        "CIC, Spanish": HELD_OUT_SOURCES["cic-spanish"],
        "CIC, Catalan": HELD_OUT_SOURCES["cic-catalan"],
    }
    return {name: read_rows(raw_directory, source) for name, source in sources.items()}


def read_held_out_keys(raw_directory: Path, assets_directory: Path) -> set[str]:
    """Return the deduplication key of every text that must be excluded from training.

    Args:
        raw_directory: The directory of downloaded datasets.
        assets_directory: The project's `assets` directory.
    """
    rows = chain(
        *read_dev_sets(raw_directory, assets_directory).values(),
        *(read_rows(raw_directory, source) for source in HELD_OUT_SOURCES.values()),
        read_ukp(raw_directory, "dev"),
        read_ukp(raw_directory, "test"),
        read_vast(raw_directory, "dev"),
        read_vast(raw_directory, "test"),
        read_sem16(raw_directory, "test", "trump"),
    )
    texts = {row.text for row in rows}.union(read_texts(raw_directory, CONSULTATION_SOURCE))
    return {compute_dedup_key(text) for text in texts} - {""}


def read_split_held_out_keys(raw_directory: Path) -> set[str]:
    """Return the deduplication key of each dev and test text of `split_sources.py`."""
    return {
        compute_dedup_key(text)
        for splits in SPLIT_SOURCES.values()
        for split_name, source in splits.items()
        if split_name != "train"
        for text in read_texts(raw_directory, source)
    }


def sample_rows_by_text(rows: Sequence[StanceRow], text_count: int) -> list[StanceRow]:
    """Return the rows of a fixed random sample of `text_count` texts of `rows`."""
    posts = group_rows_by_text(rows)
    Random(0).shuffle(posts)
    return list(chain.from_iterable(posts[:text_count]))
