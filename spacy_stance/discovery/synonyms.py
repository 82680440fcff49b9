"""Merges the keyphrases that have the same meaning.

The stance model tests each pair: it must predict "I support A" as in favor of B and "I am against
A" as against B, and likewise with A and B swapped. Antonyms fail this test even if they occur in
similar contexts.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import TYPE_CHECKING

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from spacy_stance.discovery.counting import Pair, predict_stances
from spacy_stance.discovery.keyphrases import Keyphrase
from spacy_stance.discovery.retrieval import TopicIndex
from spacy_stance.records import AGAINST, FAVOR
from spacy_stance.tables.cells import make_name_key
from spacy_stance.text.language import ENGLISH

if TYPE_CHECKING:
    from spacy_stance.pipeline.stance.detector import StanceDetector

TEMPLATES = {FAVOR: "I support {}.", AGAINST: "I am against {}."}
MAX_SHORT_FORM_DISTANCE = 0.03
MAX_PROPER_NAME_DISTANCE = 0.1
MAX_SYNONYM_DISTANCE = 0.02
MIN_FULL_FORM_FRACTION = 0.25
"""The minimum ratio of full-form to short-form mentions. Proper names are exempt."""
NEIGHBOR_COUNT = 5
_PREFIX_LENGTH = 5
_NEGATIONS = ("anti", "anti-", "non", "non-", "un", "in", "im", "il", "ir", "dis", "de", "a")


def merge_synonyms(
    phrases: Sequence[Keyphrase], index: TopicIndex, detector: StanceDetector
) -> list[Keyphrase]:
    """Return one keyphrase for each meaning, with the other names as its paraphrases.

    Args:
        phrases: The keyphrases, in descending order of weight.
        index: The index of the corpus that `phrases` were extracted from.
        detector: The stance model.
    """
    unspaced = [(p.language, "".join(p.lemmas).replace("-", "")) for p in phrases]
    merged = _merge_by_key(unspaced, phrases)  # "health care" and "healthcare"
    merged = _merge_abbreviations(merged)
    merged = _merge_short_forms(merged, detector)
    merged = _cluster_synonyms(merged, index, detector)
    return _merge_by_key(
        [make_name_key(p.name) for p in merged], merged
    )  # one name in two languages


def _merge_by_key(keys: Iterable[Hashable], phrases: Sequence[Keyphrase]) -> list[Keyphrase]:
    groups: dict[Hashable, list[Keyphrase]] = {}
    for key, phrase in zip(keys, phrases, strict=True):
        groups.setdefault(key, []).append(phrase)
    return [_merge_group(group) for group in groups.values()]


def _merge_abbreviations(phrases: Sequence[Keyphrase]) -> list[Keyphrase]:
    """Merge each abbreviation into its unique full form, such as "BG" into "Bowling Green".

    A full form is a proper name, or occurs in the same text as the abbreviation. As with any short
    form, the abbreviation does not become a paraphrase.
    """
    groups = {id(phrase): [phrase] for phrase in phrases}
    for short in phrases:
        full_forms = [
            full
            for full in phrases
            if short.name.isupper()
            and len(full.lemmas) > 1
            and short.name.casefold() in _get_initialisms(full)
            and (full.name.istitle() or short.text_indices & full.text_indices)
        ]
        if len(full_forms) == 1:
            [full] = full_forms
            del groups[id(short)]
            groups[id(full)].append(replace(short, name=full.name, paraphrases=[]))
    return [_merge_group(group) for group in groups.values()]


def _get_initialisms(phrase: Keyphrase) -> set[str]:
    """Return the initials of `phrase`, with and without "of"."""
    return {
        "".join(lemma[:1] for lemma in phrase.lemmas if lemma != excluded)
        for excluded in (None, "of")
    }


def _merge_short_forms(phrases: Sequence[Keyphrase], detector: StanceDetector) -> list[Keyphrase]:
    """Merge each short form into its full form.

    For example, "Hillary" is merged into "Hillary Clinton", and "uniforms" into "school uniforms".
    The short form does not become a paraphrase, since it is more ambiguous than the full form.
    """
    pairs = []
    for short in phrases:
        longer = [other for other in phrases if _is_subphrase(short, other)]
        full = max(longer, key=lambda phrase: len(phrase.text_indices), default=None)
        if full and _can_be_short_form(short, full):
            pairs.append((short, full))
    groups = {id(phrase): [phrase] for phrase in phrases}
    for (short, full), distance in zip(pairs, _compute_distances(pairs, detector), strict=True):
        max_distance = MAX_PROPER_NAME_DISTANCE if full.name.istitle() else MAX_SHORT_FORM_DISTANCE
        if distance <= max_distance:
            del groups[id(short)]
            groups[id(full)].append(replace(short, name=full.name, paraphrases=[]))
    return [_merge_group(group) for group in groups.values()]


def _cluster_synonyms(
    phrases: Sequence[Keyphrase], index: TopicIndex, detector: StanceDetector
) -> list[Keyphrase]:
    """Merge synonyms, such as "nuclear energy" and "nuclear power", by complete linkage."""
    if len(phrases) < 2:
        return list(phrases)
    phrases = sorted(phrases, key=_score_name, reverse=True)
    similarities = index.compute_similarities([phrase.text_indices for phrase in phrases])
    neighbors = np.argsort(-similarities, kind="stable")[:, : NEIGHBOR_COUNT + 1]
    index_pairs = [
        (i, j)
        for (i, first), (j, second) in combinations(enumerate(phrases), 2)
        if _can_be_synonyms(first, second)
        and (j in neighbors[i] or i in neighbors[j] or _get_prefixes(first) & _get_prefixes(second))
    ]
    distances = 1 - np.eye(len(phrases))
    pairs = [(phrases[i], phrases[j]) for i, j in index_pairs]
    for (i, j), distance in zip(index_pairs, _compute_distances(pairs, detector), strict=True):
        distances[i, j] = distances[j, i] = distance
    clustering = AgglomerativeClustering(
        n_clusters=None,
        metric="precomputed",
        linkage="complete",
        distance_threshold=MAX_SYNONYM_DISTANCE,
    )
    return _merge_by_key(clustering.fit_predict(distances), phrases)


def _compute_distances(
    pairs: Sequence[tuple[Keyphrase, Keyphrase]], detector: StanceDetector
) -> list[float]:
    """Return for each pair the maximum decrease in probability when the target is swapped.

    The distance is 1 if the predicted label changes, or if one phrase negates the other.
    """

    def create_probe(subject: Keyphrase, target: Keyphrase, label: str) -> Pair:
        return Pair(TEMPLATES[label].format(subject.name), target.name, subject.language)

    probes = (create_probe(*args) for pair in pairs for args in product(pair, pair, TEMPLATES))
    predictions = predict_stances(probes, detector)

    def compute_probability_decrease(subject: Keyphrase, target: Keyphrase, label: str) -> float:
        baseline = predictions[create_probe(subject, subject, label)].scores[label]
        stance = predictions[create_probe(subject, target, label)]
        return max(0.0, baseline - stance.scores[label]) if stance.label == label else 1.0

    return [
        1.0
        if _is_negation(a, b) or _is_negation(b, a)
        else max(
            compute_probability_decrease(*order, label)
            for order in ((a, b), (b, a))
            for label in TEMPLATES
        )
        for a, b in pairs
    ]


def _merge_group(group: Sequence[Keyphrase]) -> Keyphrase:
    """Return the first keyphrase of `group`, with the combined names, mentions and weights."""
    first = group[0]
    names = {make_name_key(name): name for p in group for name in (p.name, *p.paraphrases)}
    del names[make_name_key(first.name)]
    return replace(
        first,
        text_indices=set().union(*(phrase.text_indices for phrase in group)),
        weight=sum(phrase.weight for phrase in group),
        paraphrases=list(names.values()),
    )


def _can_be_short_form(short: Keyphrase, full: Keyphrase) -> bool:
    is_frequent = len(full.text_indices) >= MIN_FULL_FORM_FRACTION * len(short.text_indices)
    is_possessor = f"{short.name}'s" in full.name
    return len(short.lemmas) == 1 and not is_possessor and (full.name.istitle() or is_frequent)


def _can_be_synonyms(first: Keyphrase, second: Keyphrase) -> bool:
    """Return False if `first` and `second` differ only in a modifier, which the model ignores."""
    head = -1 if first.language == ENGLISH else 0
    differ_in_modifier = first.lemmas[head] == second.lemmas[head] and first.lemmas != second.lemmas
    is_narrower = _is_subphrase(first, second) or _is_subphrase(second, first)
    return first.language == second.language and not (differ_in_modifier or is_narrower)


def _score_name(phrase: Keyphrase) -> float:
    """Return the weight of `phrase`, tripled for an abstract noun such as "feminism"."""
    return phrase.weight * (3 if phrase.name.endswith(("ism", "ity", "tion")) else 1)


def _is_subphrase(short: Keyphrase, long: Keyphrase) -> bool:
    is_shorter = len(short.lemmas) < len(long.lemmas)
    return short.language == long.language and is_shorter and set(short.lemmas) <= set(long.lemmas)


def _get_prefixes(phrase: Keyphrase) -> set[str]:
    return {lemma[:_PREFIX_LENGTH] for lemma in phrase.lemmas if len(lemma) >= _PREFIX_LENGTH}


def _is_negation(first: Keyphrase, second: Keyphrase) -> bool:
    """Return whether `first` has a word of `second` plus a negative prefix, as in "illegal"."""
    return any(prefix + lemma in first.lemmas for lemma in second.lemmas for prefix in _NEGATIONS)
