"""Topic discovery: ranks a corpus's keyphrases by their number of non-neutral texts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from spacy_stance.discovery.corpus import Corpus
from spacy_stance.discovery.counting import StanceGroups, group_by_stance, sum_columns_by_stance
from spacy_stance.discovery.keyphrases import Keyphrase, extract_keyphrases, get_min_count
from spacy_stance.discovery.lexicon import has_word_list
from spacy_stance.discovery.locations import find_locations
from spacy_stance.discovery.results import Discovery, Topic
from spacy_stance.discovery.retrieval import TopicIndex
from spacy_stance.discovery.synonyms import merge_synonyms
from spacy_stance.discovery.tokenization import Token, tokenize_text
from spacy_stance.jobs.progress import ProgressCallback
from spacy_stance.records import AGAINST, FAVOR

if TYPE_CHECKING:
    from spacy_stance.pipeline.stance.detector import StanceDetector

MIN_CANDIDATES = 150
CANDIDATES_PER_ROW = 3
"""The number of candidates scored per output row. Some are merged or have only neutral texts."""
_REDUNDANT_WORDS = {"area", "issue", "problem", "region", "situation"}


def discover_topics(
    corpus: Corpus, detector: StanceDetector, top: int, progress: ProgressCallback | None
) -> Discovery:
    """Return the `top` topics by number of `FAVOR` and `AGAINST` predictions.

    Args:
        corpus: The texts.
        detector: The stance model.
        top: The maximum number of topics.
        progress: A callback that receives the completed and total pair counts.
    """
    tokens = list(map(tokenize_text, corpus.texts, corpus.languages, strict=True))
    phrases = _extract_candidates(tokens, corpus.languages)
    phrases = phrases[: max(MIN_CANDIDATES, CANDIDATES_PER_ROW * top)]
    if not phrases:
        warning = "No noun phrase stands out in these texts."
        return Discovery([], len(corpus.texts), [*corpus.warnings, warning])

    index = TopicIndex(tokens)
    phrases = merge_synonyms(phrases, index, detector)
    text_indices = index.retrieve_texts([phrase.text_indices for phrase in phrases])
    retrieved = dict(zip((phrase.name for phrase in phrases), text_indices, strict=True))
    groups = group_by_stance(retrieved, corpus, detector, progress)
    phrases = remove_duplicate_phrases([p for p in phrases if groups[p.name].total], groups)
    phrases.sort(key=lambda p: (-groups[p.name].total, -len(p.text_indices), p.name))
    phrases = phrases[:top]
    locations = find_locations(tokens)
    phrases.sort(key=lambda phrase: phrase.lemmas in locations)
    warnings = [] if phrases else ["No text takes a side on any phrase that stands out."]
    return Discovery(
        targets=[_create_row(phrase, groups[phrase.name], corpus) for phrase in phrases],
        texts=len(corpus.texts),
        notes=corpus.warnings + warnings,
        sums=sum_columns_by_stance([groups[phrase.name] for phrase in phrases], corpus),
    )


def remove_duplicate_phrases(
    phrases: Sequence[Keyphrase], groups: Mapping[str, StanceGroups]
) -> list[Keyphrase]:
    """Remove each phrase that duplicates a more frequent phrase.

    A duplicate has a word and most of its predicted stances in common with the other phrase.

    Args:
        phrases: The keyphrases.
        groups: The non-neutral texts of each keyphrase, by name.
    """
    distinct: list[Keyphrase] = []
    for phrase in sorted(phrases, key=lambda phrase: -len(phrase.text_indices)):
        originals = (other for other in distinct if _can_be_duplicate(phrase, other))
        if not any(groups[phrase.name].is_duplicate_of(groups[o.name]) for o in originals):
            distinct.append(phrase)
    return distinct


def _can_be_duplicate(phrase: Keyphrase, original: Keyphrase) -> bool:
    """Return whether `phrase` shares a lemma with `original` and is not its hyponym.

    A hyponym adds a modifier to a single common noun: "gay marriage" is a hyponym, whereas
    "downtown area" is not.
    """
    if not set(phrase.lemmas) & set(original.lemmas) - {"of"}:
        return False
    if len(original.lemmas) > 1 or original.name[0].isupper():
        return True
    return set(phrase.lemmas) - set(original.lemmas) <= _REDUNDANT_WORDS


def _extract_candidates(tokens: Sequence[list[Token]], languages: Sequence[str]) -> list[Keyphrase]:
    """Return the keyphrases of every language, in descending order of weight."""
    texts_by_language: dict[str, dict[int, list[Token]]] = defaultdict(dict)
    for index, language in enumerate(languages):
        texts_by_language[language][index] = tokens[index]
    min_count = get_min_count(len(tokens))
    phrases = [
        phrase
        for language, texts in texts_by_language.items()
        if has_word_list(language)
        for phrase in extract_keyphrases(texts, language, min_count)
    ]
    return sorted(phrases, key=lambda phrase: (-phrase.weight, phrase.name))


def _create_row(phrase: Keyphrase, groups: StanceGroups, corpus: Corpus) -> Topic:
    return Topic(
        target=phrase.name,
        wordings="|".join(phrase.paraphrases),
        favor=len(groups.scores[FAVOR]),
        against=len(groups.scores[AGAINST]),
        divided=groups.polarization,
        mentions=len(phrase.text_indices),
        example_favor=groups.select_example(FAVOR, corpus, phrase.text_indices),
        example_against=groups.select_example(AGAINST, corpus, phrase.text_indices),
    )
