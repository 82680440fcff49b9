"""Mines additional targets for each text, which the teacher labels for distillation."""

import re
from collections.abc import Iterator, Mapping, Sequence
from random import Random

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

from spacy_stance.datasets.posts import Post, extract_stems, list_polar_targets

_NEIGHBOR_COUNT = 8
_MAX_PHRASE_LENGTH = 39


def mine_targets(
    counts: Mapping[str, int], labelled_posts: Sequence[Post], random: Random
) -> dict[str, list[str]]:
    """Return targets for each text, sampled from its phrases and its nearest neighbors' targets.

    The phrases are examples of mentions without a stance. The neighbors' targets are hard
    negatives, on which a model is most likely to predict a false stance.

    Args:
        counts: For each text, the maximum number of phrases, and also of neighbors' targets.
        labelled_posts: The posts among which neighbors are searched.
        random: The random number generator.
    """
    polar_targets = {target.casefold() for target in list_polar_targets(labelled_posts)}
    labelled_targets = {
        post[0].text: {row.target.casefold() for row in post} for post in labelled_posts
    }
    mined = {}
    for text, neighbors in zip(counts, _find_neighbors(list(counts), labelled_posts), strict=True):
        phrases = [phrase for phrase in extract_phrases(text) if len(phrase) <= _MAX_PHRASE_LENGTH]
        random.shuffle(phrases)
        # Prefer the phrases that are targets in the labelled data.
        phrases.sort(key=lambda phrase: phrase.casefold() not in polar_targets)
        neighbor_targets = list_polar_targets(post for post in neighbors if post[0].text != text)
        random.shuffle(neighbor_targets)
        excluded = labelled_targets.get(text, set())
        mined[text] = [
            target
            for candidates in (phrases, neighbor_targets)
            for target in _filter_new_targets(candidates, excluded)[: counts[text]]
        ]
    return mined


def extract_phrases(text: str) -> list[str]:
    """Return the distinct phrases in `text` that have at most three words.

    A phrase is a maximal sequence of consecutive content words.
    """
    masked = re.sub(
        r"[@#]?\w[\w'’-]*", lambda word: word[0] if _is_content_word(word[0]) else ".", text
    )
    runs = (run.split() for run in re.split(r"[^\w '’-]+", masked))
    return list(dict.fromkeys(" ".join(run) for run in runs if 1 <= len(run) <= 3))


def _is_content_word(word: str) -> bool:
    is_excluded = re.search(r"^@|^http|['’](t|m|re|ve|ll|d)$", word.lower())
    return bool(extract_stems(word)) and not is_excluded


def _find_neighbors(texts: Sequence[str], posts: Sequence[Post]) -> Iterator[list[Post]]:
    vectorizer = TfidfVectorizer(stop_words="english", sublinear_tf=True)
    search_index = NearestNeighbors(n_neighbors=min(_NEIGHBOR_COUNT, len(posts)), metric="cosine")
    search_index.fit(vectorizer.fit_transform(post[0].text for post in posts))
    for indices in search_index.kneighbors(vectorizer.transform(texts), return_distance=False):
        yield [posts[index] for index in indices]


def _filter_new_targets(targets: Sequence[str], excluded: set[str]) -> list[str]:
    return [target for target in dict.fromkeys(targets) if target.casefold() not in excluded]
