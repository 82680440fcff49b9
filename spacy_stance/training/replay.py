"""Replay against catastrophic forgetting: adds the starting model's pseudo-labels to a dataset.

`replay.json` is a random sample of the short texts that were written for this project, each with up
to two of its targets. It has no labels.
"""

import json
from collections.abc import Sequence
from importlib.resources import files
from random import Random

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.nn.amtl import convert_to_scores
from spacy_stance.pipeline.humor.rater import HumorRater
from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.text.chunks import iter_chunks
from spacy_stance.text.language import ENGLISH
from spacy_stance.text.queries import Query
from spacy_stance.training.corpus import GoldStances, make_gold_record

PAIRS_PER_REPLAY_TEXT = 4
MIN_REPLAY_TEXTS = 16


def add_replay_pairs(gold: GoldStances, detector: StanceDetector, seed: int) -> GoldStances:
    """Return `gold` plus replay pairs, labelled with the probabilities that `detector` predicts.

    Args:
        gold: The labelled training pairs.
        detector: The starting model.
        seed: The seed of the sample of replay pairs.
    """
    labelled_pairs = [(text, target) for text, records in gold.items() for target in records]
    pairs = _sample_replay_pairs(labelled_pairs, Random(seed))
    combined = {text: dict(records) for text, records in gold.items()}
    # An explicit language routes every pair to the model that is trained, so none is skipped.
    stances = detector.predict_pairs(pairs, language=ENGLISH)
    for (text, target), stance in zip(pairs, stances, strict=True):
        record = make_gold_record(stance.scores, stance.relevance)
        combined.setdefault(text, {}).setdefault(target, record)
    return combined


def add_pseudo_labels(rows: Sequence[HumorRow], rater: HumorRater) -> list[HumorRow]:
    """Return `rows` with each missing label set to the output of `rater`.

    The outputs are uncalibrated, like the objective's inputs.

    Args:
        rows: The labelled training rows. They must not include a text that `rater` skips as empty.
        rater: The starting model.
    """
    pseudo_labels = {}
    for chunk in iter_chunks(Query(row.text, ()) for row in rows):
        texts = [query.text for query in chunk]
        outputs = rater.shim.network.predict_uncalibrated_outputs(texts)[0].float()
        for text, scores in zip(texts, convert_to_scores(outputs).tolist(), strict=True):
            pseudo_labels[text] = dict(zip(rater.labels, scores, strict=True))
    combined = []
    for row in rows:
        labelled_tasks = {name.partition("_at_")[0] for name in row.labels}
        labels = pseudo_labels[row.text].items()
        other_labels = {task: value for task, value in labels if task not in labelled_tasks}
        combined.append(HumorRow(row.text, other_labels | row.labels))
    return combined


def _sample_replay_pairs(
    labelled_pairs: Sequence[tuple[str, str]], random: Random
) -> list[tuple[str, str]]:
    """Return (text, target) pairs sampled from `replay.json`, plus cross pairs.

    A cross pair combines a replay text with a target from `labelled_pairs`, or vice versa, so it is
    usually unrelated. Without cross pairs, the model would learn to predict a stance on the
    labelled targets for any text, and on any target for the labelled texts.
    """
    replay_targets = json.loads(files("spacy_stance.training").joinpath("replay.json").read_bytes())
    text_count = max(MIN_REPLAY_TEXTS, len(labelled_pairs) // PAIRS_PER_REPLAY_TEXT)
    pairs = []
    for text in random.sample(list(replay_targets), min(text_count, len(replay_targets))):
        labelled_text, labelled_target = random.choice(labelled_pairs)
        pairs += [(text, target) for target in replay_targets[text]]
        pairs += [(text, labelled_target), (labelled_text, replay_targets[text][0])]
    return pairs
