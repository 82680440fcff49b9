"""Samples the abuse branch's data, in a seeded order in which every prefix is balanced."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from random import Random

from spacy_stance.datasets import abuse_synthetic, humor_synthetic, offense, sources
from spacy_stance.datasets.abuse_labels import NO_ABUSE, get_offense_bounds, has_swear_word
from spacy_stance.datasets.abuse_sources import (
    ABUSE_DATASETS,
    HAHA,
    AbuseExample,
    clean_row,
    compute_text_key,
    read_examples,
)
from spacy_stance.datasets.hahackathon import HumorRow, read_hahackathon
from spacy_stance.datasets.stance_benchmarks import Split
from spacy_stance.records import OFFENSE_THRESHOLD

RowGroup = Sequence[HumorRow]
"""Rows that stay adjacent in a sample: a minimal pair, or a single row."""

ENGLISH_WEIGHTS = {
    "Ruddit": 10,
    "MHS": 16,
    "DynaHate": 16,
    "EDOS": 6,
    "HatemojiBuild": 6,
    "ConvAbuse": 3,
    "Surge": 4,
    "TweetEval": 15,
    "pairs": 10,
    "twins": 11,
    "ordinary": 4,
}
"""The relative number of rows from each English source."""
NON_ENGLISH_WEIGHTS = {
    "GermEval 2018": 14,
    "ToLD-Br": 14,
    "COLD": 13,
    "HatEval": 10,
    "HaSpeeDe": 11,
    "HASOC 2021": 13,
    "MLMA French": 9,
    "MLMA Arabic": 13,
    "ordinary Spanish": 4,
    "non-English twins": 5,
}
"""The relative number of rows from each source in another language."""

_STRATUM_WEIGHTS = {"threat": 1.0, "offensive": 4.0, "borderline": 1.5, "harmless": 5.0}
_MIN_BORDERLINE_RATING = 0.3
_MAX_WORDS = 40
_WORD = re.compile(r"[\u4e00-\u9fff]{1,2}|[^\s\u4e00-\u9fff]+")
"""Matches a word. Chinese is written without spaces, and has about two characters a word."""
_ORDINARY_SOURCES = ("polis", "tsa-md", "perspectrum")
_ORDINARY_LABELS = {"offense_at_most": 0.4} | NO_ABUSE


def sample_abuse_rows(
    raw_directory: Path,
    synthetic_directory: Path,
    split: Split,
    count: int,
    seed: int = 0,
    english: bool = True,
) -> list[HumorRow]:
    """Return short texts with offense ratings or bounds, and with their known categories.

    A sample is a prefix of any larger sample with the same `seed`. Each prefix has the sources in
    proportion to their weights, and about as many harmless as offensive texts from each source.

    Args:
        raw_directory: The directory of downloaded datasets.
        synthetic_directory: The `assets/humor` directory.
        split: The split to sample. Train excludes the dev and test texts of every source.
        count: The maximum number of rows.
        seed: The random seed.
        english: Whether to sample the English sources, or those in other languages.
    """
    weights = ENGLISH_WEIGHTS if english else NON_ENGLISH_WEIGHTS
    randoms = {name: Random(f"{name} {seed}") for name in weights}
    examples = {
        name: _read_source(name, raw_directory, synthetic_directory, randoms[name])
        for name in weights
    }
    excluded_keys: set[str] = set()
    if split == "train":
        excluded_keys = _read_benchmark_keys(raw_directory, synthetic_directory)
        excluded_keys.update(*map(_collect_held_out_keys, examples.values()))
    orders = {
        name: _balance_groups(_group_rows(examples[name], split), excluded_keys, randoms[name])
        for name in weights
    }
    rows = _take_rows(_interleave_groups(orders, weights), count)
    return list(map(_label_profanity, rows)) if english else rows


def sample_haha_rows(
    raw_directory: Path, split: Split, count: int, seed: int = 0
) -> list[HumorRow]:
    """Return Spanish texts of HAHA 2021 with humor labels, in the dataset's class proportions.

    Args:
        raw_directory: The directory of downloaded datasets.
        split: The split to sample. Train excludes the dev and test texts, and long texts.
        count: The maximum number of rows. A sample is a prefix of any larger sample.
        seed: The random seed.
    """
    examples = read_examples(raw_directory, HAHA)
    groups = _group_rows(examples, split)
    Random(seed).shuffle(groups)
    if split != "train":
        return _take_rows(groups, count)
    return _take_rows(_filter_groups(groups, _collect_held_out_keys(examples)), count)


def _read_source(
    name: str, raw_directory: Path, synthetic_directory: Path, random: Random
) -> list[AbuseExample]:
    match name:
        case "pairs":
            return abuse_synthetic.read_pair_examples(synthetic_directory, random)
        case "twins" | "non-English twins":
            return abuse_synthetic.read_twin_examples(synthetic_directory, random, name == "twins")
        case "ordinary":
            all_sources = sources.TRAINING_SOURCES | sources.UNLABELLED_SOURCES
            return [
                AbuseExample(HumorRow(text, _ORDINARY_LABELS), "train")
                for source_name in _ORDINARY_SOURCES
                for text in sources.read_texts(raw_directory, all_sources[source_name])
            ]
        case "ordinary Spanish":
            return [
                replace(example, row=HumorRow(example.row.text, _ORDINARY_LABELS))
                for example in read_examples(raw_directory, HAHA)
                if not example.row.labels["is_humor"]
            ]
    return read_examples(raw_directory, ABUSE_DATASETS[name])


def _read_benchmark_keys(raw_directory: Path, synthetic_directory: Path) -> set[str]:
    """Return the keys of the held-out texts that are in no source of the mix."""
    rows = read_hahackathon(raw_directory, "dev") + read_hahackathon(raw_directory, "test")
    rows += [row for _, row in humor_synthetic.read_humor_suite(synthetic_directory)]
    cases = offense.read_offense_labels(raw_directory, offense.TEST_SOURCES["HatemojiCheck"])
    return {compute_text_key(text) for text in [*(row.text for row in rows), *dict(cases)]}


def _collect_held_out_keys(examples: Iterable[AbuseExample]) -> set[str]:
    return {compute_text_key(example.row.text) for example in examples if example.split != "train"}


def _group_rows(examples: Iterable[AbuseExample], split: Split) -> list[RowGroup]:
    """Return the distinct rows of `split`. In train, a minimal pair is kept whole or not at all.

    Published splits separate many twins, and a twin is a near-duplicate of the held-out text.
    """
    singles: dict[str, RowGroup] = {}
    pairs = defaultdict(list)
    for example in examples:
        if example.split == split == "train" and example.pair_id is not None:
            pairs[example.pair_id].append(example.row)
        elif example.split == split:
            singles[example.row.text] = [example.row]
    return [*singles.values(), *filter(_is_minimal_pair, pairs.values())]


def _is_minimal_pair(rows: RowGroup) -> bool:
    return sorted(map(_is_offensive, rows)) == [False, True]


def _is_offensive(row: HumorRow) -> bool:
    return get_offense_bounds(row.labels)[0] >= OFFENSE_THRESHOLD


def _filter_groups(groups: Iterable[RowGroup], excluded_keys: set[str]) -> Iterator[RowGroup]:
    """Yield the `groups` whose texts are all short, and have no key in `excluded_keys`."""
    for group in groups:
        is_short = all(len(_WORD.findall(row.text)) <= _MAX_WORDS for row in group)
        if is_short and excluded_keys.isdisjoint(compute_text_key(row.text) for row in group):
            yield group


def _get_stratum(group: RowGroup) -> str:
    if any(row.labels.get("threat") for row in group):
        return "threat"
    if any(map(_is_offensive, group)):
        return "offensive"
    lower_bound, _ = get_offense_bounds(group[0].labels)
    return "borderline" if lower_bound >= _MIN_BORDERLINE_RATING else "harmless"


def _balance_groups(
    groups: Sequence[RowGroup], excluded_keys: set[str], random: Random
) -> Iterator[RowGroup]:
    strata = defaultdict(list)
    for group in random.sample(groups, len(groups)):
        strata[_get_stratum(group)].append(group)
    orders = {name: _filter_groups(stratum, excluded_keys) for name, stratum in strata.items()}
    return _interleave_groups(orders, _STRATUM_WEIGHTS)


def _interleave_groups(
    orders: Mapping[str, Iterable[RowGroup]], weights: Mapping[str, float]
) -> Iterator[RowGroup]:
    """Merge `orders` so that each has rows in proportion to its weight, until it is exhausted."""

    def add_sort_keys(name: str) -> Iterator[tuple[float, RowGroup]]:
        row_count = 0
        for group in orders[name]:
            yield (row_count + len(group) / 2) / weights[name], group
            row_count += len(group)

    return (group for _, group in heapq.merge(*map(add_sort_keys, orders), key=itemgetter(0)))


def _label_profanity(row: HumorRow) -> HumorRow:
    return replace(row, labels=row.labels | {"profanity": float(has_swear_word(row.text))})


def _take_rows(groups: Iterable[RowGroup], count: int) -> list[HumorRow]:
    return list(map(clean_row, islice(chain.from_iterable(groups), count)))
