"""Samples the training mix of the pretrained stance models from all sources."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from random import Random
from typing import Literal, NamedTuple

from spacy_stance.datasets import augmentation, synthetic
from spacy_stance.datasets.held_out import read_held_out_keys
from spacy_stance.datasets.posts import (
    Post,
    compute_dedup_key,
    extract_stems,
    group_rows_by_text,
    list_polar_targets,
    sample_balanced_posts,
    sample_without_replacement,
)
from spacy_stance.datasets.sources import (
    TRAINING_SOURCES,
    UNLABELLED_SOURCES,
    read_rows,
    read_texts,
)
from spacy_stance.datasets.stance_benchmarks import read_argq, read_sem16, read_vast
from spacy_stance.records import NEUTRAL, StanceRow

ModelRole = Literal["teacher", "student"]


class SourceQuota(NamedTuple):
    """The sample size and sampling method of one source.

    Attributes:
        teacher: The number of texts in the teacher's corpus at `size` 1.
        student: The number of texts in a student's corpus at `size` 1.
        balance: Whether to balance the labels within each "target", over the whole source
            ("label"), or not at all.
        pseudo_labelled: Whether the teacher also labels the texts, which helps where the gold
            labels are noisy or missing.
    """

    teacher: int
    student: int
    balance: Literal["target", "label"] | None = None
    pseudo_labelled: bool = False


PARTS = {
    "vast": SourceQuota(250, 1900, pseudo_labelled=True),
    "sem16": SourceQuota(700, 1400, "target", pseudo_labelled=True),
    "argq": SourceQuota(400, 1200, "target"),
    "arc": SourceQuota(130, 400, "target", pseudo_labelled=True),
    "chatstance": SourceQuota(350, 1000, "label"),
    "perspectrum": SourceQuota(800, 2000, "target"),
    "procon": SourceQuota(280, 700, "target"),
    "valueeval": SourceQuota(100, 400, "label"),
    "kpa": SourceQuota(80, 200, "target"),
    "multitarget": SourceQuota(900, 1600, "target", pseudo_labelled=True),
    "vaccinelies": SourceQuota(700, 1000, "target", pseudo_labelled=True),
    "vaccines-zindi": SourceQuota(900, 1400, "target", pseudo_labelled=True),
    "climate-tweets": SourceQuota(900, 1600, "target", pseudo_labelled=True),
    "semeval17": SourceQuota(700, 1600, "target", pseudo_labelled=True),
    "dong14": SourceQuota(120, 300, "target", pseudo_labelled=True),
    "tsa-md": SourceQuota(200, 500, "label"),
    "synthetic": SourceQuota(4400, 5000),
    "synthetic-student": SourceQuota(0, 3000),
    "statements": SourceQuota(600, 1800),
    "majority-statements": SourceQuota(40, 150),
    "concatenated": SourceQuota(80, 400),
    "tweeteval": SourceQuota(0, 1000, pseudo_labelled=True),
    "mtcsd": SourceQuota(0, 900, pseudo_labelled=True),
    "climaconvo": SourceQuota(0, 200, pseudo_labelled=True),
    "newsmtsc": SourceQuota(0, 800, pseudo_labelled=True),
    "polis": SourceQuota(0, 1100, pseudo_labelled=True),
}
"""The quota of each source. The seeded samples depend on the order of the entries."""

_NEGATIVE_TARGET_COUNTS = {"teacher": 1, "student": 2}
_STATEMENT_GENERATORS = {
    "statements": synthetic.generate_statement,
    "majority-statements": synthetic.generate_majority_statement,
}
_WORD_COUNT_RANGE = range(3, 171)
"""The eligible lengths of published texts. A longer text would need two encoder windows."""
_TEST_TOPICS = re.compile(
    "capital punishment|death penalty|bear arms|gun control|minimum wage|school uniform|cloning"
    "|marijuana|cannabis|nuclear (power|energy)|e-cig|vaping|autism",
    re.IGNORECASE,
)
"""Targets that are excluded from published sources, to limit overlap with the test topics."""


class StanceSampler:
    """Samples and augments stance training data. Dev and test texts are excluded.

    Args:
        raw_directory: The directory of downloaded datasets.
        assets_directory: The project's `assets` directory.
        random: The random number generator, which determines the texts and augmentations.
    """

    def __init__(self, raw_directory: Path, assets_directory: Path, random: Random) -> None:
        """Read the synthetic posts, and the keys of the dev and test texts to exclude."""
        self.raw_directory = raw_directory
        self.assets_directory = assets_directory
        self.random = random
        self._held_out_keys = read_held_out_keys(raw_directory, assets_directory)
        synthetic_rows = _infer_relevance(synthetic.read_synthetic_rows(assets_directory))
        self._synthetic_posts = self._group_eligible_rows(synthetic_rows)

    def sample_labelled_posts(self, role: ModelRole, size: float) -> dict[str, list[Post]]:
        """Return the augmented posts of each labelled source, with negative targets.

        Args:
            role: Selects the teacher's or the student's quotas.
            size: The multiplier of each quota in `PARTS`.
        """
        samples = {
            name: self.sample_source(name, round(size * getattr(quota, role)))
            for name, quota in PARTS.items()
            if name not in UNLABELLED_SOURCES
        }
        samples = {
            name: [self._maybe_paraphrase_target(post) for post in posts]
            for name, posts in samples.items()
        }
        targets = list_polar_targets(chain.from_iterable(samples.values()))
        negative_count = _NEGATIVE_TARGET_COUNTS[role]
        return {
            name: [self._augment_post(post, targets, negative_count) for post in posts]
            for name, posts in samples.items()
        }

    def sample_unlabelled_texts(self, size: float) -> list[str]:
        """Return texts for the teacher to label. `size` multiplies the student's quotas."""
        sampled: list[str] = []
        for name, source in UNLABELLED_SOURCES.items():
            texts = list(filter(_has_eligible_length, read_texts(self.raw_directory, source)))
            self.random.shuffle(texts)
            texts = texts[: round(size * PARTS[name].student)]
            sampled += (
                augmentation.clean_text(text) for text in texts if not self._is_held_out(text)
            )
        return sampled

    def sample_multilingual_posts(self) -> list[Post]:
        """Return the synthetic non-English posts, each with a same-language negative target."""
        augmented = []
        for rows in synthetic.read_shards(self.assets_directory, "multilingual").values():
            posts = group_rows_by_text(rows)
            targets = list_polar_targets(posts)
            augmented += [self._augment_post(post, targets, negative_count=1) for post in posts]
        return augmented

    def sample_source(self, name: str, count: int) -> list[Post]:
        """Return at most `count` posts of the labelled source `name`, without negative targets."""
        if name == "synthetic":
            return sample_without_replacement(self._synthetic_posts, count, self.random)
        if name == "synthetic-student":
            rows = synthetic.read_synthetic_rows(self.assets_directory, "student")
            return sample_without_replacement(self._group_eligible_rows(rows), count, self.random)
        if name == "concatenated":
            return [post for _ in range(count) if (post := self._sample_concatenated_post())]
        if generate_post := _STATEMENT_GENERATORS.get(name):
            templates = synthetic.read_templates(self.assets_directory)
            targets = set(list_polar_targets(self._synthetic_posts))
            topics = sorted(filter(augmentation.is_noun_phrase, targets))
            return [generate_post(templates, topics, self.random) for _ in range(count)]
        return self._sample_published_source(name, count)

    def _sample_published_source(self, name: str, count: int) -> list[Post]:
        posts = self._group_eligible_rows(self._read_published_rows(name))
        match PARTS[name].balance:
            case "target":
                posts = sample_balanced_posts(posts, count, self.random, lambda row: row.target)
            case "label":
                posts = sample_balanced_posts(posts, count, self.random, lambda row: "")
            case None:
                posts = sample_without_replacement(posts, count, self.random)
        if name in ("argq", "sem16"):
            paraphrases = synthetic.read_paraphrases(self.assets_directory)
            posts = [
                augmentation.paraphrase_target_from_table(post, paraphrases, self.random)
                for post in posts
            ]
        return list(map(augmentation.clean_post, posts))

    def _read_published_rows(self, name: str) -> list[StanceRow]:
        if name == "vast":
            return _infer_relevance(self._read_mixed_vast_rows())
        if name == "sem16":
            return _infer_relevance(read_sem16(self.raw_directory, "train", "trial"))
        if name == "argq":
            rows = read_argq(self.raw_directory, "train")
        else:
            rows = _infer_relevance(read_rows(self.raw_directory, TRAINING_SOURCES[name]))
        return [
            row
            for row in rows
            if _has_eligible_length(row.text) and not _TEST_TOPICS.search(row.target)
        ]

    def _read_mixed_vast_rows(self) -> list[StanceRow]:
        """Return VAST's rows. Half of the posts have lemmatized targets, and half unlemmatized."""
        lemmatized = group_rows_by_text(read_vast(self.raw_directory, "train"))
        natural = group_rows_by_text(read_vast(self.raw_directory, "train", natural_targets=True))
        posts = map(self.random.choice, zip(lemmatized, natural, strict=True))
        return list(chain.from_iterable(posts))

    def _group_eligible_rows(self, rows: Iterable[StanceRow]) -> list[Post]:
        return [post for post in group_rows_by_text(rows) if not self._is_held_out(post[0].text)]

    def _is_held_out(self, text: str) -> bool:
        return compute_dedup_key(text) in self._held_out_keys

    def _sample_concatenated_post(self) -> Post:
        """Concatenate up to seven synthetic texts, keeping one target of each."""
        posts = sample_without_replacement(
            self._synthetic_posts, self.random.randint(3, 7), self.random
        )
        parts = [[self.random.choice(post)] for post in posts if not augmentation.has_context(post)]
        return augmentation.concatenate_posts(parts, self.random)

    def _maybe_paraphrase_target(self, post: Post) -> Post:
        if self.random.random() < 0.25:
            return augmentation.paraphrase_target_by_rule(post, self.random)
        return post

    def _augment_post(self, post: Post, targets: Sequence[str], negative_count: int) -> Post:
        random = self.random
        if random.random() < 0.05:
            post = augmentation.add_context(post, random)
        elif random.random() < 0.2:
            post = augmentation.add_platform_markup(post, random)
        post = augmentation.add_negative_targets(post, targets, negative_count, random)
        return augmentation.randomize_case(post, random)


def _has_eligible_length(text: str) -> bool:
    return len(text.split()) in _WORD_COUNT_RANGE


def _infer_relevance(rows: Iterable[StanceRow]) -> list[StanceRow]:
    """Impute the relevance of each neutral row in `rows`.

    Relevance is 0 for VAST's randomly paired rows, and 1 if the text mentions the target.
    """
    inferred = []
    for row in rows:
        if row.label == NEUTRAL and row.relevance is None:
            if "synthetic" in row.tags:
                row = replace(row, relevance=0.0)
            elif row.target.casefold() in row.text.casefold() and extract_stems(row.target):
                row = replace(row, relevance=1.0)
        inferred.append(row)
    return inferred
