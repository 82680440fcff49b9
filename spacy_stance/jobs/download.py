"""Prefetch models, either by name or for the pending requests of a job."""

from collections.abc import Callable, Iterable
from pathlib import Path

from spacy_stance.encoder.delayed_message import print_message_after_delay
from spacy_stance.errors import ModelError
from spacy_stance.jobs.model import (
    DETECTOR_FACTORY,
    PRETRAINED_DETECTORS,
    PRETRAINED_RATERS,
    RATER_FACTORY,
    check_model_name,
    load_pipeline,
)
from spacy_stance.jobs.predictor import PredictionRequest, Predictor
from spacy_stance.models.download import download_backbone, needs_download, prepare_network
from spacy_stance.models.shim import NetworkShim
from spacy_stance.pipeline.base import NetworkPipe
from spacy_stance.records import DEFAULT_RATER
from spacy_stance.text.language import ENGLISH

RATER_PREFIX = "humor"


def download_model(name: str, output_directory: Path | None = None) -> None:
    """Download and prepare a model, so that it can run offline.

    Args:
        name: The `model` argument of `load_model`, "humor" for the default rater,
            or "humor/NAME" for a named rater.
        output_directory: Receives a copy of the files, for use as HF_HOME on another machine.
    """
    model, factory = _parse_model_name(name)
    nlp = load_pipeline(model, factory, device="auto" if output_directory is None else "cpu")
    for _, pipe in nlp.components:
        for shim in _get_shims(pipe):
            prepare_network(shim, output_directory)


def _parse_model_name(name: str) -> tuple[str, str]:
    """Return the model and the pipe factory that `name` selects, or raise a `ModelError`."""
    task, _, rater_name = name.partition("/")
    if task == RATER_PREFIX and not Path(name, "config.cfg").is_file():
        model, factory = rater_name or DEFAULT_RATER, RATER_FACTORY
    else:
        model, factory = name, DETECTOR_FACTORY
    try:
        check_model_name(model, factory)
    except ModelError as error:
        raters = [RATER_PREFIX, *(f"{RATER_PREFIX}/{rater}" for rater in PRETRAINED_RATERS)]
        raise ModelError(
            f"There is no model or saved pipeline called {name!r}. Give a stance model "
            f"({', '.join(PRETRAINED_DETECTORS)}), a rater ({', '.join(raters)}), "
            "a directory that has a config.cfg, or the name of an installed pipeline."
        ) from error
    return model, factory


def download_required_models(
    predictor: Predictor, iterate_requests: Callable[[], Iterable[PredictionRequest]]
) -> None:
    """Download every backbone that a job needs, so that downloads fail before prediction.

    Args:
        predictor: The job's pipes.
        iterate_requests: Yields the pending requests. They are read only if a pipe's multilingual
            backbone is missing, and only up to the first text that needs that backbone.
    """
    languages = (predictor.detect_language(r.text, r.context) for r in iterate_requests())
    stance_languages = (language for language in languages if language != ENGLISH)
    _download_language_backbones(predictor.stance_pipe, stance_languages)
    humor_languages = (
        predictor.rater.find_multilingual_language(
            request.text, predictor.language, predictor.default_language
        )
        for request in iterate_requests()
    )
    _download_language_backbones(predictor.humor_pipe, humor_languages)


def _download_language_backbones(pipe: object, languages: Iterable[str | None]) -> None:
    """Download the primary backbone, and the secondary one if `languages` yields a code."""
    if not (shims := _get_shims(pipe)):
        return
    download_backbone(shims[0])
    if not needs_download(shims[-1]):
        return
    with print_message_after_delay("Checking whether any text needs the multilingual model."):
        language = next(filter(None, languages), None)
    if language is not None:
        try:
            download_backbone(shims[-1])
        except ModelError as error:
            raise ModelError(
                f"Some texts are in the language '{language}', and need the multilingual model. "
                f"{error} If every text is in fact English, set `language='en'`. "
                "To skip those texts, choose the model 'base'."
            ) from error


def _get_shims(pipe: object) -> list[NetworkShim]:
    """Return the main shim and any multilingual shim of `pipe`, or [] for a third-party pipe."""
    return pipe.shims if isinstance(pipe, NetworkPipe) else []
