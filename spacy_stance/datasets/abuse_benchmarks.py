"""Samples human-labelled texts on which to evaluate abuse categories and other languages."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random

from spacy_stance.datasets.abuse_labels import get_offense_bounds
from spacy_stance.datasets.abuse_sources import ABUSE_DATASETS, clean_row, read_examples
from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.datasets.stance_benchmarks import Split
from spacy_stance.records import OFFENSE_THRESHOLD

LabelledTexts = list[tuple[str, bool]]

CATEGORY_DATASETS = {
    "hate": ("MHS", "DynaHate"),
    "threat": ("DynaHate", "EDOS"),
    "insult": ("ConvAbuse", "ToLD-Br"),
    "profanity": ("ConvAbuse", "ToLD-Br"),
}
"""The datasets in which people labelled each category.

The negatives of "threat" are other hate. In ConvAbuse, an insult is an attack on the addressee's
intelligence, profanity is explicit abuse, and the negatives are not abusive.
"""


def sample_category_texts(
    raw_directory: Path, split: Split, size: int, seed: int = 0
) -> dict[tuple[str, str], LabelledTexts]:
    """Return a balanced sample for each category and each of its `CATEGORY_DATASETS`.

    Args:
        raw_directory: The directory of downloaded datasets.
        split: The split to sample.
        size: The maximum number of texts of a sample. It is a prefix of any larger sample.
        seed: The random seed.
    """
    names = dict.fromkeys(chain.from_iterable(CATEGORY_DATASETS.values()))
    rows = {name: _read_shuffled_rows(raw_directory, name, split, seed) for name in names}
    return {
        (category, name): _balance_classes(rows[name], partial(_get_category, category), size)
        for category, category_names in CATEGORY_DATASETS.items()
        for name in category_names
    }


def sample_language_texts(
    raw_directory: Path, split: Split, size: int, seed: int = 0
) -> dict[tuple[str, str], LabelledTexts]:
    """Return a balanced sample of offensive and other texts, by language and non-English dataset.

    The parameters are those of `sample_category_texts`. Untargeted profanity is excluded.
    """
    return {
        (dataset.language, name): _balance_classes(
            _read_shuffled_rows(raw_directory, name, split, seed), _get_offense_class, size
        )
        for name, dataset in ABUSE_DATASETS.items()
        if dataset.language != "en"
    }


def _read_shuffled_rows(raw_directory: Path, name: str, split: Split, seed: int) -> list[HumorRow]:
    examples = read_examples(raw_directory, ABUSE_DATASETS[name])
    rows = {example.row.text: example.row for example in examples if example.split == split}
    return Random(seed).sample(list(rows.values()), len(rows))


def _get_category(category: str, row: HumorRow) -> bool | None:
    return bool(row.labels[category]) if category in row.labels else None


def _get_offense_class(row: HumorRow) -> bool | None:
    lower_bound, _ = get_offense_bounds(row.labels)
    return None if 0 < lower_bound < OFFENSE_THRESHOLD else lower_bound > 0


def _balance_classes(
    rows: list[HumorRow], get_class: Callable[[HumorRow], bool | None], size: int
) -> LabelledTexts:
    """Return positive and negative `rows` in turn, until `size` or the end of either class."""
    classes = [[row for row in rows if get_class(row) is label] for label in (True, False)]
    alternating_rows = list(chain.from_iterable(zip(*classes, strict=False)))[:size]
    return [(clean_row(row).text, bool(get_class(row))) for row in alternating_rows]
