"""Typed access to the stance detectors that the benchmarks measure."""

from collections.abc import Iterable
from typing import Any, Protocol

from spacy.language import Language

from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.records import Stance
from spacy_stance.workflows.evaluation import load_evaluation_pipeline

DEFAULT_MODELS = ("base", "fast")


class PairPredictor(Protocol):
    """A stance detector or a baseline."""

    def predict_pairs(self, pairs: Iterable[tuple[str, str]]) -> list[Stance]:
        """Return one prediction for each (text, target) of `pairs`, in order."""
        ...


def get_detector(nlp: Language) -> StanceDetector:
    """Return the stance detector of the pipeline `nlp`."""
    detector = nlp.get_pipe("stance_detector")
    assert isinstance(detector, StanceDetector)
    return detector


def load_detector(model: str, **config: Any) -> StanceDetector:
    """Return the detector of `model`, with the settings in `config`. It skips no text."""
    return get_detector(load_evaluation_pipeline(model, **config))
