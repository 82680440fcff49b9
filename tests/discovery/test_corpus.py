"""Sampling and language detection."""

from spacy_stance.discovery.corpus import detect_languages


def test_detect_languages_assigns_majority_language_to_short_text():
    spanish = "No me fío de estas vacunas, y no pienso cambiar de opinión."
    english = "I do not trust these vaccines, and I will not change my mind."
    assert detect_languages([spanish, spanish, "Vacunas", spanish, english]) == [*["es"] * 4, "en"]
