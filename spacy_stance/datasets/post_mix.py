"""Samples posts as people write them: implied stance, composed posts and other languages.

It also samples tweets from the sources of `mix.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from spacy_stance.datasets import augmentation
from spacy_stance.datasets.composition import compose_posts
from spacy_stance.datasets.held_out import read_split_held_out_keys
from spacy_stance.datasets.mix import StanceSampler
from spacy_stance.datasets.posts import (
    Post,
    compute_dedup_key,
    group_rows_by_text,
    list_polar_targets,
    sample_balanced_posts,
    sample_without_replacement,
)
from spacy_stance.datasets.sources import read_records, read_rows
from spacy_stance.datasets.split_sources import SPLIT_SOURCES
from spacy_stance.records import NEUTRAL, StanceRow

ENGLISH_QUOTAS = {
    "composed": 2200,
    "womens-march": 250,
    "womens-march-opposite-tone": 300,
    "us-vs-them": 180,
    "sem16": 200,
    "multitarget": 250,
}
"""The number of texts from each source in the corpus of the "posts" phase, at `size` 1."""

MULTILINGUAL_QUOTAS = {
    "xstance": 3600,
    "xstance-english-questions": 400,
    "xstance-questions": 100,
    "cstance": 1100,
    "ruarg": 500,
    "mawqif": 650,
    "demonetisation": 600,
    "composed-multilingual": 450,
    "composed": 700,
    "womens-march": 150,
    "womens-march-opposite-tone": 250,
    "sem16": 400,
    "multitarget": 500,
}
"""The number of texts from each source in the corpus of "multilingual", at `size` 1."""

_MAX_TEXT_BYTES = 330
"""The maximum UTF-8 length of a published text: about 55 English words, or 110 Chinese characters.

Training time is proportional to length, and a longer text has no more labels.
"""
_MIN_KEY_LENGTH = 15
"""The minimum length of a text without its links, handles and hashtags."""
_NEGATIVE_TARGET_PROBABILITY = 0.5
_TARGET_NAMES = {
    "the Women's March": ["Women's March", "the march", "the women's protest", "the marchers"],
    "demonetisation": ["notebandi", "Notebandi", "the note ban", "नोटबंदी"],
    "masks": ["маски", "масочный режим", "ношение масок"],
    "quarantine": ["карантин", "карантинные меры", "локдаун"],
    "vaccines": ["вакцины", "вакцинация", "прививки от коронавируса"],
    "Covid Vaccine": ["لقاح كورونا", "التطعيم ضد كورونا"],
    "Women empowerment": ["تمكين المرأة"],
    "Digital Transformation": ["التحول الرقمي"],
}
"""Alternative names for the targets of the datasets that have only a few."""


class PostSampler:
    """Samples and augments posts from named sources. Dev and test texts are excluded.

    Args:
        mix_sampler: The sampler of the training mix. Its directories and its random number
            generator are shared.
    """

    def __init__(self, mix_sampler: StanceSampler) -> None:
        """Read the keys of the dev and test texts to exclude."""
        self._mix_sampler = mix_sampler
        self._raw_directory = mix_sampler.raw_directory
        self._assets_directory = mix_sampler.assets_directory
        self._random = mix_sampler.random
        self._held_out_keys = read_split_held_out_keys(self._raw_directory)

    def sample_posts(self, quotas: Mapping[str, int], size: float) -> dict[str, list[Post]]:
        """Return the posts of each source. About half of the posts get a negative target.

        Args:
            quotas: The number of texts from each source.
            size: The multiplier of each quota.
        """
        samples = {
            name: self._sample_source(name, round(size * count)) for name, count in quotas.items()
        }
        all_targets = list_polar_targets(chain.from_iterable(samples.values()))
        return {
            name: [self._augment_post(post, all_targets) for post in posts]
            for name, posts in samples.items()
        }

    def _sample_source(self, name: str, count: int) -> list[Post]:
        random = self._random
        match name:
            case "composed" | "composed-multilingual":
                multilingual = name == "composed-multilingual"
                return compose_posts(
                    self._assets_directory, count, random, multilingual=multilingual
                )
            case "xstance-questions":
                return sample_without_replacement(self._read_question_posts(), count, random)
            case _ if name in SPLIT_SOURCES:
                return self._sample_split_source(name, count)
            case _:
                return self._mix_sampler.sample_source(name, count)

    def _sample_split_source(self, name: str, count: int) -> list[Post]:
        rows = read_rows(self._raw_directory, SPLIT_SOURCES[name]["train"])
        posts = [post for post in group_rows_by_text(rows) if self._is_eligible(post[0].text)]
        # Each C-STANCE target occurs once, so its labels are balanced over the whole source.
        posts = sample_balanced_posts(
            posts, count, self._random, lambda row: "" if name == "cstance" else row.target
        )
        return [list(map(self._rename_target, augmentation.clean_post(post))) for post in posts]

    def _read_question_posts(self) -> list[Post]:
        """Return X-Stance's questions as on-topic neutral texts, which that dataset lacks."""
        records = read_records(self._raw_directory, SPLIT_SOURCES["xstance"]["train"])
        pairs = dict.fromkeys((r["question"], r["english_question"]) for r in records)
        return [
            [StanceRow(text, self._random.choice([text, translation]), NEUTRAL, relevance=1.0)]
            for text, translation in pairs
        ]

    def _is_eligible(self, text: str) -> bool:
        key = compute_dedup_key(text)
        has_eligible_length = len(key) >= _MIN_KEY_LENGTH and len(text.encode()) <= _MAX_TEXT_BYTES
        return has_eligible_length and key not in self._held_out_keys

    def _rename_target(self, row: StanceRow) -> StanceRow:
        names = [row.target, *_TARGET_NAMES.get(row.target, [])]
        return replace(row, target=self._random.choice(names))

    def _augment_post(self, post: Post, targets: Sequence[str]) -> Post:
        random = self._random
        if random.random() < 0.1:
            post = augmentation.add_platform_markup(post, random)
        if random.random() < _NEGATIVE_TARGET_PROBABILITY:
            post = augmentation.add_negative_targets(post, targets, 1, random)
        return augmentation.randomize_case(post, random)
