"""Detect place names that a corpus uses as locations, and not as stance targets."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from spacy_stance.discovery.keyphrases import Lemmas
from spacy_stance.discovery.tokenization import Token

MIN_LOCATIVE_FRACTION = 0.2
"""The minimum fraction of a name's mentions that follow a locative preposition."""
MIN_LOCATIVE_COUNT = 3
MIN_TEXT_FRACTION = 0.02
"""The minimum fraction of the texts that mention a location."""
_LOCATIVE_PREPOSITIONS = {"in", "throughout", "across", "around"}
_NON_LOCATIVE_HEADS = {"believe", "believes", "belief", "faith", "trust", "confidence", "invest"}
"""Words after which "in" is not locative, as in "believe in God"."""


def find_locations(texts: Sequence[Sequence[Token]]) -> set[Lemmas]:
    """Return the lemmas of each frequent English place name.

    Args:
        texts: The tokens of each text in the corpus.
    """
    mention_counts: Counter[Lemmas] = Counter()
    locative_counts: Counter[Lemmas] = Counter()
    for tokens in texts:
        names = list(_iter_proper_names(tokens))
        mention_counts.update({name for _, name in names})
        locative_counts.update({name for start, name in names if _is_locative(tokens, start)})
    return {
        name
        for name, count in locative_counts.items()
        if count >= max(MIN_LOCATIVE_COUNT, MIN_LOCATIVE_FRACTION * mention_counts[name])
        and mention_counts[name] >= MIN_TEXT_FRACTION * len(texts)
    }


def remove_locations(tokens: Sequence[Token], locations: Collection[Lemmas]) -> list[Token]:
    """Return `tokens` without the spans whose lemmas are in `locations`."""
    lemmas = tuple(token.lemma for token in tokens)
    excluded_indices = {
        start + offset
        for location in locations
        for start in range(len(lemmas))
        if lemmas[start : start + len(location)] == location
        for offset in range(len(location))
    }
    return [token for index, token in enumerate(tokens) if index not in excluded_indices]


def _iter_proper_names(tokens: Sequence[Token]) -> Iterator[tuple[int, Lemmas]]:
    """Yield the start index and the lemmas of each run of capitalized tokens."""
    start = 0
    for is_capitalized, run in groupby(tokens, key=lambda token: token.text[:1].isupper()):
        lemmas = tuple(token.lemma for token in run)
        if is_capitalized:
            yield start, lemmas
        start += len(lemmas)


def _is_locative(tokens: Sequence[Token], start: int) -> bool:
    context = ["", "", *(token.lemma for token in tokens[max(0, start - 2) : start])]
    return context[-1] in _LOCATIVE_PREPOSITIONS and context[-2] not in _NON_LOCATIVE_HEADS
