"""Loads a pipeline for evaluation, and scores its stance predictions against gold labels."""

from collections.abc import Sequence
from typing import Any, cast

import spacy
from spacy.language import Language

from spacy_stance.jobs.model import load_pipeline
from spacy_stance.metrics import compute_calibration_error, compute_f1_by_label
from spacy_stance.pipeline.humor.rater import HumorRater
from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.records import Stance, StanceRow
from spacy_stance.text.language import ENGLISH


def load_evaluation_pipeline(
    model: str, pipe: str = "stance_detector", gpu_id: int = -1, **config: Any
) -> Language:
    """Load a pipeline with language-based skipping disabled.

    Raters and English-only detectors treat every text as English.

    Args:
        model: The name of a pretrained model, or the directory of a saved pipeline.
        pipe: The factory name of the pipe to evaluate.
        gpu_id: The GPU index, or -1 for the CPU.
        **config: Settings for `pipe`.
    """
    if gpu_id >= 0:
        spacy.require_gpu(gpu_id)
    nlp = load_pipeline(model, pipe, **config)
    for _, component in nlp.pipeline:
        if isinstance(component, HumorRater) or (
            isinstance(component, StanceDetector) and component.is_english_only
        ):
            component.language = ENGLISH
    return nlp


def get_detector(nlp: Language) -> StanceDetector:
    """Return the `stance_detector` pipe of `nlp`."""
    return cast(StanceDetector, nlp.get_pipe("stance_detector"))


def predict_stances(nlp: Language, rows: Sequence[StanceRow]) -> list[Stance]:
    """Return the stance that `nlp` predicts for each of `rows`."""
    return get_detector(nlp).predict_pairs((row.text, row.target) for row in rows)


def score_stances(rows: Sequence[StanceRow], predictions: Sequence[Stance]) -> dict[str, float]:
    """Return the row count, macro and per-label F1 (0 to 100), and expected calibration error.

    Args:
        rows: The gold rows. Only the labels that occur in them are scored.
        predictions: One prediction for each row.
    """
    gold, predicted = [row.label for row in rows], [stance.label for stance in predictions]
    f1_by_label = {
        label: 100 * f1
        for label, f1 in compute_f1_by_label(gold, predicted, sorted(set(gold))).items()
    }
    is_correct = [expected == actual for expected, actual in zip(gold, predicted, strict=True)]
    confidences = [stance.score for stance in predictions]
    return {
        "rows": len(rows),
        "macro-F1": sum(f1_by_label.values()) / len(f1_by_label),
        **f1_by_label,
        "calibration error": compute_calibration_error(confidences, is_correct),
    }
