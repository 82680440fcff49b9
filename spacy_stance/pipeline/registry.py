"""The pipe registry, through which an extension finds the pipe that processed a Doc.

An extension is global and receives only the Doc, so each pipe stores its random key in the Docs
that it processes. Each pipeline that has one of this package's pipes is listed in its vocab's
`cfg`. The pipeline therefore has the lifetime of its Docs, and a removed pipe can be
garbage-collected.
"""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, overload
from weakref import WeakKeyDictionary, WeakValueDictionary

from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_stance.errors import ModelError

if TYPE_CHECKING:
    from spacy_stance.pipeline.humor.base import BaseRater
    from spacy_stance.pipeline.stance.detector import StanceDetector


class RegisteredPipe(Protocol):
    """The attributes that the registry needs from a pipe."""

    factory: ClassVar[str]
    key: str
    vocab: Vocab

    @property
    def model_id(self) -> str:
        """An identifier that changes whenever the weights change."""


_PIPELINES_KEY = "spacy_stance_pipelines"
_PIPES_BY_KEY: WeakValueDictionary[str, RegisteredPipe] = WeakValueDictionary()
"""Maps keys to pipes, to find a sourced pipe that processed a Doc only in a worker process."""
_EXTERNAL_PIPES: WeakKeyDictionary[Doc, dict[str, RegisteredPipe]] = WeakKeyDictionary()
"""Strong references to the pipes that processed a Doc but are in none of its vocab's pipelines."""


def register_pipeline(nlp: Language) -> None:
    """Make the pipes of `nlp` discoverable from the Docs that share `nlp.vocab`.

    Args:
        nlp: The pipeline.
    """
    pipelines = _get_pipelines(nlp.vocab)
    if nlp not in pipelines:
        pipelines.append(nlp)


def register_pipe(pipe: RegisteredPipe) -> None:
    """Register a weak reference to `pipe` under its key.

    Args:
        pipe: The pipe.
    """
    _PIPES_BY_KEY[pipe.key] = pipe


def bind_doc(doc: Doc, pipe: RegisteredPipe) -> None:
    """Store the key and the current model ID of `pipe` in `doc`.

    Args:
        doc: The Doc.
        pipe: The pipe that processed `doc`.
    """
    doc.user_data[pipe.factory] = {"key": pipe.key, "model": pipe.model_id}
    if pipe.key not in _get_pipes(doc.vocab, pipe.factory):
        _EXTERNAL_PIPES.setdefault(doc, {})[pipe.key] = pipe


def has_same_model(doc: Doc, pipe: RegisteredPipe) -> bool:
    """Return whether the predictions stored in `doc` came from the current weights of `pipe`.

    Args:
        doc: The Doc.
        pipe: The pipe to compare with.
    """
    return doc.user_data.get(pipe.factory, {}).get("model") == pipe.model_id


@overload
def find_pipe(doc: Doc, factory: Literal["stance_detector"]) -> StanceDetector: ...
@overload
def find_pipe(doc: Doc, factory: Literal["humor_rater"]) -> BaseRater[Any]: ...
def find_pipe(doc: Doc, factory: str) -> RegisteredPipe:
    """Return the pipe bound to `doc`, or else the only `factory` pipe on `doc.vocab`.

    Args:
        doc: The Doc.
        factory: The pipe's factory name.

    Raises:
        ModelError: No pipe is bound to `doc`, and `doc.vocab` has zero or multiple `factory` pipes.
    """
    key = doc.user_data.get(factory, {}).get("key")
    pipes = _get_pipes(doc.vocab, factory)
    candidates = _EXTERNAL_PIPES.get(doc, {}) | pipes
    if key in candidates:
        return candidates[key]
    if key in _PIPES_BY_KEY and not _is_removed(_PIPES_BY_KEY[key]):
        return _PIPES_BY_KEY[key]
    if len(pipes) == 1:
        return next(iter(pipes.values()))
    raise ModelError(
        f"No {factory} has processed this Doc, and its pipeline has {len(pipes)} of them. "
        f'Call `nlp.add_pipe("{factory}")` if necessary, then `doc = nlp(doc)`.'
    )


def has_pipe(doc: Doc, factory: str) -> bool:
    """Return whether a `factory` pipe is in the pipeline of `doc`, or has processed `doc`.

    Args:
        doc: The Doc.
        factory: The pipe's factory name.
    """
    return factory in doc.user_data or bool(_get_pipes(doc.vocab, factory))


def _is_removed(pipe: RegisteredPipe) -> bool:
    # The vocab of an unpickled pipe lists no pipeline, although the pipe was not removed.
    has_pipelines = bool(_get_pipelines(pipe.vocab))
    return has_pipelines and pipe.key not in _get_pipes(pipe.vocab, pipe.factory)


def _get_pipes(vocab: Vocab, factory: str) -> dict[str, RegisteredPipe]:
    pipes: list[Any] = [pipe for nlp in _get_pipelines(vocab) for _, pipe in nlp.components]
    return {pipe.key: pipe for pipe in pipes if getattr(pipe, "factory", None) == factory}


def _get_pipelines(vocab: Vocab) -> list[Language]:
    return vocab.cfg.setdefault(_PIPELINES_KEY, [])
