"""The extensions `doc._.humor`, `span._.humor` and `doc._.humor_scores`.

`humor_scores` stores `doc._.humor` as a serializable dict. On a reference Doc it holds the gold
labels: any of `is_humor`, `rating`, `controversy` and `offense`. A binary offense label is
expressed as a bound, `offense_at_least` or `offense_at_most`. `categories` maps any of
`CATEGORIES` to a probability.
"""

import math
from collections.abc import Iterable
from dataclasses import asdict
from numbers import Real
from typing import Any

from spacy.tokens import Doc, Span

from spacy_stance.errors import InputError
from spacy_stance.pipeline.extensions import Extension, add_extensions
from spacy_stance.pipeline.registry import RegisteredPipe, bind_doc, find_pipe
from spacy_stance.records import CATEGORIES, MAX_RATING, Evidence, Humor

LABEL_MAXIMA = {"is_humor": 1, "rating": MAX_RATING, "controversy": 1, "offense": MAX_RATING}
"""The maximum of each label. The minimum is 0."""
_BOUND_MAXIMA = {"offense_at_least": MAX_RATING, "offense_at_most": MAX_RATING}
_MAXIMA = LABEL_MAXIMA | _BOUND_MAXIMA | dict.fromkeys(CATEGORIES, 1)


def register_humor_extensions() -> None:
    """Register the humor extensions, unless they are already registered."""
    add_extensions(
        Extension(Doc, "humor_scores"),
        Extension(Doc, "humor", getter=doc_humor),
        Extension(Span, "humor", getter=span_humor),
    )


def doc_humor(doc: Doc) -> Humor:
    """Return the rating stored in `doc`, or predict a rating if none is stored.

    Args:
        doc: The Doc on which the extension is accessed.
    """
    scores = doc._.humor_scores
    if scores and scores.get("skip_reason"):
        return Humor.from_skip_reason(scores["skip_reason"])
    if not scores or "probability" not in scores:
        return span_humor(doc[:])
    if scores.get("evidence") is not None:
        scores = scores | {"evidence": tuple(Evidence(**entry) for entry in scores["evidence"])}
    return Humor(**scores)


def span_humor(span: Span) -> Humor:
    """Predict the rating of `span`, independently of the rest of its Doc.

    Args:
        span: The Span on which the extension is accessed.
    """
    return find_pipe(span.doc, "humor_rater").rate_span(span)


def store_humor(doc: Doc, humor: Humor, rater: RegisteredPipe) -> None:
    """Bind `doc` to `rater`, and store `humor` in `doc._.humor_scores` as a dict.

    Args:
        doc: The Doc.
        humor: The prediction.
        rater: The pipe that predicted `humor`.
    """
    bind_doc(doc, rater)
    scores = asdict(humor)
    evidence = scores.pop("evidence")
    if scores["categories"] is None:
        del scores["categories"]
    if reason := scores.pop("skip_reason"):
        scores = dict.fromkeys(scores) | {"skip_reason": reason}  # JSON has no NaN
    elif evidence is not None:
        scores["evidence"] = list(evidence)
    doc._.humor_scores = scores


def get_gold_labels(doc: Doc, names: Iterable[str] = LABEL_MAXIMA) -> list[float]:
    """Return gold labels, with NaN for missing ones.

    Args:
        doc: A reference Doc.
        names: The tasks and categories to return, in order.
    """
    gold = _validate_gold_labels(doc)
    return [gold.get(name, math.nan) for name in names]


def get_offense_bounds(doc: Doc) -> tuple[float, float]:
    """Return the lower and upper bounds of the gold offense, or two NaNs if it is unlabelled.

    Args:
        doc: A reference Doc.
    """
    gold = _validate_gold_labels(doc)
    if "offense" in gold or not gold.keys() & _BOUND_MAXIMA:
        offense = gold.get("offense", math.nan)
        return offense, offense
    return gold.get("offense_at_least", -math.inf), gold.get("offense_at_most", math.inf)


def has_gold_labels(doc: Doc) -> bool:
    """Return whether `doc` has any gold label.

    Args:
        doc: A reference Doc.
    """
    return bool(_validate_gold_labels(doc))


def _validate_gold_labels(doc: Doc) -> dict[str, float]:
    """Return the known gold labels by name, with the categories beside the tasks."""
    gold = doc._.humor_scores or {}
    values = _flatten_gold_labels(gold)
    if values is not None and all(isinstance(value, Real) for value in values.values()):
        labels = {name: float(value) for name, value in values.items() if not math.isnan(value)}
        is_ordered = labels.get("offense_at_least", 0) <= labels.get("offense_at_most", math.inf)
        if is_ordered and all(0 <= value <= _MAXIMA[name] for name, value in labels.items()):
            return labels
    raise InputError(
        f"The gold labels of '{doc.text[:30]}…' are {gold!r:.100}. Write them as `doc._."
        'humor_scores = {"is_humor": 1, "rating": 2.4, "controversy": 0, "offense": 0.3}`, with '
        f"ratings from 0 to {MAX_RATING}. Omit unknown labels. `offense` can be replaced by "
        "`offense_at_least`, a higher `offense_at_most`, or both. `categories` is a dict from any "
        f"of {', '.join(CATEGORIES)} to a probability."
    )


def _flatten_gold_labels(gold: object) -> dict[str, Any] | None:
    """Return the labels in `gold` that are not None, or None if `gold` has an unknown key."""
    allowed_keys = {"probability", "evidence", "skip_reason", "categories", *LABEL_MAXIMA}
    if not isinstance(gold, dict) or gold.keys() - allowed_keys - _BOUND_MAXIMA.keys():
        return None
    categories = gold.get("categories") or {}
    if not isinstance(categories, dict) or categories.keys() - CATEGORIES:
        return None
    values = gold | categories
    return {name: values[name] for name in _MAXIMA if values.get(name) is not None}
