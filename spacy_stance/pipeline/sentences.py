"""Sentence segmentation, for evidence and claim discovery."""

import re
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import spacy
from spacy.language import Language
from spacy.pipeline import Sentencizer
from spacy.tokens import Span

from spacy_stance.unicode_forms import replace_lone_surrogates

_LONG_WORD = re.compile(r"(?<!\S)(\S{5})(\S{90,})(\S{5})")


class Sentence(NamedTuple):
    """A sentence and its character offsets, in a text that has no Doc."""

    text: str
    start_char: int
    end_char: int


def split_span(span: Span) -> list[Span]:
    """Split `span` into sentences that neither start nor end with whitespace.

    Args:
        span: The Span. If its Doc has no sentence boundaries, it is split at punctuation and line
            breaks. The Doc is not modified.
    """
    doc = span.doc
    if doc.has_annotation("SENT_START"):
        starts = [token.i for token in span if token.is_sent_start]
    else:
        [is_start] = Sentencizer().predict([doc])
        starts = [
            token.i
            for token in span
            if is_start[token.i] or (token.i and "\n" in doc[token.i - 1].text)
        ]
    sentences = []
    for start, end in pairwise(sorted({span.start, *starts, span.end})):
        if indices := [token.i for token in doc[start:end] if not token.is_space]:
            sentences.append(doc[indices[0] : indices[-1] + 1])
    return sentences


def split_text(text: str, language: str) -> list[Sentence]:
    """Split `text` into sentences, as `split_span` splits its Doc in a blank pipeline.

    Args:
        text: The text.
        language: The code of the spaCy language whose tokenizer is used.
    """
    doc = _load_blank_pipeline(language).tokenizer(_sanitize_text(text))
    offsets = [(span.start_char, span.end_char) for span in split_span(doc[:])]
    return [Sentence(text[start:end], start, end) for start, end in offsets]


def _sanitize_text(text: str) -> str:
    """Mask lone surrogates and the middle of long words, preserving character offsets.

    spaCy's tokenizer fails on a lone surrogate, and takes quadratic time on a run of symbols.
    """
    return _LONG_WORD.sub(
        lambda match: match[1] + "x" * len(match[2]) + match[3], replace_lone_surrogates(text)
    )


@cache
def _load_blank_pipeline(language: str) -> Language:
    return spacy.blank(language)
