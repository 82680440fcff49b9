"""TF-IDF retrieval, which limits the (text, target) pairs that the stance model predicts."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from spacy_stance.discovery.lexicon import (
    CONNECTOR,
    OTHER,
    WORD_CACHE_SIZE,
    get_stemmer,
    get_stop_words,
    is_generic,
)
from spacy_stance.discovery.locations import find_locations, remove_locations
from spacy_stance.discovery.tokenization import Token, tokenize_text
from spacy_stance.text.language import ENGLISH

NEIGHBORS_PER_MENTION = 2
"""The number of additional texts retrieved for a topic, per text that mentions the topic.

The model gives a rare variant, such as "dear feminists", the same predictions as the frequent
topic. Retrieving a fixed number of topics per text would rank such variants highest.
"""
MIN_CENTROID_SIMILARITY = 0.02
MIN_CLAIM_SIMILARITY = 0.15
MIN_CLAIM_COVERAGE = 0.3
"""The minimum fraction of a claim's squared TF-IDF weight whose terms a text must contain."""
_BLOCK_SIZE = 1000
_PROPOSAL_WORDS = """
    abandon abolish add adopt allow ban bring continue create enact encourage enforce ensure
    establish expand fix get give implement improve increase keep let like make need offer pass
    promote provide put reduce require stop support want
"""
_PROPOSAL_STEMS = frozenset(map(get_stemmer(ENGLISH), _PROPOSAL_WORDS.split()))
"""The stems of English verbs that occur in proposals regardless of topic."""

Mentions = Sequence[Collection[int]]
"""For each topic, the indices of the texts that mention the topic."""


class TermOverlap(NamedTuple):
    """The lexical overlap of a claim and a passage.

    Attributes:
        similarity: The cosine similarity of their TF-IDF vectors.
        coverage: The fraction of the claim's squared TF-IDF weight whose terms occur in the
            passage.
    """

    similarity: float
    coverage: float


class TopicIndex:
    """Represents a topic by the centroid of the TF-IDF vectors of the texts that mention the topic.

    Args:
        texts: The tokens of each text in the corpus.
    """

    def __init__(self, texts: Sequence[Sequence[Token]]) -> None:
        vectorizer = TfidfVectorizer(analyzer=_get_content_lemmas, sublinear_tf=True)
        self._vectors = vectorizer.fit_transform(texts)

    def compute_similarities(self, mentions: Mentions) -> NDArray[np.float64]:
        """Return the (topics, topics) cosine similarities of the centroids of `mentions`."""
        centroids = self._compute_centroids(mentions)
        return (centroids @ centroids.T).toarray()

    def retrieve_texts(self, mentions: Mentions) -> list[list[int]]:
        """Return the indices of the texts retrieved for each topic.

        The topic's `mentions` come first, followed by the texts most similar to its centroid.
        """
        centroids = self._compute_centroids(mentions)
        retrieved = []
        for topic_index, text_indices in enumerate(map(sorted, mentions)):
            similarities = self._vectors @ centroids[[topic_index]].toarray().ravel()
            similarities[text_indices] = 0
            neighbor_count = NEIGHBORS_PER_MENTION * len(text_indices)
            neighbors = np.argsort(-similarities, kind="stable")[:neighbor_count]
            neighbors = neighbors[similarities[neighbors] >= MIN_CENTROID_SIMILARITY]
            retrieved.append(text_indices + neighbors.tolist())
        return retrieved

    def _compute_centroids(self, mentions: Mentions) -> sparse.csr_array:
        indicators = sparse.lil_array((len(mentions), self._vectors.shape[0]))
        for topic_index, text_indices in enumerate(mentions):
            indicators[topic_index, sorted(text_indices)] = 1
        return normalize(indicators.tocsr() @ self._vectors)


class ClaimIndex:
    """Compares claims with texts by the stems of their content words, except frequent locations.

    Args:
        texts: The texts of the corpus.
        languages: The language code of each text.
    """

    def __init__(self, texts: Sequence[str], languages: Sequence[str]) -> None:
        tokens = list(map(tokenize_text, texts, languages, strict=True))
        self._locations = find_locations(tokens)
        terms = list(map(self._extract_terms, tokens, languages, strict=True))
        self._vectorizer = TfidfVectorizer(analyzer=list, binary=True, dtype=np.float32)
        # The placeholder document keeps the vocabulary from being empty.
        self._vectors = self._vectorizer.fit_transform([*terms, [""]])[:-1]

    def vectorize(self, claims: Sequence[str], languages: Sequence[str]) -> sparse.csr_array:
        """Return the (claims, terms) unit TF-IDF vectors of `claims`, which are in `languages`."""
        tokens = map(tokenize_text, claims, languages, strict=True)
        terms = map(self._extract_terms, tokens, languages, strict=True)
        return sparse.csr_array(self._vectorizer.transform(terms))

    def iter_similarities(
        self, claim_vectors: sparse.csr_array, max_texts: int | None = None
    ) -> Iterator[NDArray[np.float32]]:
        """Yield (texts, claims) cosine similarities, for consecutive blocks of texts.

        A similarity is 0 if it is below `MIN_CLAIM_SIMILARITY`, or if the text's term coverage of
        the claim is below `MIN_CLAIM_COVERAGE`.

        Args:
            claim_vectors: The result of `vectorize`.
            max_texts: If given, only the first `max_texts` texts are compared.
        """
        vectors = self._vectors[:max_texts]
        for start in range(0, vectors.shape[0], _BLOCK_SIZE):
            block = vectors[start : start + _BLOCK_SIZE]
            similarities = (block @ claim_vectors.T).toarray()
            coverages = (block.sign() @ claim_vectors.power(2).T).toarray()
            is_match = (similarities >= MIN_CLAIM_SIMILARITY) & (coverages >= MIN_CLAIM_COVERAGE)
            yield similarities * is_match

    def rank_texts(self, claim: str, language: str, text_indices: Collection[int]) -> list[int]:
        """Return `text_indices` in descending order of similarity to `claim`."""
        indices = np.array(sorted(text_indices), dtype=int)
        similarities = self._vectors[indices] @ self.vectorize([claim], [language]).toarray()[0]
        return indices[np.argsort(-similarities, kind="stable")].tolist()

    def compute_overlap(self, claim: str, passage: str, language: str) -> TermOverlap:
        """Return the overlap of the terms of `claim` and `passage`, which are in `language`."""
        vectors = self.vectorize([claim, passage], [language] * 2)
        claim_vector, passage_vector = vectors.toarray()
        return TermOverlap(
            similarity=float(claim_vector @ passage_vector),
            coverage=float(claim_vector**2 @ np.sign(passage_vector)),
        )

    def _extract_terms(self, tokens: Sequence[Token], language: str) -> list[str]:
        lemmas = _get_content_lemmas(remove_locations(tokens, self._locations))
        return [term for lemma in lemmas if (term := _get_term(lemma, language))]


@lru_cache(maxsize=WORD_CACHE_SIZE)
def _get_term(lemma: str, language: str) -> str | None:
    """Return the index term of `lemma`, or None if `lemma` is not topic-specific."""
    if language != ENGLISH:
        return lemma
    stem = get_stemmer(language)(lemma)
    is_stop_word = lemma in get_stop_words(language) or stem in _PROPOSAL_STEMS
    return None if is_stop_word or is_generic(lemma, language) else stem


def _get_content_lemmas(tokens: Sequence[Token]) -> list[str]:
    return [token.lemma for token in tokens if token.pos not in (OTHER, CONNECTOR)]
