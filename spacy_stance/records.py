"""Public result types, and the constants and setting types that all layers share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from math import nan
from typing import TYPE_CHECKING, Literal

from spacy_stance.errors import InputError

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span

FAVOR, AGAINST, NEUTRAL = "favor", "against", "neutral"
UNKNOWN = "unknown"
"""The label of a text that the model skipped."""

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
Device = Literal["auto", "cpu", "cuda", "mps"]
GraphBackend = Literal["auto", "dgl", "dense"]
GraphType = Literal["paper", "dot", "cosine"]
Preprocessing = Literal[0, 1]
"""The version of the rules in `text/preprocessing.py`, or 0 for none."""
TuningMode = Literal["adapter", "all", "none"]

StanceModel = Literal["auto", "base", "fast", "large", "multilingual"]
HumorModel = Literal["auto", "base", "fast", "multilingual"]
DEFAULT_RATER: HumorModel = "auto"

MAX_RATING = 5
"""The maximum of the humor and offense rating scales, which start at 0."""
OFFENSE_THRESHOLD = 1.0
"""The default minimum rating of an offensive text."""
HUMOR_THRESHOLD = 0.5
"""The probability above which a text is classified as humorous."""
CATEGORIES = ("hate", "threat", "insult", "profanity")
"""The abuse categories, in the order of a network's outputs and of a result file's columns."""
CATEGORY_THRESHOLD = 0.5
"""The probability above which a text is counted in an abuse category."""

MAX_TEXT_CHARS = 1_000_000
"""The maximum length of a pipe's input text. It equals spaCy's default `nlp.max_length`."""

NO_MATHJAX_ATTRIBUTE = 'class="tex2jax_ignore mathjax_ignore"'
"""The HTML attribute that stops MathJax from typesetting a user's text in a notebook."""


def with_subject(text: str, about: str | None) -> str:
    """Return `text` prefixed with the context `about`, in a stance model's input format.

    Args:
        text: The reply.
        about: The context that `text` replies to. With None, `text` is returned unchanged.
    """
    return f"About {' '.join(about.split())}: {text}" if about else text


@dataclass(frozen=True)
class Evidence:
    """A sentence that supports a predicted stance or offense rating.

    Attributes:
        text: The sentence.
        start_char: The sentence's start offset in the Doc's text.
        end_char: The sentence's end offset, exclusive.
        score: The prediction for the sentence alone: the probability of the stance's label, or
            the offense rating.
    """

    text: str
    start_char: int
    end_char: int
    score: float

    def to_span(self, doc: Doc, label: str = "") -> Span:
        """Return the sentence as a spaCy Span.

        Args:
            doc: The Doc that the evidence was extracted from.
            label: The Span's label.

        Raises:
            InputError: `doc` has a different text from `start_char` to `end_char`.
        """
        span = doc.char_span(self.start_char, self.end_char, label, alignment_mode="expand")
        if span is None or self.text not in span.text:
            raise InputError(
                f"`doc` does not have {self.text!r:.40} at characters {self.start_char} to "
                f"{self.end_char}. Pass the Doc that the evidence was extracted from."
            )
        return span


@dataclass(frozen=True)
class Stance:
    """The predicted stance of one text on one target.

    Attributes:
        target: The target string, exactly as the caller passed it.
        label: The most probable label: "favor", "against" or "neutral" for a pretrained model.
        score: The probability of `label`.
        scores: The probability of each label.
        evidence: The sentences that support the stance, or None if they were not requested.
        relevance: The probability that the text is about the target, with or without a stance.
            It is None for a model that has no relevance head.
        skip_reason: Why the model skipped the text, or None if it did not. If it is set, `label`
            is "unknown" and all `scores` are equal.
    """

    target: str
    label: str
    score: float
    scores: dict[str, float]
    evidence: tuple[Evidence, ...] | None = None
    text: str | None = field(default=None, repr=False, compare=False)
    """The text that contains `evidence`. It starts at character `offset` of its Doc."""
    offset: int = field(default=0, repr=False, compare=False)
    relevance: float | None = None
    skip_reason: str | None = None

    @classmethod
    def from_skip_reason(cls, target: str, labels: Sequence[str], reason: str) -> Stance:
        """Return the result for a skipped text.

        Args:
            target: The target.
            labels: The model's labels, which get equal probabilities.
            reason: Why the text was skipped.
        """
        score = 1 / len(labels)
        return cls(target, UNKNOWN, score, dict.fromkeys(labels, score), skip_reason=reason)

    @classmethod
    def from_scores(
        cls, target: str, scores: dict[str, float], relevance: float | None = None
    ) -> Stance:
        """Return the stance whose label is the most probable in `scores`.

        Args:
            target: The target.
            scores: The probability of each label.
            relevance: The probability that the text is about the target.
        """
        label = max(scores, key=scores.__getitem__)
        return cls(target, label, scores[label], scores, relevance=relevance)

    def to_spans(self, doc: Doc) -> list[Span]:
        """Return the evidence as spaCy Spans, each with the stance as its label.

        Args:
            doc: The Doc that the stance was predicted for.

        Raises:
            InputError: The stance was predicted without `evidence=True`, or for another text.
        """
        if self.evidence is None:
            raise InputError(
                f"The stance on {self.target!r} has no evidence. Predict it with `evidence=True`."
            )
        return [sentence.to_span(doc, self.label) for sentence in self.evidence]

    def _repr_html_(self) -> str:
        """Return notebook HTML: the prediction, and the text with its evidence highlighted."""
        heading = f"<b>{escape(self.target)}</b>: {escape(self.label)}"
        heading += f". {escape(self.skip_reason)}" if self.skip_reason else f" ({self.score:.0%})"
        text = f'<p dir="auto" style="white-space: pre-wrap">{self.marked_text()}</p>'
        return f"<div {NO_MATHJAX_ATTRIBUTE}><p>{heading}</p>{text}</div>"

    def marked_text(self) -> str:
        """Return the text as escaped HTML, with each sentence of evidence in a `<mark>`."""
        text = self.text or ""
        parts = []
        position = 0
        for sentence in sorted(self.evidence or (), key=lambda sentence: sentence.start_char):
            parts.append(escape(text[position : sentence.start_char - self.offset]))
            parts.append(f'<mark title="{sentence.score:.2f}">{escape(sentence.text)}</mark>')
            position = sentence.end_char - self.offset
        return "".join(parts) + escape(text[position:])


class StanceList(list[Stance]):
    """A list of stances that a notebook displays as a table."""

    def _repr_html_(self) -> str:
        rows = []
        for stance in self:
            row = {"target": stance.target, "stance": stance.label}
            if stance.skip_reason:
                row["skip reason"] = stance.skip_reason
            else:
                row["score"] = f"{stance.score:.0%}"
            if stance.relevance is not None:
                row["relevance"] = f"{stance.relevance:.0%}"
            if stance.evidence is not None:
                row["evidence"] = " ".join(sentence.text for sentence in stance.evidence[:1])
            rows.append(row)
        return _format_html_table(rows)


@dataclass(frozen=True)
class StanceRow:
    """A labelled pair of a text and a target. `tags` lists the row's subsets."""

    text: str
    target: str
    label: str
    tags: frozenset[str] = frozenset()
    relevance: float | None = None
    """The gold relevance: 1 if `text` is about `target`, 0 if not, or None if unlabelled."""


@dataclass(frozen=True)
class Humor:
    """The predicted humor and offense ratings of one text."""

    is_humor: bool
    probability: float
    """The probability that the text is intended to be humorous."""
    rating: float
    """The humor rating, conditional on the text being humorous, from 0 to 5."""
    controversy: float
    """The probability that annotators disagree about the humor rating."""
    offense: float
    """The offense rating, whether or not the text is humorous, from 0 to 5."""
    evidence: tuple[Evidence, ...] | None = None
    """The most offensive sentence, or None if it was not requested. Empty for a blank text."""
    skip_reason: str | None = None
    """The reason for skipping the text, or None. If it is set, every score is NaN."""
    categories: dict[str, float] | None = field(default=None, hash=False)
    """The probability of each of `CATEGORIES`, which are not mutually exclusive.

    It is None for a skipped text, and for a model that has no abuse branch.
    """

    @classmethod
    def from_scores(cls, scores: Sequence[float]) -> Humor:
        """Return the result for one row of a network's scores.

        Args:
            scores: `probability`, `rating`, `controversy` and `offense`, followed by the
                probability of each of `CATEGORIES` if the model has an abuse branch.
        """
        probability, rating, controversy, offense, *probabilities = scores
        categories = dict(zip(CATEGORIES, probabilities, strict=True)) if probabilities else None
        is_humor = probability > HUMOR_THRESHOLD
        return cls(is_humor, probability, rating, controversy, offense, categories=categories)

    @classmethod
    def from_skip_reason(cls, reason: str) -> Humor:
        """Return the result for a skipped text.

        Args:
            reason: Why the text was skipped.
        """
        return cls(False, nan, nan, nan, nan, skip_reason=reason)

    def _repr_html_(self) -> str:
        if self.skip_reason:
            return _format_html_table([{"not rated": self.skip_reason}])
        row = {
            "humorous": f"{'yes' if self.is_humor else 'no'} ({self.probability:.0%})",
            "rating": f"{self.rating:.1f} of {MAX_RATING}",
            "controversy": f"{self.controversy:.0%}",
            "offense": f"{self.offense:.1f} of {MAX_RATING}",
        }
        row |= {name: f"{value:.0%}" for name, value in (self.categories or {}).items()}
        if self.evidence:
            row["most offensive sentence"] = self.evidence[0].text
        return _format_html_table([row])


def _format_html_table(rows: Sequence[Mapping[str, str]]) -> str:
    """Return plain-text `rows` as an HTML table, with the row keys as the header."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = ["".join(f"<th>{column}</th>" for column in columns)]
    for row in rows:
        cells = (escape(row.get(column, "")) for column in columns)
        lines.append("".join(f'<td dir="auto">{cell}</td>' for cell in cells))
    return f"<table {NO_MATHJAX_ATTRIBUTE}>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
