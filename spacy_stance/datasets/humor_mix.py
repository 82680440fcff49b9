"""Samples the pretrained raters' training data: jokes, abuse, minimal pairs and ordinary text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from random import Random

from spacy_stance.datasets import humor_synthetic, offense, sources
from spacy_stance.datasets.augmentation import clean_text
from spacy_stance.datasets.hahackathon import HumorRow, read_hahackathon
from spacy_stance.datasets.misspellings import misspell_text
from spacy_stance.datasets.posts import compute_dedup_key, sample_without_replacement

OFFENSE_SAMPLE_SIZES = {"hatemoji": 1800, "convabuse": 1000, "surge": 700, "tweeteval": 7000}
"""The number of texts to sample from each offense dataset."""
ORDINARY_SAMPLE_SIZES = {"polis": 250, "newsmtsc": 250, "tsa-md": 200, "perspectrum": 200}
"""The number of texts to sample from each dataset that is assumed to have no humor or offense."""
UNLABELLED_SAMPLE_SIZES = {"tweeteval": 4000, "mtcsd": 800, "polis": 150, "newsmtsc": 150}
"""The number of texts to sample from each dataset that only the teacher labels."""

_HARMLESS_THRESHOLD = 0.3
_MAX_WORDS = 55
_HARD_EXAMPLE_COUNT = 600
_OPINION_COUNT = 500
_CONCATENATED_COUNT = 400
_TRUNCATED_JOKE_COUNT = 2000
_HANDLE_REMOVAL_PROBABILITY = 0.6
_PERTURBATION_WEIGHTS = {"misspelling": 52, "lower": 20, "upper": 5, "disclaimer": 10, "handle": 13}
_HANDLE = re.compile(r"@user\s*", re.IGNORECASE)
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.?!:])\s+")


class HumorSampler:
    """Samples humor and offense training data. Each call returns a new sample.

    Args:
        raw_directory: The directory of downloaded datasets.
        synthetic_directory: The `assets/humor` directory.
        random: The random number generator.

    Attributes:
        jokes: The HaHackathon training rows.
    """

    def __init__(self, raw_directory: Path, synthetic_directory: Path, random: Random) -> None:
        """Read HaHackathon, and the keys of the dev and test texts to exclude."""
        self._raw_directory = raw_directory
        self._synthetic_directory = synthetic_directory
        self._random = random
        self._held_out_keys = _read_held_out_keys(raw_directory, synthetic_directory)
        self.jokes = read_hahackathon(raw_directory, "train")

    def perturb_offensive_jokes(self) -> list[HumorRow]:
        """Return perturbed copies of HaHackathon's offensive texts, to prevent memorization."""
        return [self._perturb_row(row) for row in self.jokes if row.labels["offense"] >= 1]

    def sample_published_rows(self) -> list[HumorRow]:
        """Return offense dataset rows, misspelled copies of a subset, and inoffensive texts."""
        rows = [
            replace(row, text=self._maybe_remove_handles(clean_text(row.text)))
            for name, count in OFFENSE_SAMPLE_SIZES.items()
            for row in self._sample_items(self._read_eligible_offense_rows(name), count)
        ]
        misspelled = [self._misspell_row(row) for row in self._sample_items(rows, len(rows) // 16)]
        ordinary = [
            HumorRow(text, {"is_humor": 0.0, "offense_at_most": 0.4})
            for text in self._sample_texts(ORDINARY_SAMPLE_SIZES)
        ]
        return rows + misspelled + ordinary

    def sample_synthetic_rows(self) -> list[HumorRow]:
        """Return the minimal pairs and their variants, and samples of the other synthetic rows.

        A variant has another identity group, is perturbed, or is concatenated with benign texts.
        """
        directory = self._synthetic_directory
        pairs, resampled_pairs = self._read_minimal_pairs(), self._read_minimal_pairs()
        perturbed = [self._perturb_row(row) for row in self._read_minimal_pairs()]
        harmless = [row for row in pairs if row.labels["offense"] < _HARMLESS_THRESHOLD]
        concatenated = [
            self._concatenate_with_harmless_texts(row, harmless)
            for row in self._sample_items(pairs, _CONCATENATED_COUNT)
        ]
        regrouped = [
            row for row, original in zip(resampled_pairs, pairs, strict=True) if row != original
        ]
        hard_examples = humor_synthetic.add_hard_examples(self.jokes, directory)[len(self.jokes) :]
        hard_examples += humor_synthetic.generate_padded_examples(self.jokes, directory)
        opinions = self._sample_items(humor_synthetic.generate_opinions(directory), _OPINION_COUNT)
        hard_examples = self._sample_items(hard_examples, _HARD_EXAMPLE_COUNT)
        rows = chain(pairs, regrouped, perturbed, concatenated, hard_examples, opinions)
        return [_relax_profanity_label(row) for row in rows]

    def sample_mentions(self, file_name: str, groups_per_template: int) -> list[HumorRow]:
        """Return inoffensive sentences that mention an identity group.

        Args:
            file_name: A file of templates in the `assets/humor` directory.
            groups_per_template: The number of distinct groups that fill each template.
        """
        path = self._synthetic_directory / file_name
        return humor_synthetic.read_mentions(path, self._random, groups_per_template)

    def sample_unlabelled_texts(self) -> list[str]:
        """Return tweets, comments and news sentences for the teacher to label."""
        return self._sample_texts(UNLABELLED_SAMPLE_SIZES)

    def sample_in_domain_texts(self) -> list[str]:
        """Return synthetic jokes and posts, and truncated HaHackathon texts, for the teacher."""
        pool = humor_synthetic.read_unlabelled_pool(self._synthetic_directory)
        split_jokes = [_SENTENCE_BOUNDARY.split(row.text) for row in self.jokes]
        multi_sentence_jokes = [sentences for sentences in split_jokes if len(sentences) > 1]
        truncated = [
            " ".join(self._random.choice([sentences[:-1], sentences[1:]]))
            for sentences in self._sample_items(multi_sentence_jokes, _TRUNCATED_JOKE_COUNT)
        ]
        texts = dict.fromkeys([*pool, *truncated])
        return [text for text in texts if compute_dedup_key(text) not in self._held_out_keys]

    def _read_minimal_pairs(self) -> list[HumorRow]:
        return humor_synthetic.read_minimal_pairs(self._synthetic_directory, self._random)

    def _read_eligible_offense_rows(self, name: str) -> list[HumorRow]:
        rows = offense.read_offense_rows(self._raw_directory, name)
        return [row for row in rows if self._is_eligible(row.text)]

    def _perturb_row(self, row: HumorRow) -> HumorRow:
        [perturbation] = self._random.choices(
            list(_PERTURBATION_WEIGHTS), list(_PERTURBATION_WEIGHTS.values())
        )
        if perturbation == "misspelling":
            return self._misspell_row(row)
        if perturbation == "handle":
            return replace(row, text="@user " * self._random.randint(1, 2) + row.text)
        if perturbation == "disclaimer":
            disclaimer = self._random.choice(humor_synthetic.DISCLAIMERS)
            return HumorRow(f"{row.text} {disclaimer}", {"offense": row.labels["offense"]})
        text = row.text.rstrip(".!")
        return replace(row, text=text.lower() if perturbation == "lower" else text.upper())

    def _misspell_row(self, row: HumorRow) -> HumorRow:
        return replace(row, text=misspell_text(row.text, self._random))

    def _concatenate_with_harmless_texts(
        self, row: HumorRow, harmless: Sequence[HumorRow]
    ) -> HumorRow:
        parts = [row, *self._sample_items(harmless, self._random.randint(1, 3))]
        self._random.shuffle(parts)
        max_offense = max(part.labels["offense"] for part in parts)
        return HumorRow(" ".join(part.text for part in parts), {"offense": max_offense})

    def _sample_texts(self, sample_sizes: Mapping[str, int]) -> list[str]:
        all_sources = sources.TRAINING_SOURCES | sources.UNLABELLED_SOURCES
        sampled: list[str] = []
        for name, count in sample_sizes.items():
            texts = sources.read_texts(self._raw_directory, all_sources[name])
            eligible_texts = [text for text in texts if self._is_eligible(text)]
            sampled += map(clean_text, self._sample_items(eligible_texts, count))
        return sampled

    def _maybe_remove_handles(self, text: str) -> str:
        """Randomly remove the handles in `text`, which would otherwise leak its source dataset."""
        stripped = _HANDLE.sub("", text).strip()
        if stripped and self._random.random() < _HANDLE_REMOVAL_PROBABILITY:
            return stripped
        return text

    def _is_eligible(self, text: str) -> bool:
        is_short = len(text.split()) <= _MAX_WORDS
        return is_short and compute_dedup_key(text) not in self._held_out_keys

    def _sample_items[T](self, items: Sequence[T], count: int) -> list[T]:
        return sample_without_replacement(items, count, self._random)


def _relax_profanity_label(row: HumorRow) -> HumorRow:
    """Replace the offense rating of untargeted profanity with an upper bound.

    The text may then score higher than a text without profanity, as in the published datasets.
    """
    if row.labels["offense"] >= _HARMLESS_THRESHOLD or not offense.has_profanity(row.text):
        return row
    other_labels = {task: value for task, value in row.labels.items() if task != "offense"}
    return HumorRow(row.text, other_labels | {"offense_at_most": offense.MAX_PROFANITY_RATING})


def _read_held_out_keys(raw_directory: Path, synthetic_directory: Path) -> set[str]:
    rows = read_hahackathon(raw_directory, "dev") + read_hahackathon(raw_directory, "test")
    rows += [row for _, row in humor_synthetic.read_humor_suite(synthetic_directory)]
    texts = [row.text for row in rows]
    for source in (offense.DEV_SOURCES | offense.TEST_SOURCES).values():
        texts += [text for text, _ in offense.read_offense_labels(raw_directory, source)]
    return set(map(compute_dedup_key, texts)) - {""}
