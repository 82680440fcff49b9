"""Groups labelled rows by text into posts, and samples and compares posts."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from random import Random

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from spacy_stance.records import NEUTRAL, StanceRow

Post = list[StanceRow]
"""The rows that have the same text."""

_IGNORED_IN_KEY = re.compile(r"https?://\S+|&\w+;|[@#]\w+|[\W_]")
_MAX_KEY_LENGTH = 80
_STEM_LENGTH = 5


def group_rows_by_text(rows: Iterable[StanceRow]) -> list[Post]:
    """Group `rows` by text, in order of first occurrence."""
    posts: dict[str, Post] = {}
    for row in rows:
        posts.setdefault(row.text, []).append(row)
    return list(posts.values())


def sample_without_replacement[T](items: Sequence[T], count: int, random: Random) -> list[T]:
    """Sample `count` of `items` without replacement, or all `items`, shuffled, if fewer exist."""
    return random.sample(items, min(count, len(items)))


def sample_balanced_posts(
    posts: Sequence[Post], count: int, random: Random, get_stratum: Callable[[StanceRow], str]
) -> list[Post]:
    """Sample posts so that the labels are equally frequent within each stratum.

    Each post is represented by one random row. A stratum is limited by its rarest label, and a
    stratum with a single label is skipped.

    Args:
        posts: The posts to sample from.
        count: The maximum number of posts to return.
        random: The random number generator.
        get_stratum: Returns the stratum of a row.
    """
    strata: dict[str, dict[str, list[Post]]] = {}
    for post in random.sample(posts, len(posts)):
        row = random.choice(post)
        strata.setdefault(get_stratum(row), {}).setdefault(row.label, []).append(post)
    balanced_groups = [
        group
        for posts_by_label in strata.values()
        if len(posts_by_label) > 1
        for group in zip(*posts_by_label.values(), strict=False)
    ]
    random.shuffle(balanced_groups)
    return list(chain.from_iterable(balanced_groups))[:count]


def list_polar_targets(posts: Iterable[Post]) -> list[str]:
    """Return the target of each favor or against row in `posts`, with repetitions."""
    return [row.target for post in posts for row in post if row.label != NEUTRAL]


def list_topics(post: Post) -> list[str]:
    """Return the targets of `post` that are labelled favor, against or relevant."""
    return [row.target for row in post if row.label != NEUTRAL or row.relevance]


def compute_dedup_key(text: str) -> str:
    """Return a deduplication key: a prefix of `text`, ignoring case, URLs and handles."""
    return _IGNORED_IN_KEY.sub("", text.casefold()).removeprefix("rt")[:_MAX_KEY_LENGTH]


def collect_topic_stems(post: Post) -> frozenset[str]:
    """Return the word stems of the text and of the topics of `post`."""
    return extract_stems(post[0].text).union(*map(extract_stems, list_topics(post)))


@lru_cache(maxsize=4096)
def extract_stems(text: str) -> frozenset[str]:
    """Return a prefix of each content word in `text`. Each Chinese character counts as a word."""
    words = re.findall(r"[\u4e00-\u9fff]|[^\W\d_\u4e00-\u9fff]{3,}", text.lower())
    return frozenset(
        word.removesuffix("s")[:_STEM_LENGTH] for word in words if word not in ENGLISH_STOP_WORDS
    )
