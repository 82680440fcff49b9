"""The prediction endpoints: load their predictors, and convert predictions to JSON values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from spacy_stance.errors import InputError, ModelError
from spacy_stance.jobs.model import (
    DEFAULT_DEVICE,
    DEFAULT_MODEL,
    RATER_FACTORY,
    add_rater,
    check_model_name,
    find_pipe,
    load_model,
)
from spacy_stance.jobs.predictor import Predictor
from spacy_stance.records import DEFAULT_RATER, Humor, Stance
from spacy_stance.text.queries import Query

NO_MODEL = "none"
"""The value of `model` or `rater` that disables its endpoint."""

_ENGLISH_TEXT = "We would all like a cup of tea."
_SPANISH_TEXT = "A todos nos gustaría tomar una taza de té."
_NO_WORDS_REASON = "The text has no words, and the model has no neutral label."


@dataclass(frozen=True)
class SkippedText:
    """The result for a text that the model does not support."""

    reason: str


type Result = dict[str, Any] | SkippedText


class StanceEndpoint:
    """Computes the results of `/stance` with the detector of `predictor`."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.detector = predictor.detector
        self._check_target = lru_cache(maxsize=10_000)(predictor.detector.check_target)

    def check_request(self, targets: Sequence[str], context: str | None) -> None:
        """Raise an `InputError` for an invalid target or context, without echoing its value.

        Args:
            targets: The request's targets.
            context: The request's `about` field.
        """
        for index, target in enumerate(targets):
            try:
                self._check_target(target)
            except InputError:
                hint = "Name a topic or a claim in a few words."
                raise InputError(f"targets[{index}] is empty or too long. {hint}") from None
        try:
            if context:
                self.detector.check_context(context)
        except InputError:
            raise InputError("about is too long. Shorten it to a title or a question.") from None

    def __call__(self, queries: Sequence[Query]) -> list[Result]:
        """Return the stances of each of `queries`, by target."""
        pairs = [(query.text, target) for query in queries for target in query.targets]
        contexts = [query.context for query in queries for _ in query.targets]
        stances = iter(self.predictor.predict_stances(pairs, contexts, None))
        return [self._convert_stances([next(stances) for _ in query.targets]) for query in queries]

    def warm_up(self) -> None:
        """Load the English and the multilingual model, so that no request waits for a download."""
        self([Query(_ENGLISH_TEXT, ["tea"])])
        with _explain_multilingual_error("English alone, use `model='base'`"):
            self([Query(_SPANISH_TEXT, ["tea"])])

    def _convert_stances(self, stances: list[Stance]) -> Result:
        if stances[0].label not in self.detector.labels:
            return SkippedText(stances[0].skip_reason or _NO_WORDS_REASON)
        fields = ("label", "score", "scores", "relevance")
        return {
            stance.target: {field: getattr(stance, field) for field in fields} for stance in stances
        }


class HumorEndpoint:
    """Computes the results of `/humor` with the rater of `predictor`."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.rater = predictor.rater

    def __call__(self, queries: Sequence[Query]) -> list[Result]:
        """Return the ratings of each of `queries`."""
        return self._rate_queries(queries, evidence=False)

    def rate_queries_with_evidence(self, queries: Sequence[Query]) -> list[Result]:
        """Return the ratings of each of `queries`, with its most offensive sentence."""
        return self._rate_queries(queries, evidence=True)

    def _rate_queries(self, queries: Sequence[Query], evidence: bool) -> list[Result]:
        predictor = replace(self.predictor, evidence=evidence)
        return [
            _convert_rating(humor)
            for humor in predictor.rate_texts([query.text for query in queries])
        ]

    def warm_up(self) -> None:
        """Load each model and the language detector, so that no request waits for a download."""
        self([Query(_ENGLISH_TEXT, ())])
        with _explain_multilingual_error("fewer languages, use `rater='base'`"):
            self([Query(_SPANISH_TEXT, ())])
            if self.predictor.language is None and (codes := self.rater.multilingual_languages):
                replace(self.predictor, language=min(codes)).rate_texts([_SPANISH_TEXT])


@contextmanager
def _explain_multilingual_error(alternative: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(
            f"The model for other languages cannot be loaded. To serve {alternative}. "
            f"The cause: {error}"
        ) from error


def _convert_rating(humor: Humor) -> Result:
    if humor.skip_reason:
        return SkippedText(humor.skip_reason)
    return {field: value for field, value in asdict(humor).items() if value is not None}


@dataclass(frozen=True)
class Endpoints:
    """The service's prediction endpoints. A disabled endpoint is None."""

    stance: StanceEndpoint | None
    humor: HumorEndpoint | None


def check_model_names(model: str | Path | None, rater: str | Path | None) -> None:
    """Raise an error if `model` or `rater` does not exist, or if both are disabled."""
    if model == rater == NO_MODEL:
        raise InputError("`model` and `rater` are both 'none', so there is nothing to serve.")
    if model is not None and model != NO_MODEL:
        check_model_name(model)
    if rater is not None and rater != NO_MODEL:
        check_model_name(rater, RATER_FACTORY, "rater")


def load_endpoints(
    model: str | Path | None,
    rater: str | Path | None,
    device: str = DEFAULT_DEVICE,
    language: str | None = None,
) -> Endpoints:
    """Load and warm up the enabled endpoints.

    Args:
        model: A stance model's name or path, `NO_MODEL`, or None for the default.
        rater: A rater's name or path, `NO_MODEL`, or None for the rater in the pipeline of `model`,
            with the default rater as fallback.
        device: `auto`, `cpu`, `cuda` or `mps`.
        language: The code of every text's language, or None to detect it.
    """
    stance = None
    humor = None
    if model != NO_MODEL:
        stance = StanceEndpoint(
            load_model(model or DEFAULT_MODEL, device=device, language=language)
        )
        stance.warm_up()
        if rater in (None, model) and find_pipe(stance.predictor.nlp, RATER_FACTORY):
            humor = HumorEndpoint(add_rater(stance.predictor, device))
    if rater != NO_MODEL and humor is None:
        name = rater or DEFAULT_RATER
        humor = HumorEndpoint(load_model(name, stance=False, device=device, language=language))
    if humor is not None:
        humor.warm_up()
    return Endpoints(stance, humor)
