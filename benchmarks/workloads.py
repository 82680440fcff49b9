"""Texts and targets for the speed benchmarks. The texts are distinct, so no cache applies."""

from collections.abc import Sequence
from itertools import cycle, islice
from random import Random
from typing import Literal, NamedTuple

from spacy_stance.datasets.sources import HELD_OUT_SOURCES, read_rows
from spacy_stance.datasets.stance_benchmarks import read_sem16, read_vast
from spacy_stance.records import NEUTRAL
from spacy_stance.workflows import RAW_DIR

type TextType = Literal["tweets", "comments", "documents"]
type Pairs = Sequence[tuple[str, str]]

SEED = 0
DOCUMENT_WORD_COUNT = 5000
COMMON_TARGETS = [
    "climate change",
    "immigration",
    "Hillary Clinton",
    "gun control",
    "feminism",
    "nuclear power",
    "the minimum wage",
    "vaccines",
    "Donald Trump",
    "a ban on plastic bags",
]


class Workload(NamedTuple):
    """Every pair of some texts and some targets. Most of these pairs are unrelated."""

    text_type: TextType
    text_count: int
    target_count: int

    @property
    def name(self) -> str:
        """The row name in a metrics table."""
        return f"{self.text_count:,} {self.text_type} × {self.target_count}"


def sample_texts(text_type: TextType, count: int, offset: int = 0) -> list[str]:
    """Return distinct texts in a fixed random order.

    Args:
        text_type: Tweets are SEM16's, comments are VAST's, and documents are joined comments.
        count: The number of texts. Beyond the dataset's size, texts repeat with a numeric suffix.
        offset: The number of texts to skip, such as those that an earlier measurement used.
    """
    is_tweet = text_type == "tweets"
    rows = read_sem16(RAW_DIR, "test", "trump") if is_tweet else read_vast(RAW_DIR, "test")
    pool = sorted({row.text for row in rows})
    Random(SEED).shuffle(pool)
    if text_type == "documents":
        words = iter(" ".join(pool).split())
        documents = [" ".join(islice(words, DOCUMENT_WORD_COUNT)) for _ in range(offset + count)]
        return documents[offset:]
    texts = (
        text if index < len(pool) else f"{text} {index // len(pool)}"
        for index, text in enumerate(cycle(pool))
    )
    return list(islice(texts, offset, offset + count))


def sample_targets(count: int) -> list[str]:
    """Return `count` targets, at most 100: `COMMON_TARGETS`, followed by VAST's."""
    vast_targets = sorted({row.target for row in read_vast(RAW_DIR, "test")} - {*COMMON_TARGETS})
    return (COMMON_TARGETS + Random(SEED).sample(vast_targets, 90))[:count]


def read_on_topic_pairs(text_type: Literal["tweets", "comments"]) -> list[tuple[str, str]]:
    """Return distinct texts of `text_type` with their labelled targets, in a fixed random order."""
    if text_type == "tweets":
        sources = (HELD_OUT_SOURCES["election2020-biden"], HELD_OUT_SOURCES["election2020-trump"])
        rows = [row for source in sources for row in read_rows(RAW_DIR, source)]
    else:
        rows = [row for row in read_vast(RAW_DIR, "test") if row.label != NEUTRAL]
    pairs = sorted({row.text: row.target for row in rows}.items())
    Random(SEED).shuffle(pairs)
    return pairs


def add_common_targets(pairs: Pairs) -> Pairs:
    """Return ten pairs for each of `pairs`: the pair itself, and nine with `COMMON_TARGETS`."""
    return [
        (text, target)
        for text, labelled_target in pairs
        for target in list(dict.fromkeys([labelled_target, *COMMON_TARGETS]))[:10]
    ]
