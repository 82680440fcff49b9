"""TF-IDF retrieval."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from spacy_stance.discovery.retrieval import ClaimIndex, TopicIndex
from spacy_stance.discovery.tokenization import tokenize_text


def test_topic_index_retrieves_mentions_and_twice_as_many_neighbors():
    texts = ["coal smoke soot", "smoke", "tea milk", "soot smoke", "soot tea milk sugar", "rain"]
    vectors = TfidfVectorizer().fit_transform(texts).toarray()
    nearest = np.argsort(-vectors @ vectors[0])[:3].tolist()
    index = TopicIndex([tokenize_text(text, "en") for text in texts])
    assert index.retrieve_texts([{0}, {5}]) == [nearest, [5]]
    assert sorted(nearest) == [0, 1, 3]


def test_compute_overlap_matches_naive_cosine_and_coverage():
    texts = ["coal smoke", "smoke soot tea", "smoke"]
    vectorizer = TfidfVectorizer().fit([*texts, ""])  # `ClaimIndex` adds a placeholder document.
    weights = dict(zip(vectorizer.get_feature_names_out(), vectorizer.idf_**2, strict=True))
    claim_weight, passage_weight = (sum(map(weights.get, text.split())) for text in texts[:2])
    similarity = weights["smoke"] / (claim_weight * passage_weight) ** 0.5
    overlap = ClaimIndex(texts, ["en"] * 3).compute_overlap(texts[0], texts[1], "en")
    assert overlap == pytest.approx((similarity, weights["smoke"] / claim_weight), rel=1e-5)
