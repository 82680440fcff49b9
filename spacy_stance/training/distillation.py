"""Knowledge distillation: a teacher model produces soft labels for smaller student models."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from spacy.util import minibatch
from tqdm import tqdm

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.files import write_text
from spacy_stance.pipeline.humor.rater import HumorRater
from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.records import NEUTRAL, Humor
from spacy_stance.training.corpus import GoldStances, make_gold_record

LabelRecord = dict[str, Any]

_GOLD_WEIGHT = 0.4
_CACHE_BATCH_SIZE = 2048


def distill_stance_labels(
    gold: GoldStances,
    teacher: StanceDetector,
    pairs: Sequence[tuple[str, str]],
    cache_directory: Path,
) -> GoldStances:
    """Return a copy of `gold` in which `pairs` have the teacher's soft labels.

    Args:
        gold: The gold stances. The entries for `pairs` are interpolated with the teacher's labels.
        teacher: The teacher model.
        pairs: The (text, target) pairs to label.
        cache_directory: The cache of the teacher's predictions, from which a run resumes.
    """

    def predict_batch(batch: list[tuple[str, str]]) -> list[LabelRecord]:
        stances = teacher.predict_pairs(batch)
        return [make_gold_record(stance.scores, stance.relevance) for stance in stances]

    distilled = {text: dict(records) for text, records in gold.items()}
    predictions = _predict_with_cache(predict_batch, pairs, teacher.model_id, cache_directory)
    for (text, target), prediction in predictions:
        records = distilled.setdefault(text, {})
        records[target] = interpolate_prediction_with_gold(
            prediction, records.get(target, prediction)
        )
    return distilled


def interpolate_prediction_with_gold(prediction: LabelRecord, gold: LabelRecord) -> LabelRecord:
    """Return the weighted mean of a teacher's prediction (0.6) and a gold record (0.4).

    Args:
        prediction: The teacher's `votes` and `relevance`.
        gold: The gold `votes`, and optionally `relevance`. Without `relevance`, the neutral votes
            are split into on-topic and unrelated in the teacher's ratio.
    """
    vote_total = sum(gold["votes"].values())
    scores = prediction["votes"]
    gold_fractions = {label: gold["votes"].get(label, 0) / vote_total for label in scores}
    unrelated_if_neutral = min(1, (1 - prediction["relevance"]) / max(scores[NEUTRAL], 1e-12))
    gold_relevance = gold.get("relevance", 1 - gold_fractions[NEUTRAL] * unrelated_if_neutral)
    votes = {
        label: _interpolate_values(score, gold_fractions[label]) for label, score in scores.items()
    }
    return make_gold_record(votes, _interpolate_values(prediction["relevance"], gold_relevance))


def distill_humor_labels(
    texts: Sequence[str], teacher: HumorRater, cache_directory: Path
) -> list[HumorRow]:
    """Return a row with the teacher's soft labels for each distinct text.

    Args:
        texts: The texts to label.
        teacher: The teacher model.
        cache_directory: The cache of the teacher's predictions, from which a run resumes.
    """

    def predict_batch(batch: list[str]) -> list[LabelRecord]:
        return [_to_humor_labels(humor) for humor in teacher.predict_texts(batch)]

    predictions = _predict_with_cache(predict_batch, texts, teacher.model_id, cache_directory)
    return [HumorRow(text, labels) for text, labels in predictions]


def _interpolate_values(teacher_value: float, gold_value: float) -> float:
    return (1 - _GOLD_WEIGHT) * teacher_value + _GOLD_WEIGHT * gold_value


def _to_humor_labels(humor: Humor) -> LabelRecord:
    """Return soft labels, which include rating and controversy only for a humorous text."""
    labels = {"is_humor": humor.probability, "offense": humor.offense}
    if humor.is_humor:
        labels |= {"rating": humor.rating, "controversy": humor.controversy}
    return labels


def _predict_with_cache[T](
    predict_batch: Callable[[list[T]], list[LabelRecord]],
    inputs: Sequence[T],
    model_id: str,
    cache_directory: Path,
) -> Iterator[tuple[T, LabelRecord]]:
    """Yield each distinct input with its prediction. Only uncached batches are predicted."""
    distinct_inputs = tqdm(dict.fromkeys(inputs), mininterval=30, maxinterval=60, smoothing=0)
    for batch in minibatch(distinct_inputs, _CACHE_BATCH_SIZE):
        cache_key = hashlib.sha256(json.dumps([model_id, batch]).encode()).hexdigest()[:32]
        path = cache_directory / f"{cache_key}.json"
        if not path.exists():
            cache_directory.mkdir(parents=True, exist_ok=True)
            write_text(path, json.dumps(predict_batch(batch)))
        yield from zip(batch, json.loads(path.read_bytes()), strict=True)
