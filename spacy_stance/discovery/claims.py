"""Claim discovery, or key point analysis (Bar-Haim et al. 2020), without labels.

TF-IDF selects a bounded number of sentences that cover the corpus. The stance model then merges
equivalent sentences, and predicts each text's stance on at most `MAX_CLAIMS_PER_TEXT` claims.
"""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from spacy_stance.discovery.corpus import Corpus
from spacy_stance.discovery.counting import (
    MAX_EXAMPLE_CHARS,
    Pair,
    StanceGroups,
    group_by_stance,
    predict_stances,
    sum_columns_by_stance,
)
from spacy_stance.discovery.lexicon import has_word_list
from spacy_stance.discovery.results import Claim, Discovery
from spacy_stance.discovery.retrieval import ClaimIndex
from spacy_stance.discovery.sentences import extract_claims, split_sentences
from spacy_stance.errors import InputError
from spacy_stance.jobs.progress import ProgressCallback
from spacy_stance.records import AGAINST, FAVOR
from spacy_stance.tables.cells import make_name_key, to_printable
from spacy_stance.text.masking import mask_text

if TYPE_CHECKING:
    from spacy_stance.pipeline.stance.detector import StanceDetector

MAX_CANDIDATES = 2000
MAX_SELECTION_TEXTS = 10_000
"""The maximum number of texts used to select claims. The corpus order is random."""
MIN_SELECTED = 100
SELECTED_PER_ROW = 2
MERGE_NEIGHBOR_COUNT = 4
MIN_MERGE_SIMILARITY = 0.25
MIN_MERGE_SCORE = 0.75
"""The minimum `FAVOR` probability, in both directions, for two claims to be merged."""
MAX_CLAIMS_PER_TEXT = 3
MIN_SCORE = 0.85
"""The minimum label probability for a (text, claim) pair, and for the reversed pair."""
MIN_VERIFIED_COVERAGE = 0.75
"""The minimum `TermOverlap.coverage` of a paraphrase or a contradiction."""
MIN_VERIFIED_SIMILARITY = {FAVOR: 0.4, AGAINST: 0.0}
"""The minimum `TermOverlap.similarity` by label.

The minimum for `AGAINST` is lower, since a counterargument has terms that the claim lacks.
"""
MAX_QUOTE_CANDIDATES = 5
"""The number of texts most similar to a claim that are tested as paraphrases of the claim."""
MAX_PASSAGE_BYTES = 250


@dataclass
class Candidate:
    """A sentence that can represent a cluster of equivalent claims.

    Attributes:
        text: The sentence.
        language: The language code of `text`.
        source_indices: The indices of the texts that contain `text`.
        merged: The claims that were merged into this candidate.
        groups: The texts whose predicted stance on `text` is `FAVOR` or `AGAINST`.
    """

    text: str
    language: str
    source_indices: set[int] = field(default_factory=set)
    merged: list[str] = field(default_factory=list)
    groups: StanceGroups = field(default_factory=StanceGroups)


def discover_claims(
    corpus: Corpus, detector: StanceDetector, top: int, progress: ProgressCallback | None
) -> Discovery:
    """Return the `top` claims by number of `FAVOR` and `AGAINST` predictions.

    Args:
        corpus: The texts.
        detector: The stance model.
        top: The maximum number of claims.
        progress: A callback that receives the completed and total pair counts.
    """
    index = ClaimIndex(corpus.texts, corpus.languages)
    claims = rank_claims(corpus, index, detector, top, progress)
    warnings = [] if claims else ["No short sentence in these texts makes a proposal."]
    return Discovery(
        targets=[_create_row(claim, corpus, index, detector) for claim in claims],
        texts=len(corpus.texts),
        notes=corpus.warnings + warnings,
        sums=sum_columns_by_stance([claim.groups for claim in claims], corpus),
    )


def rank_claims(
    corpus: Corpus,
    index: ClaimIndex,
    detector: StanceDetector,
    top: int,
    progress: ProgressCallback | None = None,
) -> list[Candidate]:
    """Return the `top` distinct claims with the most non-neutral texts, and their text indices.

    Args:
        corpus: The texts.
        index: The index of `corpus`.
        detector: The stance model.
        top: The maximum number of claims.
        progress: A callback that receives the completed and total pair counts.
    """
    selected = _select_candidates(
        corpus, index, detector, max(MIN_SELECTED, SELECTED_PER_ROW * top)
    )
    return (
        _merge_and_rank_claims(selected, corpus, index, detector, progress)[:top]
        if selected
        else []
    )


def select_exemplars(similarities: NDArray[np.float32], max_count: int) -> list[int]:
    """Return the indices of the rows that best cover the columns, in order of selection.

    This is the lazy greedy algorithm for facility location: it maximizes the sum over the columns
    of their highest similarity to a selected row. A row with zero marginal gain is not selected.

    Args:
        similarities: The (candidates, texts) non-negative similarities.
        max_count: The maximum number of rows to select.
    """
    coverage = np.zeros(similarities.shape[1], dtype=similarities.dtype)
    heap = [(-np.inf, index) for index in range(len(similarities))]
    selected: list[int] = []
    while heap and len(selected) < max_count:
        _, index = heapq.heappop(heap)
        gain = float(np.maximum(similarities[index] - coverage, 0).sum())
        if not gain:
            continue
        if heap and (-gain, index) > heap[0]:
            heapq.heappush(heap, (-gain, index))
        else:
            selected.append(index)
            coverage = np.maximum(coverage, similarities[index])
    return selected


def _select_candidates(
    corpus: Corpus, index: ClaimIndex, detector: StanceDetector, max_count: int
) -> list[Candidate]:
    """Return the sentences that best cover the corpus, in order of selection."""
    candidates = [c for c in _extract_candidates(corpus) if _is_valid_target(c.text, detector)]
    if not candidates:
        return []
    blocks = index.iter_similarities(_vectorize_candidates(candidates, index), MAX_SELECTION_TEXTS)
    similarities = np.hstack([block.T for block in blocks])
    return [candidates[i] for i in select_exemplars(similarities, max_count)]


def _merge_and_rank_claims(
    candidates: Sequence[Candidate],
    corpus: Corpus,
    index: ClaimIndex,
    detector: StanceDetector,
    progress: ProgressCallback | None,
) -> list[Candidate]:
    """Return the distinct claims that have at least one `FAVOR` prediction, in rank order."""
    vectors = _vectorize_candidates(candidates, index)
    similarities = (vectors @ vectors.T).toarray()
    clusters = _cluster_candidates(candidates, similarities, detector)
    claims = {}
    for leader, *members in clusters:
        claims[leader] = candidates[leader]
        claims[leader].merged = [candidates[i].text for i in members]
    targets = [claim.text for claim in claims.values()]
    retrieved = dict(zip(targets, _retrieve_texts(index, vectors, clusters), strict=True))
    groups = group_by_stance(retrieved, corpus, detector, progress, MIN_SCORE)
    for claim in claims.values():
        claim.groups = groups[claim.text]
        claim.groups.scores[AGAINST] = _verify_stances(
            claim, AGAINST, claim.groups.scores[AGAINST], corpus, index, detector
        )

    distinct: dict[int, Candidate] = {}
    for i, claim in sorted(claims.items(), key=lambda item: -item[1].groups.total):
        if not claim.groups.scores[FAVOR]:
            continue
        similar = (c for j, c in distinct.items() if similarities[i, j] >= MIN_MERGE_SIMILARITY)
        if original := next((c for c in similar if claim.groups.is_duplicate_of(c.groups)), None):
            original.merged += [claim.text, *claim.merged]
        else:
            distinct[i] = claim
    return list(distinct.values())


def _extract_candidates(corpus: Corpus) -> list[Candidate]:
    """Return the first `MAX_CANDIDATES` distinct claims, shortest first to break ties."""
    candidates: dict[str, Candidate] = {}
    for index, (text, language) in enumerate(zip(corpus.texts, corpus.languages, strict=True)):
        if len(candidates) >= MAX_CANDIDATES:
            break
        for claim in extract_claims(text, language) if has_word_list(language) else ():
            candidate = candidates.setdefault(make_name_key(claim), Candidate(claim, language))
            candidate.source_indices.add(index)
    return sorted(candidates.values(), key=lambda candidate: (len(candidate.text), candidate.text))


def _cluster_candidates(
    candidates: Sequence[Candidate], similarities: NDArray[np.float32], detector: StanceDetector
) -> list[list[int]]:
    """Return clusters of indices into `candidates`.

    A candidate joins a cluster if it and the cluster's first member are each predicted as `FAVOR`
    on the other. Comparing only with the first member prevents transitive merges of opposing
    claims.
    """
    clusters: dict[int, list[int]] = {}
    for index, candidate in enumerate(candidates):
        leaders = [i for i in clusters if similarities[index, i] >= MIN_MERGE_SIMILARITY]
        leaders = heapq.nlargest(MERGE_NEIGHBOR_COUNT, leaders, key=similarities[index].item)
        matches = (i for i in leaders if _is_mutually_supported(candidate, candidates[i], detector))
        clusters.setdefault(next(matches, index), []).append(index)
    return list(clusters.values())


def _is_mutually_supported(first: Candidate, second: Candidate, detector: StanceDetector) -> bool:
    pairs = [Pair(a.text, b.text, a.language) for a, b in ((first, second), (second, first))]
    predictions = predict_stances(pairs, detector).values()
    return all(stance.scores[FAVOR] >= MIN_MERGE_SCORE for stance in predictions)


def _retrieve_texts(
    index: ClaimIndex, vectors: sparse.csr_array, clusters: Sequence[list[int]]
) -> list[list[int]]:
    """Return the indices of the texts retrieved for each of `clusters`.

    Each text is retrieved for its `MAX_CLAIMS_PER_TEXT` most similar clusters.
    """
    retrieved: list[list[int]] = [[] for _ in clusters]
    start = 0
    for block in index.iter_similarities(vectors):
        similarities = np.column_stack([block[:, members].max(axis=1) for members in clusters])
        nearest = np.argsort(-similarities, axis=1, kind="stable")[:, :MAX_CLAIMS_PER_TEXT]
        for offset, rank in np.argwhere(np.take_along_axis(similarities, nearest, axis=1)).tolist():
            retrieved[nearest[offset, rank]].append(start + offset)
        start += len(block)
    return retrieved


def _verify_stances(
    claim: Candidate,
    label: str,
    text_indices: Iterable[int],
    corpus: Corpus,
    index: ClaimIndex,
    detector: StanceDetector,
) -> dict[int, float]:
    """Return the `label` probability of each of `text_indices` that passes verification.

    The model also predicts a stance for texts about a related but different proposal. A text passes
    if it contains most of the terms of `claim`, and if the reversed pair (`claim` as the text, and
    the text as the target) is also predicted as `label`.
    """
    pairs = {}
    for text_index in text_indices:
        passage = _select_passage(claim, corpus.texts[text_index], index)
        overlap = index.compute_overlap(claim.text, passage, claim.language)
        if (
            overlap.similarity >= MIN_VERIFIED_SIMILARITY[label]
            and overlap.coverage >= MIN_VERIFIED_COVERAGE
            and _is_valid_target(passage, detector)
        ):
            pairs[text_index] = Pair(claim.text, passage, claim.language)
    predictions = predict_stances(pairs.values(), detector)
    return {
        text_index: claim.groups.scores[label][text_index]
        for text_index, pair in pairs.items()
        if predictions[pair].scores[label] >= MIN_SCORE
    }


def _select_passage(claim: Candidate, text: str, index: ClaimIndex) -> str:
    """Return a passage of `text` of at most `MAX_PASSAGE_BYTES`.

    If `text` exceeds the limit, the passage is its sentence most similar to `claim`.
    """
    if len(text.encode()) > MAX_PASSAGE_BYTES and (sentences := split_sentences(text)):
        vectors = index.vectorize([claim.text, *sentences], [claim.language] * (len(sentences) + 1))
        text = sentences[(vectors[1:] @ vectors[[0]].T).toarray().argmax()]
    return text.encode()[:MAX_PASSAGE_BYTES].decode(errors="ignore")


def _is_valid_target(text: str, detector: StanceDetector) -> bool:
    """Return whether `text` is within the model's token limit, which emoji can exceed."""
    try:
        detector.check_target(text)
    except InputError:
        return False
    return True


def _vectorize_candidates(candidates: Sequence[Candidate], index: ClaimIndex) -> sparse.csr_array:
    return index.vectorize([c.text for c in candidates], [c.language for c in candidates])


def _select_favor_quote(
    claim: Candidate, corpus: Corpus, index: ClaimIndex, detector: StanceDetector
) -> str:
    """Return the most similar paraphrase of `claim`, or else the shortest source text."""
    other_indices = claim.groups.scores[FAVOR].keys() - claim.source_indices
    nearest = index.rank_texts(claim.text, claim.language, other_indices)[:MAX_QUOTE_CANDIDATES]
    if paraphrases := _verify_stances(claim, FAVOR, nearest, corpus, index, detector):
        return _format_quote(claim, corpus.texts[next(iter(paraphrases))], index)
    source = min((corpus.texts[i] for i in sorted(claim.source_indices)), key=len)
    return _format_quote(claim, source, index)


def _select_against_quote(claim: Candidate, corpus: Corpus, index: ClaimIndex) -> str:
    """Return the most similar text whose predicted stance on `claim` is `AGAINST`, or ""."""
    nearest = index.rank_texts(claim.text, claim.language, claim.groups.scores[AGAINST])
    return _format_quote(claim, corpus.texts[nearest[0]], index) if nearest else ""


def _format_quote(claim: Candidate, text: str, index: ClaimIndex) -> str:
    """Return `text` as one line, with its personal data masked.

    If `text` exceeds `MAX_EXAMPLE_CHARS`, only its passage most similar to `claim` is returned.
    """
    text = mask_text(text)
    if len(text) > MAX_EXAMPLE_CHARS:
        text = _select_passage(claim, text, index)
    return to_printable(text, MAX_EXAMPLE_CHARS)


def _create_row(
    claim: Candidate, corpus: Corpus, index: ClaimIndex, detector: StanceDetector
) -> Claim:
    return Claim(
        target=claim.text,
        favor=len(claim.groups.scores[FAVOR]),
        against=len(claim.groups.scores[AGAINST]),
        example_favor=_select_favor_quote(claim, corpus, index, detector),
        example_against=_select_against_quote(claim, corpus, index),
        merged_claims="|".join(claim.merged),
    )
