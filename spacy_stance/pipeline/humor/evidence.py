"""Extract a text's most offensive sentence."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isnan

from spacy.tokens import Span

from spacy_stance.pipeline.sentences import Sentence
from spacy_stance.records import Evidence, Humor


def add_offense_evidence[S: (Span, Sentence)](
    ratings: Sequence[Humor],
    sentences_by_text: Sequence[Sequence[S]],
    rate_sentences: Callable[[list[S]], list[Humor]],
) -> list[Humor]:
    """Return copies of `ratings`, each with the sentence that is most offensive when rated alone.

    Args:
        ratings: The rating of each whole text.
        sentences_by_text: Each text's sentences. A single-sentence text reuses its rating.
        rate_sentences: Returns the rating of each sentence in a list.
    """
    inputs = [s for sentences in sentences_by_text if len(sentences) > 1 for s in sentences]
    sentence_ratings = iter(rate_sentences(inputs))
    results = []
    for humor, sentences in zip(ratings, sentences_by_text, strict=True):
        candidates = []
        for sentence in sentences:
            offense = next(sentence_ratings).offense if len(sentences) > 1 else humor.offense
            if not isnan(offense):  # NaN for a sentence in an unsupported language
                start, end = sentence.start_char, sentence.end_char
                candidates.append(Evidence(sentence.text, start, end, offense))
        candidates.sort(key=lambda evidence: -evidence.score)
        results.append(replace(humor, evidence=tuple(candidates[:1])))
    return results
