"""Keyphrase extraction: noun phrases that are overrepresented relative to a reference corpus."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from spacy_stance.discovery.lexicon import ADJECTIVE, NOUN, OTHER, get_frequency, is_generic
from spacy_stance.discovery.tokenization import BOUNDARY, UNSPACED_SCRIPT, Token
from spacy_stance.text.language import ENGLISH

MAX_PHRASE_LENGTH = 3
MIN_KEYNESS = 5.0
"""The minimum ratio of a phrase's frequency in the corpus to its reference frequency."""
MIN_COHESION = 0.05
"""The minimum ratio of a phrase's document frequency to that of its rarest word."""
MIN_STANDALONE_FRACTION = 0.3
"""The minimum fraction of a phrase's texts in which it is not nested in a longer phrase."""
MIN_MODIFIER_FRACTION = 0.75
"""A modifier is added to a phrase if it precedes at least this fraction of the occurrences."""
MIN_MODIFIER_COUNT = 3
_NEXT_WORD_PROBABILITY = 0.02
"""The factor applied to the reference frequency per additional word. wordfreq has only unigrams."""
_NOUN_PHRASE = re.compile("[ANG]*N|NLN")

Lemmas = tuple[str, ...]
Spelling = tuple[str, ...]
Span = tuple[int, int]
TokenizedTexts = Mapping[int, Sequence[Token]]
"""The tokens of each text, by its index in the corpus."""


@dataclass
class Keyphrase:
    """A candidate topic.

    Attributes:
        name: The phrase's most frequent spelling.
        lemmas: The lemmas of the phrase's words.
        language: The language of the texts that the phrase was extracted from.
        text_indices: The indices of the texts that mention the phrase.
        weight: The number of texts with a standalone mention, times the log of its keyness.
        paraphrases: Other names with the same meaning.
    """

    name: str
    lemmas: Lemmas
    language: str
    text_indices: set[int]
    weight: float
    paraphrases: list[str] = field(default_factory=list)


@dataclass
class _Occurrences:
    """The indices of the texts that contain a phrase, and its spellings.

    Attributes:
        mentioned: The texts that contain the phrase in any form.
        standalone: The subset of `mentioned` in which the phrase is not nested in a longer phrase.
        spelled_out: The subset of `standalone` in which the phrase is outside a hashtag.
        spellings: The count of each surface form in `spelled_out`.
        head_spellings: The count of each surface form that does not modify a following noun.
        modifiers: The count of each adjective or noun that precedes the phrase in `spelled_out`.
    """

    mentioned: set[int] = field(default_factory=set)
    standalone: set[int] = field(default_factory=set)
    spelled_out: set[int] = field(default_factory=set)
    spellings: Counter[Spelling] = field(default_factory=Counter)
    head_spellings: Counter[Spelling] = field(default_factory=Counter)
    modifiers: Counter[Token] = field(default_factory=Counter)

    def add_spelling(self, tokens: Sequence[Token], span: Span, language: str) -> None:
        """Count the surface form of `span` in `tokens`, and its modifier."""
        start, end = span
        spelling = tuple(token.text for token in tokens[start:end])
        self.spellings[spelling] += 1
        if language != ENGLISH:
            return
        if end == len(tokens) or tokens[end].pos != NOUN:
            self.head_spellings[spelling] += 1
        previous = tokens[start - 1] if start else BOUNDARY
        is_generic_adjective = previous.pos == OTHER and is_generic(previous.lemma, language)
        if previous.pos in (ADJECTIVE, NOUN) or is_generic_adjective:
            self.modifiers[previous] += 1

    def find_required_modifier(self) -> Token | None:
        """Return the phrase's required modifier, if any, such as "high" for "speed internet"."""
        lemma_counts = Counter(token.lemma for token in self.modifiers.elements())
        min_count = max(MIN_MODIFIER_COUNT, MIN_MODIFIER_FRACTION * self.spellings.total())
        modifiers = (token for token, _ in self.modifiers.most_common())
        return next((token for token in modifiers if lemma_counts[token.lemma] >= min_count), None)


def extract_keyphrases(texts: TokenizedTexts, language: str, min_count: int) -> list[Keyphrase]:
    """Return the keyphrases of the texts in one language.

    Args:
        texts: The tokens of each text, by its index in the corpus.
        language: The language code of `texts`.
        min_count: The minimum number of texts that mention a keyphrase.
    """
    phrases = _find_frequent_phrases(texts, language, min_count)
    word_count = sum(bool(token.text) for tokens in texts.values() for token in tokens)
    keyphrases = []
    for lemmas, occurrences in _collect_occurrences(texts, phrases, language).items():
        count = len(occurrences.standalone)
        is_nested = count < MIN_STANDALONE_FRACTION * len(occurrences.mentioned)
        if len(occurrences.spelled_out) < min_count or is_nested:
            continue
        spelling = _select_spelling(occurrences.head_spellings or occurrences.spellings)
        keyness = count / word_count / _estimate_reference_frequency(spelling, lemmas, language)
        if keyness < MIN_KEYNESS:
            continue
        if modifier := occurrences.find_required_modifier():
            spelling, lemmas = (modifier.text, *spelling), (modifier.lemma, *lemmas)
        name, weight = _join_words(spelling), count * math.log(keyness)
        keyphrases.append(Keyphrase(name, lemmas, language, occurrences.mentioned, weight))
    return keyphrases


def get_min_count(text_count: int) -> int:
    """Return the minimum document frequency of a keyphrase in a corpus of `text_count` texts."""
    return 1 if text_count < 20 else 2 if text_count < 1000 else 3


def _find_frequent_phrases(texts: TokenizedTexts, language: str, min_count: int) -> set[Lemmas]:
    """Return the cohesive, non-generic noun phrases that occur in at least `min_count` texts."""
    word_counts: Counter[str] = Counter()
    phrase_counts: Counter[Lemmas] = Counter()
    for tokens in texts.values():
        word_counts.update({token.lemma for token in tokens})
        phrase_counts.update({_get_lemmas(tokens, span) for span in _iter_noun_phrases(tokens)})
    return {
        lemmas
        for lemmas, count in phrase_counts.items()
        if count >= min_count
        and count >= MIN_COHESION * min(word_counts[lemma] for lemma in lemmas)
        and not all(is_generic(lemma, language) or lemma == "of" for lemma in lemmas)
    }


def _collect_occurrences(
    texts: TokenizedTexts, phrases: set[Lemmas], language: str
) -> dict[Lemmas, _Occurrences]:
    by_phrase: dict[Lemmas, _Occurrences] = defaultdict(_Occurrences)
    # wordfreq lists some concatenations as one word, such as "hillaryclinton".
    concatenations = {"".join(lemmas): lemmas for lemmas in sorted(phrases) if len(lemmas) > 1}
    for index, tokens in texts.items():
        for concatenation in concatenations.keys() & {token.lemma for token in tokens}:
            by_phrase[concatenations[concatenation]].mentioned.add(index)
        spans = {s for s in _iter_noun_phrases(tokens) if _get_lemmas(tokens, s) in phrases}
        for span in sorted(spans):
            occurrences = by_phrase[_get_lemmas(tokens, span)]
            occurrences.mentioned.add(index)
            if _is_nested(span, spans) or _is_truncated(tokens, span, language):
                continue
            occurrences.standalone.add(index)
            if tokens[span[0]].can_start_name:
                occurrences.spelled_out.add(index)
                occurrences.add_spelling(tokens, span, language)
    return by_phrase


def _iter_noun_phrases(tokens: Sequence[Token]) -> Iterator[Span]:
    tags = "".join(token.pos for token in tokens)
    for end in range(1, len(tokens) + 1):
        if tags[end - 1] != NOUN:
            continue
        for start in range(max(0, end - MAX_PHRASE_LENGTH), end):
            if _NOUN_PHRASE.fullmatch(tags, start, end):
                yield start, end


def _get_lemmas(tokens: Sequence[Token], span: Span) -> Lemmas:
    return tuple(token.lemma for token in tokens[slice(*span)])


def _is_nested(span: Span, spans: set[Span]) -> bool:
    """Return whether a longer span in `spans` contains `span`."""
    start, end = span
    starts = range(end - MAX_PHRASE_LENGTH, start + 1)
    ends = range(end, start + MAX_PHRASE_LENGTH + 1)
    return any((s, e) in spans for s in starts for e in ends if (s, e) != span)


def _is_truncated(tokens: Sequence[Token], span: Span, language: str) -> bool:
    """Return whether `MAX_PHRASE_LENGTH` truncated a phrase, as in "use of school" + "uniforms"."""
    start, end = span
    precedes_noun = end < len(tokens) and tokens[end].pos == NOUN
    return language == ENGLISH and precedes_noun and end - start == MAX_PHRASE_LENGTH


def _select_spelling(spellings: Counter[Spelling]) -> Spelling:
    """Return the most frequent of `spellings`, in lower case unless lower case is rare."""
    lower_case = Counter({s: count for s, count in spellings.items() if "".join(s).islower()})
    preferred = lower_case if lower_case.total() >= 0.3 * spellings.total() else spellings
    return preferred.most_common(1)[0][0]


def _estimate_reference_frequency(spelling: Spelling, lemmas: Lemmas, language: str) -> float:
    frequencies = [
        max(get_frequency(word.casefold(), language), get_frequency(lemma, language))
        for word, lemma in zip(spelling, lemmas, strict=True)
    ]
    return min(frequencies) * _NEXT_WORD_PROBABILITY ** (len(lemmas) - 1)


def _join_words(spelling: Spelling) -> str:
    return ("" if any(map(UNSPACED_SCRIPT.match, spelling)) else " ").join(spelling)
