"""A stance detector whose predictions follow from the words of a pair."""

import re

from spacy_stance.errors import InputError
from spacy_stance.records import Stance

SUBJECTS = {"sidewalks", "casinos", "traffic", "guns", "coal", "aceras"}
NEGATIONS = {"no", "not", "ban", "control", "hate"}


def split_words(text):
    return set(re.findall(r"\w+", text.lower()))


class StubDetector:
    """Predicts a stance if both have the same subject: against if exactly one has a negation.

    `overrides` maps a (text, target) pair to a label and its probability.
    """

    def __init__(self, overrides=()):
        self.overrides = dict(overrides)
        self.pairs = []

    def check_target(self, target):
        if "🚶" in target:
            raise InputError("The target is over the token limit.")

    def predict_pairs(self, pairs, *, about, language):
        self.pairs += pairs
        return [self.predict_stance(*pair) for pair in pairs]

    def predict_stance(self, text, target):
        self.check_target(target)
        text_words, target_words = split_words(text), split_words(target)
        label = "neutral"
        if text_words & target_words & SUBJECTS:
            agrees = bool(text_words & NEGATIONS) == bool(target_words & NEGATIONS)
            label = "favor" if agrees else "against"
        label, score = self.overrides.get((text, target), (label, 0.9))
        scores = dict.fromkeys(("favor", "against", "neutral"), (1 - score) / 2)
        return Stance.from_scores(target, scores | {label: score})
