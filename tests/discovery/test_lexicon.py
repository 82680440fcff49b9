"""Lexicon lookups."""

from spacy_stance.discovery.lexicon import get_lemma, segment_words


def test_get_lemma_returns_english_singulars():
    plurals = ["taxes", "babies", "women", "rates", "businesses", "news"]
    singulars = ["tax", "baby", "woman", "rate", "business", "news"]
    assert [get_lemma(word, "en") for word in plurals] == singulars


def test_segment_words_splits_hashtag():
    assert segment_words("guncontrolnow", "en") == ("gun", "control", "now")
