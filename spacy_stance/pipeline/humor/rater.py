"""The `humor_rater` pipe with its own encoder."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, override

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example
from torch import Tensor

from spacy_stance.errors import InputError, emit_warnings
from spacy_stance.models.humor.network import LANGUAGES_SETTING, HumorNetwork
from spacy_stance.models.shim import NetworkShim
from spacy_stance.nn.amtl import TASKS
from spacy_stance.pipeline.humor.base import BaseRater
from spacy_stance.pipeline.humor.evidence import add_offense_evidence
from spacy_stance.pipeline.humor.extensions import has_gold_labels
from spacy_stance.pipeline.humor.languages import (
    PREFERRED_LANGUAGES_SETTING,
    RaterInput,
    RatingPlan,
    find_training_languages,
    plan_rating,
)
from spacy_stance.pipeline.sentences import Sentence, split_text
from spacy_stance.pipeline.validation import check_text
from spacy_stance.records import Humor
from spacy_stance.text.chunks import iter_chunks
from spacy_stance.text.language import ENGLISH, normalize_language_tag
from spacy_stance.text.obfuscated_language import resolve_obfuscated_language
from spacy_stance.text.queries import Query

_SPAN_CONTEXT_TOKENS = 100
"""The number of tokens on each side of a short Span from which its language is detected."""


class HumorRater(BaseRater[HumorNetwork]):
    """Predicts whether a text is humorous, and its humor, controversy and offense ratings."""

    @property
    def languages(self) -> frozenset[str] | None:
        """The codes of the supported languages, or None if no text is skipped.

        The default is English in an English pipeline, and None in any other pipeline.
        """
        languages = self._get_languages(self.shim)
        return None if languages is None else languages | self.multilingual_languages

    @property
    def multilingual_languages(self) -> frozenset[str]:
        """The codes of the languages that `pretrained = "auto"` routes to its secondary model.

        These are its preferred languages, and those that only the secondary model supports.
        """
        shim = self.multilingual_shim
        primary_languages = self._get_languages(self.shim)
        if shim is None or shim.spec is None or primary_languages is None:
            return frozenset()
        preferred = shim.spec.settings.get(PREFERRED_LANGUAGES_SETTING, [])
        return frozenset(self._get_languages(shim) or ()).difference(primary_languages) | {
            *preferred
        }

    def predict_texts(
        self,
        texts: Iterable[str],
        *,
        evidence: bool = False,
        language: str | None = None,
        default_language: str | None = None,
        warn: bool = True,
    ) -> list[Humor]:
        """Predict the rating of each text, in order. Each distinct text is encoded once.

        Args:
            texts: Any number of strings.
            evidence: Whether to extract each text's most offensive sentence. Each sentence of a
                multi-sentence text is then rated too.
            language: The texts' BCP 47 tag, such as "es" or "en-US". Disables detection.
            default_language: The language of a text that is too short for detection. The default is
                the pipeline's language.
            warn: Whether to warn if a text is in an unsupported language. Its rating has a
                `skip_reason`, and NaN for every number.
        """
        if isinstance(texts, str):
            raise InputError(f"`texts` must be a list, got a string. Write [{texts!r:.40}].")
        valid_texts = [check_text(text) for text in texts]
        language = self.resolve_language(language)
        default = self._resolve_default_language(default_language)
        ratings: dict[str, Humor] = {}
        for chunk in iter_chunks(Query(text, ()) for text in dict.fromkeys(valid_texts)):
            batch = [query.text for query in chunk]
            batch_ratings = self._rate_texts(batch, language, [default] * len(batch))
            ratings |= zip(batch, batch_ratings, strict=True)
            if evidence:
                ratings |= self._extract_evidence(batch, ratings, language, default)
        if warn:
            _warn_if_skipped(ratings.values())
        return [ratings[text] for text in valid_texts]

    def predict_without_skipping(self, texts: Sequence[str]) -> list[Humor]:
        """Rate each whole text, with the primary model if its language is unsupported.

        Args:
            texts: The texts, such as a labelled dev set.
        """
        plans = (self._plan_rating(text, self.language) for text in texts)
        inputs = [
            plan.inputs[0] if plan.inputs else RaterInput(text)
            for text, plan in zip(texts, plans, strict=True)
        ]
        ratings = self._run_models(inputs)
        return [ratings[rater_input] for rater_input in inputs]

    def find_multilingual_language(
        self, text: str, language: str | None = None, default_language: str | None = None
    ) -> str | None:
        """Return a language of `text` that needs the secondary model, or None. No model is loaded.

        Args:
            text: The text, which may be mixed-language.
            language: The text's BCP 47 tag, or None for the pipe's `language` setting.
            default_language: As for `predict_texts`.
        """
        default = self._resolve_default_language(default_language)
        inputs = self._plan_rating(text, self.resolve_language(language), default).inputs
        languages = inputs[0].languages if inputs else frozenset()
        return min(languages & self.multilingual_languages, default=None)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        start: Path | None = None,
        cache: Path | None = None,
        members: Sequence[Path] = (),
        read_disguises: bool = False,
        abuse_features: int = 0,
        trainable: Literal["all", "head", "abuse"] = "all",
    ) -> None:
        """Initialize the pipe for training, from a pretrained, new or saved model.

        Args:
            get_examples: Returns the training examples.
            nlp: The pipeline.
            start: A saved pipeline to continue from. Its settings replace the `model` block's.
            cache: A directory in which to cache a frozen encoder's output.
            members: Saved pipelines whose raters become the members of this ensemble.
            read_disguises: Whether to enable text deobfuscation. False does not disable it in a
                model that has it enabled, such as a pretrained model.
            abuse_features: The feature count of a new abuse branch, which predicts `categories`,
                or 0 to add none. An existing abuse branch is kept.
            trainable: What this run trains: "all" that `tune` allows, only the "head", or only the
                "abuse" branch.
        """
        if members:
            self._set_single_network(
                HumorNetwork.from_members([self.load_saved_network(path) for path in members])
            )
            return
        super().initialize(get_examples, nlp=nlp, start=start)
        if read_disguises:
            self.shim.network.enable_deobfuscation()
        if abuse_features:
            self.shim.network.add_abuse_branch(abuse_features)
        if trainable != "all":
            self.shim.network.freeze_parameters(trainable)
        texts = self.get_training_inputs(list(get_examples()))
        if texts and (languages := self._get_languages(self.shim)) is not None:
            languages |= find_training_languages(texts) - self.multilingual_languages
            self.shim.network.spec.settings[LANGUAGES_SETTING] = sorted(languages)
        if cache is not None and texts:
            self.shim.network.enable_cache(cache)
            self.shim.network.compute_token_vectors(texts)

    @override
    def get_training_inputs(self, examples: Sequence[Example]) -> list[str]:
        return [example.text for example in self._filter_examples(examples)]

    @override
    def score(self, examples: Iterable[Example], **options: object) -> dict[str, float | None]:
        """Score the ratings of `examples`, including texts in unsupported languages."""
        examples = list(examples)
        skipped_docs = [eg.predicted for eg in examples if eg.predicted._.humor.skip_reason]
        ratings = self.predict_without_skipping([doc.text for doc in skipped_docs])
        self.set_annotations(skipped_docs, ratings)
        return super().score(examples, **options)

    def _get_languages(self, shim: NetworkShim[HumorNetwork]) -> frozenset[str] | None:
        if shim.spec and LANGUAGES_SETTING in shim.spec.settings:
            return frozenset(shim.spec.settings[LANGUAGES_SETTING])
        return frozenset([ENGLISH]) if self.vocab.lang == ENGLISH else None

    def _resolve_default_language(self, default_language: str | None) -> str:
        if default_language is not None:
            return normalize_language_tag(default_language)
        try:
            return normalize_language_tag(self.vocab.lang)
        except InputError:  # "xx", or the code of a custom `Language` class
            return ENGLISH

    @override
    def _needs_multilingual_model(self, text: str) -> bool:
        return self.find_multilingual_language(text) is not None

    def _plan_rating(
        self, text: str, language: str | None, default_language: str = ENGLISH
    ) -> RatingPlan:
        return plan_rating(text, self.languages, language, default_language, self._preprocess_text)

    def _rate_texts(
        self, texts: Sequence[str], language: str | None, default_languages: Sequence[str]
    ) -> list[Humor]:
        plans = [
            self._plan_rating(text, language, default_language)
            for text, default_language in zip(texts, default_languages, strict=True)
        ]
        ratings = self._run_models([part for plan in plans for part in plan.inputs])
        return [plan.combine_ratings(ratings) for plan in plans]

    def _extract_evidence(
        self,
        texts: Sequence[str],
        ratings: Mapping[str, Humor],
        language: str | None,
        default_language: str,
    ) -> dict[str, Humor]:
        """Return each text's rating with evidence. A short sentence has its text's language."""

        def rate_sentences(code: str, sentences: list[Sentence]) -> list[Humor]:
            return self._rate_texts([s.text for s in sentences], language, [code] * len(sentences))

        groups = defaultdict(list)
        for text in texts:
            groups[language or resolve_obfuscated_language(text, default_language)].append(text)
        results: dict[str, Humor] = {}
        for code, group in groups.items():
            sentences_by_text = [
                split_text(text, self.vocab.lang) if self._has_evidence(text, ratings[text]) else []
                for text in group
            ]
            group_ratings = add_offense_evidence(
                [ratings[text] for text in group], sentences_by_text, partial(rate_sentences, code)
            )
            results |= zip(group, group_ratings, strict=True)
        return results

    def _run_models(self, inputs: Sequence[RaterInput]) -> dict[RaterInput, Humor]:
        """Rate each of `inputs`, with the secondary model if any of its languages needs that."""
        multilingual_languages = self.multilingual_languages
        groups = defaultdict(list)
        for rater_input in inputs:
            is_secondary = not multilingual_languages.isdisjoint(rater_input.languages)
            groups[self.shims[is_secondary]].append(rater_input)
        ratings: dict[RaterInput, Humor] = {}
        for shim, group in groups.items():
            by_text = self._run_model(shim, [rater_input.text for rater_input in group])
            ratings |= {rater_input: by_text[rater_input.text] for rater_input in group}
        return ratings

    def _run_model(self, shim: NetworkShim[HumorNetwork], texts: list[str]) -> dict[str, Humor]:
        ratings = dict.fromkeys(texts, self._create_blank_rating())
        for chunk in iter_chunks([Query(text, ()) for text in ratings if self._is_readable(text)]):
            batch = [query.text for query in chunk]
            outputs = shim.network.predict_uncalibrated_outputs(batch)
            ratings |= zip(batch, self._aggregate_predictions(shim.network, outputs), strict=True)
        return ratings

    def _rate_docs(self, docs: list[Doc]) -> list[Humor]:
        return self.predict_texts(doc.text for doc in docs)

    def _rate_spans(self, spans: list[Span]) -> list[Humor]:
        ratings = self._rate_sentences(spans)
        _warn_if_skipped(ratings)
        return ratings

    def _rate_sentences(self, spans: list[Span]) -> list[Humor]:
        """Rate each of `spans`. A short Span has the language of the surrounding tokens."""
        default = self._resolve_default_language(None)
        default_languages = [
            self.language or resolve_obfuscated_language(_get_span_context(span), default)
            for span in spans
        ]
        texts = [check_text(span.text) for span in spans]
        return self._rate_texts(texts, self.language, default_languages)

    def _create_network(self) -> HumorNetwork:
        return HumorNetwork.from_settings(self.shim.settings, list(TASKS))

    def _filter_examples(self, examples: Sequence[Example]) -> Sequence[Example]:
        return [
            eg for eg in examples if has_gold_labels(eg.reference) and self._is_readable(eg.text)
        ]

    def _predict_members(self, inputs: Sequence[str]) -> Tensor:
        return self.shim.network.predict_uncalibrated_outputs(inputs)


def _get_span_context(span: Span) -> str:
    start = max(0, span.start - _SPAN_CONTEXT_TOKENS)
    return span.doc[start : span.end + _SPAN_CONTEXT_TOKENS].text


def _warn_if_skipped(ratings: Iterable[Humor]) -> None:
    if reason := next(filter(None, (humor.skip_reason for humor in ratings)), None):
        emit_warnings([f"A text was not rated, so its scores are NaN. {reason}"])
