"""The extensions `doc._.stance`, `span._.stance` and `doc._.stances`."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TypeGuard

from spacy.tokens import Doc, Span, Token

from spacy_stance.errors import emit_warnings
from spacy_stance.pipeline.extensions import Extension, add_extensions
from spacy_stance.pipeline.registry import RegisteredPipe, bind_doc, find_pipe, has_same_model
from spacy_stance.pipeline.stance.evidence import add_stance_evidence
from spacy_stance.pipeline.validation import check_context, check_targets
from spacy_stance.records import Stance, StanceList
from spacy_stance.text.language import resolve_language

type Target = str | Span | Token

_SELF_TARGET_WARNING = (
    "This Span is its own target, and a Span is encoded without the text around it. For the Doc's "
    "stance on an entity, write `doc._.stance(ent)`; for its sentence's, `ent.sent._.stance(ent)`."
)


def register_stance_extensions() -> None:
    """Register the stance extensions, unless they are already registered."""
    add_extensions(
        Extension(Doc, "stances", default={}),
        Extension(Doc, "stance", method=stance),
        Extension(Span, "stance", method=stance),
    )


def stance(
    text: Doc | Span,
    target: Target | Iterable[Target],
    *,
    about: str | None = None,
    evidence: bool = False,
) -> Stance | list[Stance]:
    """Return the `Stance` of `text` on `target`, or a list of stances if `target` is a list.

    Args:
        text: The Doc or Span on which the extension is called.
        target: A topic, a name, a claim or a yes-or-no question, or a list of them. A Span, such
            as an entity, is converted to its text, so repeated mentions get the same prediction.
        about: The context that the text replies to, for a text whose subject is implicit.
        evidence: Whether to extract the sentences that support each stance.
    """
    stances = predict_targets(text, get_target_texts(target), check_context(about), evidence)
    return StanceList(stances) if _is_target_list(target) else stances[0]


def get_target_texts(targets: object) -> list[str]:
    """Return the validated text of each target.

    Args:
        targets: A string, a Span or a Token, or an iterable of them.
    """
    items = targets if _is_target_list(targets) else [targets]
    return check_targets(item.text if isinstance(item, Span | Token) else item for item in items)


def predict_targets(
    text: Doc | Span, targets: Sequence[str], context: str | None, evidence: bool
) -> list[Stance]:
    """Return the stance on each target, reusing and updating a Doc's stored predictions.

    Args:
        text: The Doc or Span.
        targets: The validated targets.
        context: The validated context that the text replies to.
        evidence: Whether to extract the sentences that support each stance.
    """
    if context is None and _is_span_its_own_target(text, targets):
        emit_warnings([_SELF_TARGET_WARNING])
    doc = text if isinstance(text, Doc) else text.doc
    stances_by_target = _get_stored_stances(doc, targets, context) if text is doc else {}
    if missing_targets := [target for target in targets if target not in stances_by_target]:
        detector = find_pipe(doc, "stance_detector")
        string = text.text  # spaCy rebuilds `text.text` on each access
        pairs = [(string, target) for target in missing_targets]
        predictions = detector.predict_pairs(pairs, about=context)
        stances_by_target |= {prediction.target: prediction for prediction in predictions}
        # Predictions are never mixed with gold labels, or with another model's predictions.
        if text is doc and (not doc._.stances or has_same_model(doc, detector)):
            store_stances(doc, predictions, detector, context)
    stances = [stances_by_target[target] for target in targets]
    if not evidence:
        return stances
    detector = find_pipe(doc, "stance_detector")
    language = detector.language or resolve_language(text.text, context)
    predict_pairs = partial(detector.predict_pairs, about=context, language=language)
    return add_stance_evidence(text[:], stances, predict_pairs, detector.no_stance_label)


def store_stances(
    doc: Doc, stances: Sequence[Stance], detector: RegisteredPipe, context: str | None = None
) -> None:
    """Bind `doc` to `detector`, and add `stances` to `doc._.stances` as dicts.

    Args:
        doc: The Doc. Stored predictions that came from other weights are discarded.
        stances: The predictions.
        detector: The pipe that predicted `stances`.
        context: The context of the predictions. If set, no stored prediction is overwritten.
    """
    if not has_same_model(doc, detector):
        doc._.stances = {}
    bind_doc(doc, detector)
    entries = doc._.stances
    for prediction in stances:
        entry = {
            "label": prediction.label,
            "score": prediction.score,
            "scores": dict(prediction.scores),
        }
        if prediction.relevance is not None:
            entry["relevance"] = prediction.relevance
        if prediction.skip_reason:
            entry["skip_reason"] = prediction.skip_reason
        if context is None:
            entries[prediction.target] = entry
        else:
            entries.setdefault(prediction.target, entry | {"about": context})


def _is_target_list(targets: object) -> TypeGuard[Iterable[object]]:
    return isinstance(targets, Iterable) and not isinstance(targets, str | bytes | Doc | Span)


def _is_span_its_own_target(text: Doc | Span, targets: Sequence[str]) -> bool:
    """Return whether `text` is a Span that is its own target, as in `ent._.stance(ent.text)`.

    The model's input then excludes the sentence that contains the entity.
    """
    return isinstance(text, Span) and len(text) < len(text.doc) and text.text in targets


def _get_stored_stances(doc: Doc, targets: Sequence[str], context: str | None) -> dict[str, Stance]:
    stances = {}
    for target in targets:
        entry = doc._.stances.get(target, {})
        if "scores" in entry and entry.get("about") == context:
            scores = dict(entry["scores"])
            if reason := entry.get("skip_reason"):
                stances[target] = Stance.from_skip_reason(target, list(scores), reason)
            else:
                stances[target] = Stance.from_scores(target, scores, entry.get("relevance"))
    return stances
