"""Language support of a rater: skipped texts, and the rating of mixed-language texts."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from spacy_stance.records import CATEGORIES, OFFENSE_THRESHOLD, Humor
from spacy_stance.text.language import describe_unsupported_language, detect_language
from spacy_stance.text.obfuscated_language import LanguageSegment, split_text_by_language

PREFERRED_LANGUAGES_SETTING = "preferred_languages"
"""The key in the multilingual model's `spec.settings` that lists the languages in which it is more
accurate than "base"."""
_SAMPLE_SIZE = 2000
_MIN_TRAINING_FRACTION = 0.05


class RaterInput(NamedTuple):
    """A text or a segment to rate, and the supported languages in it, which select the model."""

    text: str
    languages: frozenset[str] = frozenset()


class RatingPlan(NamedTuple):
    """The model inputs that are needed to rate one text."""

    inputs: list[RaterInput]
    """The whole text, followed by each supported segment if the text is mixed-language.

    The list is empty if the text's language is unsupported.
    """
    skip_reason: str | None = None
    """The reason for skipping the text if a segment is in an unsupported language, or None."""

    def combine_ratings(self, ratings: Mapping[RaterInput, Humor]) -> Humor:
        """Return the whole text's rating, with the maximum offense and categories of any input.

        If a segment is unsupported, that maximum is only a lower bound. The text is then skipped,
        unless the bound reaches `OFFENSE_THRESHOLD`.

        Args:
            ratings: Maps each of `inputs` to its rating.
        """
        parts = [ratings[rater_input] for rater_input in self.inputs]
        offense = max((part.offense for part in parts), default=0.0)
        if self.skip_reason and offense < OFFENSE_THRESHOLD:
            return Humor.from_skip_reason(self.skip_reason)
        categories = parts[0].categories and {
            name: max(part.categories[name] for part in parts if part.categories)
            for name in CATEGORIES
        }
        return replace(parts[0], offense=offense, categories=categories)


def plan_rating(
    text: str,
    supported: Collection[str] | None,
    language: str | None,
    default_language: str,
    preprocess: Callable[[str], str] = str,
) -> RatingPlan:
    """Select the segments of `text` to rate.

    Args:
        text: The user's text.
        supported: The codes of the pipe's languages, or None for all languages.
        language: The text's language, or None to detect it for each sentence.
        default_language: The language of a text that is too short for detection.
        preprocess: The model's preprocessing, which is applied before segmentation.
    """
    if supported is None:
        return RatingPlan([RaterInput(text)])
    if language:
        segments = [LanguageSegment(text, language)]
    else:
        segments = split_text_by_language(preprocess(text))
    # A segment too short for detection may be English abuse in any file, so it is always rated.
    readable = [
        RaterInput(segment, frozenset([code or default_language]).intersection(supported))
        for segment, code in segments
        if code is None or code in supported
    ]
    codes = (code or default_language for _, code in segments)
    unsupported = next((code for code in codes if code not in supported), None)
    reason = unsupported and describe_unsupported_language(unsupported, supported)
    if not readable:
        return RatingPlan([], reason)
    whole = RaterInput(text, frozenset(code for part in readable for code in part.languages))
    return RatingPlan([whole, *readable] if len(segments) > 1 else [whole], reason)


def find_training_languages(texts: Sequence[str]) -> set[str]:
    """Return each language that makes up at least 5% of a systematic sample of `texts`.

    Args:
        texts: The training texts.
    """
    sample = texts[:: 1 + len(texts) // _SAMPLE_SIZE]
    counts = Counter(filter(None, map(detect_language, sample)))
    return {code for code, count in counts.items() if count >= _MIN_TRAINING_FRACTION * len(sample)}
