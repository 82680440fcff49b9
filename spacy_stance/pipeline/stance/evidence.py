"""Extract the sentences that support a predicted stance."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from spacy.tokens import Span

from spacy_stance.pipeline.sentences import split_span
from spacy_stance.records import UNKNOWN, Evidence, Stance

type PairPredictor = Callable[[Sequence[tuple[str, str]]], list[Stance]]


def add_stance_evidence(
    span: Span, stances: Sequence[Stance], predict_pairs: PairPredictor, no_stance_label: str
) -> list[Stance]:
    """Return copies of `stances` with their evidence, in descending order of confidence.

    The evidence is each sentence that gets the same label when it is predicted alone. If no
    sentence does, the evidence is the sentence with the highest probability of that label.

    Args:
        span: The text.
        stances: The predictions for the whole text.
        predict_pairs: Returns the stance of each (text, target) pair.
        no_stance_label: The label that gets no evidence. A skipped text also gets none.
    """
    sentences = split_span(span)
    text = span.text
    offset = span.start_char if len(span) else 0
    labels = {s.target: s.label for s in stances if s.label not in (no_stance_label, UNKNOWN)}
    pairs = [(sentence.text, target) for sentence in sentences for target in labels]
    predictions = dict(zip(pairs, predict_pairs(pairs), strict=True))
    evidence = {
        target: _select_evidence(
            [(sentence, predictions[sentence.text, target]) for sentence in sentences], label
        )
        for target, label in labels.items()
    }
    return [
        replace(stance, evidence=evidence.get(stance.target, ()), text=text, offset=offset)
        for stance in stances
    ]


def _select_evidence(candidates: list[tuple[Span, Stance]], label: str) -> tuple[Evidence, ...]:
    ranked = sorted(candidates, key=lambda candidate: -candidate[1].scores[label])
    matches = [(sentence, stance) for sentence, stance in ranked if stance.label == label]
    return tuple(
        Evidence(sentence.text, sentence.start_char, sentence.end_char, stance.scores[label])
        for sentence, stance in matches or ranked[:1]
    )
