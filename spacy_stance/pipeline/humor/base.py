"""The base class of the `humor_rater` pipes, which have their own encoder or a listener."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, override

import torch
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example, validate_get_examples
from torch import Tensor

from spacy_stance.errors import InputError
from spacy_stance.models.humor.listener import ListenerNetwork
from spacy_stance.models.humor.network import DEOBFUSCATION_SETTING, HumorNetwork
from spacy_stance.models.objectives import TensorDict
from spacy_stance.nn.amtl import OFFENSE_INDEX, TASKS
from spacy_stance.pipeline.base import NetworkPipe
from spacy_stance.pipeline.humor import extensions
from spacy_stance.pipeline.humor.evidence import add_offense_evidence
from spacy_stance.pipeline.sentences import split_span
from spacy_stance.pipeline.validation import has_alphanumeric
from spacy_stance.records import CATEGORIES, Humor
from spacy_stance.text.obfuscation import normalize_homoglyphs
from spacy_stance.text.preprocessing import preprocess_rater_text, uses_preprocessing
from spacy_stance.text.tweets import normalize_tweet

BLANK_RATING = Humor(is_humor=False, probability=0.0, rating=0.0, controversy=0.0, offense=0.0)
"""The rating of a text with no letter, digit or emoji."""


class BaseRater[N: HumorNetwork | ListenerNetwork](NetworkPipe[N]):
    """Predicts whether a text is humorous, and its humor, controversy and offense ratings."""

    factory = "humor_rater"
    task = "humor"
    min_multilingual_format = 3
    evidence = False
    """Whether the rating of a Doc or a Span includes its most offensive sentence."""

    @property
    def has_categories(self) -> bool:
        """Whether ratings have `categories`, which requires an abuse branch in every model."""
        return all(shim.spec and set(CATEGORIES) <= set(shim.spec.labels) for shim in self.shims)

    @override
    def predict(self, docs: Iterable[Doc]) -> list[Humor]:
        docs = list(docs)
        return self._add_evidence([doc[:] for doc in docs], self._rate_docs(docs))

    def rate_span(self, span: Span) -> Humor:
        """Return the value of `span._.humor`.

        Args:
            span: The Span to rate.
        """
        return self._add_evidence([span], self._rate_spans([span]))[0]

    @override
    def set_annotations(self, docs: Iterable[Doc], scores: Iterable[Humor]) -> None:
        for doc, humor in zip(docs, scores, strict=True):
            extensions.store_humor(doc, humor, self)

    @override
    def register_extensions(self) -> None:
        extensions.register_humor_extensions()

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        start: Path | None = None,
    ) -> None:
        """Initialize the pipe for training, from a pretrained, new or saved model.

        Args:
            get_examples: Returns the training examples.
            nlp: The pipeline.
            start: A saved pipeline to continue from. Its settings replace the `model` block's.
        """
        validate_get_examples(get_examples, "HumorRater.initialize")
        is_labelled = any(
            extensions.has_gold_labels(example.reference) for example in get_examples()
        )
        if start is not None:
            self._set_single_network(self.load_saved_network(start))
        elif not is_labelled and self.shim.spec:
            return
        elif not self.shim.settings["heads"]:
            raise InputError(
                "List the ensemble's `members` in [initialize.components.humor_rater]."
            )
        elif not is_labelled:
            raise InputError(
                'No example has labels. Set `doc._.humor_scores = {"is_humor": 1, "offense": 0.3}` '
                "on each reference Doc, and save them with `DocBin(store_user_data=True)`."
            )
        elif self.pretrained is None or not self.shim.spec:
            self._set_single_network(self._create_network())
        else:
            self.select_model_to_train([eg.text for eg in self._filter_examples([*get_examples()])])
        for member in self.shim.network.members:
            member.reset_calibration()
        self.shim.network.mark_weights_changed()

    def build_gold_tensors(self, examples: Sequence[Example], outputs: TensorDict) -> TensorDict:
        """Return the (texts, outputs) gold labels, with NaN for missing ones.

        If only bounds of the gold offense are known, the label is the prediction clamped to those
        bounds, so a prediction within the bounds has zero loss.

        Args:
            examples: The examples of a batch.
            outputs: The network's outputs for that batch.
        """
        predictions = outputs["predictions"].detach()
        gold = self._build_gold_matrix(examples).to(predictions.device)
        bounds = [
            extensions.get_offense_bounds(eg.reference) for eg in self._filter_examples(examples)
        ]
        lower, upper = torch.tensor(bounds, device=predictions.device).T
        gold[:, OFFENSE_INDEX] = predictions[:, OFFENSE_INDEX].clamp(lower, upper)
        [member] = self.shim.network.members
        if member.config.humor_twice:
            gold[:, TASKS.index("controversy")] = gold[:, TASKS.index("is_humor")]
        return {"predictions": gold}

    def calibrate(self, examples: Sequence[Example]) -> None:
        """Calibrate `probability`, `rating` and `controversy`, and therefore `is_humor`.

        Args:
            examples: Held-out examples with gold labels.
        """
        network = self.shim.network
        gold = self._build_gold_matrix(examples).reshape(-1, len(self.labels))
        if getattr(self.objective, "fill_missing", False):  # the paper's rating is not calibrated
            gold[:, TASKS.index("rating")] = torch.nan
        if inputs := self.get_training_inputs(examples):
            for member, outputs in zip(network.members, self._predict_members(inputs), strict=True):
                member.fit_calibration(outputs, gold)
            network.mark_weights_changed()

    def _add_evidence(self, spans: list[Span], ratings: list[Humor]) -> list[Humor]:
        if not self.evidence:
            return ratings
        sentences_by_text = [
            split_span(span) if self._has_evidence(span.text, humor) else []
            for span, humor in zip(spans, ratings, strict=True)
        ]
        return add_offense_evidence(ratings, sentences_by_text, self._rate_sentences)

    def _has_evidence(self, text: str, humor: Humor) -> bool:
        return humor.skip_reason is None and self._is_readable(text)

    def _rate_sentences(self, spans: list[Span]) -> list[Humor]:
        """Rate each candidate evidence sentence in `spans`."""
        return self._rate_spans(spans)

    def _rate_docs(self, docs: list[Doc]) -> list[Humor]:
        raise NotImplementedError

    def _rate_spans(self, spans: list[Span]) -> list[Humor]:
        raise NotImplementedError

    def _create_network(self) -> N:
        raise NotImplementedError

    def _filter_examples(self, examples: Sequence[Example]) -> Sequence[Example]:
        """Return the examples for which `get_training_inputs` returns an input."""
        raise NotImplementedError

    def _predict_members(self, inputs: Sequence[Any]) -> Tensor:
        """Return the uncalibrated (members, texts, outputs) outputs of the ensemble."""
        raise NotImplementedError

    def _build_gold_matrix(self, examples: Sequence[Example]) -> Tensor:
        docs = (example.reference for example in self._filter_examples(examples))
        return torch.tensor([extensions.get_gold_labels(doc, self.labels) for doc in docs])

    def _aggregate_predictions(self, network: N, member_outputs: Tensor) -> list[Humor]:
        ratings = map(Humor.from_scores, network.members.pool_scores(member_outputs).tolist())
        if self.has_categories:
            return list(ratings)
        return [replace(humor, categories=None) for humor in ratings]

    def _create_blank_rating(self) -> Humor:
        categories = dict.fromkeys(CATEGORIES, 0.0) if self.has_categories else None
        return replace(BLANK_RATING, categories=categories)

    def _preprocess_text(self, text: str) -> str:
        spec = self.shim.spec
        return preprocess_rater_text(text) if spec and uses_preprocessing(spec.settings) else text

    def _is_readable(self, text: str) -> bool:
        """Return whether `text` has a letter, digit or emoji after this model's preprocessing."""
        text = self._preprocess_text(text)
        if self.shim.spec and self.shim.spec.settings.get(DEOBFUSCATION_SETTING):
            text = normalize_homoglyphs(text)
        return has_alphanumeric(text) or has_alphanumeric(normalize_tweet(text))
