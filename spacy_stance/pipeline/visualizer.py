"""Render stance and offense evidence as HTML, with displaCy's span renderer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

from spacy.displacy.render import SpanRenderer
from spacy.tokens import Doc, Span
from spacy.util import is_in_jupyter

from spacy_stance.errors import InputError
from spacy_stance.pipeline.humor.evidence import add_offense_evidence
from spacy_stance.pipeline.registry import has_pipe
from spacy_stance.pipeline.sentences import split_span
from spacy_stance.pipeline.stance.extensions import Target, get_target_texts, predict_targets
from spacy_stance.pipeline.validation import check_context
from spacy_stance.records import (
    AGAINST,
    CATEGORY_THRESHOLD,
    FAVOR,
    MAX_RATING,
    NEUTRAL,
    NO_MATHJAX_ATTRIBUTE,
    OFFENSE_THRESHOLD,
    Evidence,
    Stance,
)

# Blue and orange stay distinct under color blindness. Each color also has a symbol and a label.
_FAVOR_STYLE = ("▲", "#8ecdf2")
_AGAINST_STYLE = ("▼", "#f5b971")
_NEUTRAL_STYLE = ("○", "#dddddd")
_OTHER_STYLE = ("◆", "#a8ddc3")
_OFFENSE_STYLE = ("■", "#e6b3d4")
_LABEL_STYLES = {
    FAVOR: _FAVOR_STYLE,
    "support": _FAVOR_STYLE,
    AGAINST: _AGAINST_STYLE,
    "refute": _AGAINST_STYLE,
    NEUTRAL: _NEUTRAL_STYLE,
    "unrelated": _NEUTRAL_STYLE,
}

_BADGE = (
    '<span dir="ltr" style="display: inline-block; margin: 0.15em 0.25em; padding: 0.1em 0.5em; '
    "border-radius: 0.35em; background: {bg}; color: #000; font-size: 0.8em; font-weight: 600; "
    'line-height: 1.5">{label}</span>'
)
# displaCy's own templates position each token absolutely, so long labels collide and overflow
# a narrow page. These templates keep the text inline, with one underline for each span.
_RENDERER_OPTIONS = {
    "template": {
        "span": (
            '<mark style="color: inherit; padding-bottom: min({total_height}px, 12px); '
            'background: {span_slices}transparent">{text}</mark>{span_starts}'
        ),
        "slice": (
            "linear-gradient({bg}, {bg}) 0 calc(1.2em + {top_offset}px) / 100% 3px no-repeat, "
        ),
        "start": _BADGE,
    },
    "top_offset": 0,
    "top_offset_step": 4,
    "span_label_offset": 5,
}
_FIGURE = (
    f'<figure {NO_MATHJAX_ATTRIBUTE} style="margin: 0 0 1.5em; '
    'overflow-wrap: anywhere"><figcaption>{caption}</figcaption>'
    '<div dir="auto" style="white-space: pre-line">{text}</div></figure>'
)
_PAGE = (
    '<!DOCTYPE html><html><head><meta charset="utf-8"><title>spacy-stance</title>'
    '<meta name="viewport" content="width=device-width, initial-scale=1"></head>'
    '<body style="font: 16px system-ui, sans-serif; margin: 1rem">{figures}</body></html>'
)


class _Annotation(NamedTuple):
    """The display attributes of a prediction. `caption` and `label` are escaped HTML."""

    caption: str
    label: str
    color: str
    evidence: Sequence[Evidence]


def render(
    docs: Doc | Span | Iterable[Doc | Span],
    targets: Target | Iterable[Target] | None = None,
    *,
    about: str | None = None,
    page: bool = False,
    jupyter: bool | None = None,
) -> str | None:
    """Render texts with each target's stance and evidence, like `displacy.render`.

    If the pipeline has a `humor_rater`, the offense score and the probable abuse categories are
    shown too, and the most offensive sentence of an offensive text is marked.

    Args:
        docs: A Doc or Span, or an iterable of them.
        targets: A target or an iterable of targets. The default is the targets in `doc._.stances`.
        about: The context that the texts reply to, as for `doc._.stance`.
        page: Whether to render a whole HTML page instead of a fragment.
        jupyter: Whether to display the result in a notebook. None auto-detects a notebook.

    Returns:
        The HTML, or None if it was displayed in a notebook.

    Raises:
        InputError: `docs` has an item that is not a Doc or Span, or a target is invalid.
    """
    if isinstance(docs, Doc | Span | str) or not isinstance(docs, Iterable):
        docs = [docs]
    target_texts = None if targets is None else get_target_texts(targets)
    context = check_context(about)
    html = "".join(_render_figure(doc, target_texts, context) for doc in docs)
    if page:
        html = _PAGE.format(figures=html)
    if jupyter or (jupyter is None and is_in_jupyter()):
        from IPython.display import HTML, display

        display(HTML(html))
        return None
    return html


def _render_figure(text: object, targets: Sequence[str] | None, context: str | None) -> str:
    if not isinstance(text, Doc | Span):
        raise InputError(
            f"`docs` must be a Doc, a Span or a list of them, got {type(text).__name__}: "
            f"{text!r:.40}. Call `nlp(text)` first."
        )
    span = text[:]
    annotations = list(map(_annotate_stance, _predict_stances(text, targets, context)))
    if has_pipe(span.doc, "humor_rater"):
        annotations.append(_annotate_offense(text))
    caption = "".join(
        _BADGE.format(bg=annotation.color, label=annotation.caption) for annotation in annotations
    )
    return _FIGURE.format(caption=caption, text=_render_spans(span, annotations))


def _predict_stances(
    text: Doc | Span, targets: Sequence[str] | None, context: str | None
) -> list[Stance]:
    if targets is None:
        doc = text[:].doc
        targets = list(doc._.stances) if Doc.has_extension("stances") else []
    distinct_targets = list(dict.fromkeys(targets))
    return predict_targets(text, distinct_targets, context, evidence=True) if targets else []


def _annotate_stance(prediction: Stance) -> _Annotation:
    symbol, color = _LABEL_STYLES.get(prediction.label.lower(), _OTHER_STYLE)
    label = f"{symbol} <bdi>{escape(prediction.target)}</bdi>: {escape(prediction.label)}"
    if prediction.skip_reason:
        return _Annotation(f"{label}. {escape(prediction.skip_reason)}", label, color, ())
    return _Annotation(f"{label} {prediction.score:.0%}", label, color, prediction.evidence or ())


def _annotate_offense(text: Doc | Span) -> _Annotation:
    humor = text._.humor
    if humor.skip_reason:
        symbol, color = _OTHER_STYLE
        return _Annotation(f"{symbol} not rated. {escape(humor.skip_reason)}", "", color, ())
    caption = f"offense {humor.offense:.1f} of {MAX_RATING}"
    for name, probability in (humor.categories or {}).items():
        if probability > CATEGORY_THRESHOLD:
            caption += f", {escape(name)} {probability:.0%}"
    if humor.offense < OFFENSE_THRESHOLD:
        symbol, color = _NEUTRAL_STYLE
        return _Annotation(f"{symbol} {caption}", "", color, ())
    if humor.evidence is None:
        [humor] = add_offense_evidence(
            [humor], [split_span(text[:])], lambda spans: [span._.humor for span in spans]
        )
    symbol, color = _OFFENSE_STYLE
    return _Annotation(f"{symbol} {caption}", f"{symbol} offensive", color, humor.evidence or ())


def _render_spans(span: Span, annotations: Sequence[_Annotation]) -> str:
    """Render `span`, with each evidence sentence as a single displaCy token.

    displaCy puts a space after each token, so the Doc's own tokens would alter the text.
    """
    labels: dict[tuple[int, int], list[str]] = defaultdict(list)
    for annotation in annotations:
        for sentence in annotation.evidence:
            labels[sentence.start_char, sentence.end_char].append(annotation.label)
    text = span.doc.text
    bounds = {span.start_char, span.end_char} if len(span) else set()
    segments = list(pairwise(sorted(bounds.union(*labels))))
    spans = [
        {"start_token": index, "end_token": index + 1, "label": label}
        for index, segment in enumerate(segments)
        for label in labels.get(segment, ())
    ]
    colors = {annotation.label: annotation.color for annotation in annotations}
    displacy_input = {
        "tokens": [text[start:end] for start, end in segments],
        "spans": spans,
        "settings": {"direction": "inherit"},
    }
    return SpanRenderer(_RENDERER_OPTIONS | {"colors": colors}).render([displacy_input]).strip()
