"""Predicts the retrieved (text, target) pairs, and groups each target's texts by stance."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from spacy_stance.discovery.corpus import Corpus
from spacy_stance.jobs.model import FIRST_CHUNK_SIZE
from spacy_stance.jobs.progress import ProgressCallback
from spacy_stance.records import AGAINST, FAVOR, Stance
from spacy_stance.tables.cells import to_printable
from spacy_stance.text.chunks import iter_chunks
from spacy_stance.text.masking import mask_text

if TYPE_CHECKING:
    from spacy_stance.pipeline.stance.detector import StanceDetector

POLAR_LABELS = (FAVOR, AGAINST)
MIN_OVERLAP = 0.6
MAX_EXAMPLE_CHARS = 500
_MAX_CHUNK_TEXTS = 512
_MAX_INTEGER = 2**40
"""The largest value summed as an integer. Larger values use floats, to avoid int64 overflow."""


class Pair(NamedTuple):
    """A `text`, a `target`, and the language code of `text`."""

    text: str
    target: str
    language: str


class _Request(NamedTuple):
    text: str
    targets: list[str]


@dataclass
class StanceGroups:
    """The texts that are predicted in favor of or against one target.

    Attributes:
        scores: For each label in `POLAR_LABELS`, its probability by text index.
    """

    scores: dict[str, dict[int, float]] = field(
        default_factory=lambda: {s: {} for s in POLAR_LABELS}
    )

    @property
    def total(self) -> int:
        """The number of texts predicted as `FAVOR` or `AGAINST`."""
        return sum(map(len, self.scores.values()))

    @property
    def polarization(self) -> float:
        """Twice the minority stance's fraction of `total`: 0 if unanimous, 1 for an even split."""
        return round(2 * min(map(len, self.scores.values())) / self.total, 2)

    def is_duplicate_of(self, other: StanceGroups) -> bool:
        """Return whether at least `MIN_OVERLAP` of these texts have the same label in `other`."""
        shared = sum(
            len(self.scores[label].keys() & other.scores[label].keys()) for label in POLAR_LABELS
        )
        return shared >= MIN_OVERLAP * self.total

    def select_example(self, label: str, corpus: Corpus, preferred: Collection[int]) -> str:
        """Return the top-ranked text with `label` as one masked line, or "" if there is none.

        Args:
            label: One of `POLAR_LABELS`.
            corpus: The corpus that the indices refer to.
            preferred: Text indices that rank first. The secondary criteria are that the text needs
                no truncation, and then the probability of `label`.
        """
        ranked = (
            (index in preferred, len(text := corpus.texts[index]) <= MAX_EXAMPLE_CHARS, score, text)
            for index, score in self.scores[label].items()
        )
        return to_printable(mask_text(max(ranked, default=("",))[-1]), MAX_EXAMPLE_CHARS)


def predict_stances(
    pairs: Iterable[Pair], detector: StanceDetector, progress: ProgressCallback | None = None
) -> dict[Pair, Stance]:
    """Return the prediction for each distinct element of `pairs`, encoding each text once.

    Args:
        pairs: The pairs to predict.
        detector: The stance model.
        progress: A callback that receives the completed and total pair counts.
    """
    distinct_pairs = dict.fromkeys(pairs)
    targets: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for pair in distinct_pairs:
        targets[pair.language][pair.text].append(pair.target)
    predictions: dict[Pair, Stance] = {}
    if progress:
        progress(0, len(distinct_pairs))
    for language, targets_by_text in sorted(targets.items()):
        requests = map(_Request._make, targets_by_text.items())
        for chunk in iter_chunks(
            requests, initial_size=FIRST_CHUNK_SIZE, max_size=_MAX_CHUNK_TEXTS
        ):
            batch = [(request.text, target) for request in chunk for target in request.targets]
            stances = detector.predict_pairs(batch, about=[None] * len(batch), language=language)
            for (text, target), stance in zip(batch, stances, strict=True):
                predictions[Pair(text, target, language)] = stance
            if progress:
                progress(len(predictions), len(distinct_pairs))
    return predictions


def group_by_stance(
    retrieved: Mapping[str, Collection[int]],
    corpus: Corpus,
    detector: StanceDetector,
    progress: ProgressCallback | None,
    min_score: float = 0.0,
) -> dict[str, StanceGroups]:
    """Return the texts in favor of and against each target in `retrieved`.

    Args:
        retrieved: For each target, the indices of the texts to predict.
        corpus: The corpus that the indices refer to.
        detector: The stance model.
        progress: A callback that receives the completed and total pair counts.
        min_score: The minimum probability of the predicted label for a text to be included.
    """
    pairs = {
        (index, target): Pair(corpus.texts[index], target, corpus.languages[index])
        for target, text_indices in retrieved.items()
        for index in text_indices
    }
    predictions = predict_stances(pairs.values(), detector, progress)
    groups = {target: StanceGroups() for target in retrieved}
    for (index, target), pair in pairs.items():
        stance = predictions[pair]
        if stance.label in POLAR_LABELS and stance.score >= min_score:
            groups[target].scores[stance.label][index] = stance.score
    return groups


def sum_columns_by_stance(groups: Sequence[StanceGroups], corpus: Corpus) -> dict[str, list[float]]:
    """Return the sum of each numeric column of `corpus` for each label in each of `groups`.

    The sums of a column of integral values are integers.
    """
    sums: dict[str, list[float]] = {}
    for label, (column, values) in product(POLAR_LABELS, corpus.numeric_columns.items()):
        totals = [math.fsum(values[index] for index in group.scores[label]) for group in groups]
        is_integral = all(value.is_integer() and abs(value) < _MAX_INTEGER for value in values)
        sums[f"{column}_{label}"] = list(map(int, totals)) if is_integral else totals
    return sums
