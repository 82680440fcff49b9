"""Mask the personal data in a stance that a report quotes."""

from dataclasses import replace

from spacy_stance.records import Stance
from spacy_stance.text.masking import mask_text


def mask_stance(stance: Stance) -> Stance:
    """Return `stance` with its text and evidence sentences masked."""
    text = mask_text(stance.text or "")
    evidence = stance.evidence and tuple(
        replace(sentence, text=text[sentence.start_char : sentence.end_char])
        for sentence in stance.evidence
    )
    return replace(stance, text=text, evidence=evidence)
