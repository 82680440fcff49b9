"""The `stance_detector` pipe."""

import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, override

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example, validate_get_examples
from spacy.util import logger
from thinc.api import Model

from spacy_stance.errors import InputError
from spacy_stance.metrics import fit_temperature
from spacy_stance.models.objectives import Objective, TensorDict
from spacy_stance.models.stance import languages
from spacy_stance.models.stance.network import CORRECTIONS_SETTING, StanceNetwork
from spacy_stance.models.stance.relabel import relabel_network
from spacy_stance.nn.graph_operators import select_operators
from spacy_stance.nn.prototype_graph import PrototypeGraph
from spacy_stance.pipeline import validation
from spacy_stance.pipeline.base import NetworkPipe, Scorer
from spacy_stance.pipeline.multilingual import MULTILINGUAL_MODEL
from spacy_stance.pipeline.stance import extensions, gold, prediction
from spacy_stance.records import Device, GraphBackend, Precision, Stance
from spacy_stance.text.language import ENGLISH, describe_unsupported_language, resolve_language
from spacy_stance.text.queries import Query

_PROTOTYPE_SAMPLE_TEXTS = 128
_MIN_PAIRS_FOR_NEW_MODEL = 1000
_MULTI_LANGUAGE_CODE = "xx"


class StanceDetector(NetworkPipe[StanceNetwork]):
    """Predicts whether a text is in favor of, against or neutral on any target.

    Args:
        nlp: The pipeline that the pipe belongs to.
        model: A thinc model from `spacy_stance.JointCL.v1`.
        name: The pipe's name in the pipeline.
        targets: The targets to predict for every Doc.
        early_exit: Whether unrelated and confident pairs skip the upper layers, where supported.
        graph_backend: The graph's training backend: "dgl", "dense", or "auto" for DGL if usable.
        pretrained: A pretrained model's name, "auto" to select by language, or None for an
            untrained model.
        language: The BCP 47 tag of every text, or None to detect each text's language.
        backbone: A local directory with the pretrained model's backbone, or None to download it.
        precision: The numeric precision of inference.
        device: The compute device. With None, `spacy.require_gpu` selects it.
        objective: The training objective.
        scorer: The function that scores a list of examples.
    """

    factory = "stance_detector"
    task = "stance"
    min_multilingual_format = 2

    def __init__(
        self,
        nlp: Language,
        model: Model,
        name: str,
        *,
        targets: Sequence[str],
        early_exit: bool,
        graph_backend: GraphBackend,
        pretrained: str | None,
        language: str | None,
        backbone: str | None,
        precision: Precision,
        device: Device | None,
        objective: Objective,
        scorer: Scorer | None,
    ) -> None:
        super().__init__(
            nlp,
            model,
            name,
            pretrained=pretrained,
            language=language,
            backbone=backbone,
            precision=precision,
            device=device,
            objective=objective,
            scorer=scorer,
        )
        self.early_exit = early_exit
        self.graph_backend = graph_backend
        self.targets = validation.check_targets(targets)

    @property
    def no_stance_label(self) -> str:
        """The label of a text that takes no stance on the target."""
        return prediction.get_no_stance_label(self.labels)

    @property
    def has_relevance(self) -> bool:
        """Whether predictions have a `relevance`."""
        return bool(self.shim.spec and self.shim.spec.settings["relevance"])

    @property
    def is_english_only(self) -> bool:
        """Whether the pipe is known to support only English."""
        spec = self.shim.spec
        return bool(spec and languages.is_english_only(spec) and not self.multilingual_shim)

    @property
    def is_adapted(self) -> bool:
        """Whether `adapt` has added a logit correction to the model."""
        return any(s.spec and s.spec.settings.get(CORRECTIONS_SETTING) for s in self.shims)

    @property
    def model_id(self) -> str:
        """An identifier that changes whenever the weights change."""
        specs = (shim.spec or shim.network.spec for shim in self.shims)
        return "+".join(map(prediction.get_model_id, specs))

    def predict_pairs(
        self,
        pairs: Iterable[tuple[str, str]],
        *,
        about: str | Sequence[str | None] | None = None,
        language: str | None = None,
    ) -> list[Stance]:
        """Predict the stance of each pair, in order. Each distinct text is encoded once.

        Args:
            pairs: The (text, target) pairs.
            about: The context that the texts reply to, or a list of one context per pair.
            language: The texts' BCP 47 tag, such as "es" or "en-US". Disables detection.

        Returns:
            One stance per pair, with a `skip_reason` if the text's language is unsupported.
        """
        language = self.resolve_language(language)
        valid_pairs = [validation.check_pair(pair) for pair in pairs]
        contexts = validation.check_contexts(about, len(valid_pairs))
        keys = [(*pair, context) for pair, context in zip(valid_pairs, contexts, strict=True)]
        stances: dict[prediction.PairKey, Stance] = {}
        for shim, queries in self.group_queries_by_model(keys, language).items():
            supported_queries = []
            for query in queries:
                if reason := self._find_skip_reason(query, language):
                    for key in prediction.iter_pair_keys([query]):
                        stances[key] = Stance.from_skip_reason(key[1], self.labels, reason)
                else:
                    supported_queries.append(query)
            stances |= prediction.predict_stances(
                shim, supported_queries, early_exit=self.early_exit
            )
        return [stances[key] for key in keys]

    def group_queries_by_model(
        self, keys: Iterable[prediction.PairKey], language: str | None = None
    ) -> dict[prediction.StanceShim, list[Query]]:
        """Return a query for each distinct text and context, grouped by its language's model.

        Args:
            keys: The text, target and context of each pair.
            language: The texts' BCP 47 tag, or None for the pipe's `language` setting.
        """
        language = self.resolve_language(language)
        queries: dict[prediction.StanceShim, list[Query]] = {}
        for query in prediction.build_queries(keys):
            queries.setdefault(self._select_model(query, language), []).append(query)
        return queries

    def check_target(self, target: str) -> None:
        """Raise an `InputError` if `target` is blank, or too long for the model."""
        self.shim.network.query_encoder.encode_targets([validation.check_target(target)])

    def check_context(self, context: str) -> None:
        """Raise an `InputError` if `context` is too long for the model."""
        self.shim.network.query_encoder.encode_context(validation.check_context(context))

    @override
    def predict(self, docs: Iterable[Doc]) -> list[list[Stance]]:
        return self._predict_docs([(doc, self.targets) for doc in docs])

    @override
    def set_annotations(self, docs: Iterable[Doc], scores: Iterable[Sequence[Stance]]) -> None:
        for doc, stances in zip(docs, scores, strict=True):
            extensions.store_stances(doc, stances, self)

    @override
    def register_extensions(self) -> None:
        extensions.register_stance_extensions()

    @override
    def score(self, examples: Iterable[Example], **options: Any) -> dict[str, Any]:
        """Predict the stance on every gold target of `examples`, then score the predictions."""
        examples = list(examples)
        requests = [(eg.predicted, list(gold.get_gold_votes(eg.reference))) for eg in examples]
        language = ENGLISH if self.is_english_only else None  # so that no example is skipped
        self.set_annotations([doc for doc, _ in requests], self._predict_docs(requests, language))
        return self.scorer(examples, **options) if self.scorer else {}

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        refreshes: int = 1,
        start: Path | None = None,
    ) -> None:
        """Initialize the pipe for training, from a pretrained, new or saved model.

        Args:
            get_examples: Returns the training examples. They determine the labels, and whether
                the model gets a relevance head.
            nlp: The pipeline.
            refreshes: The number of times per epoch that the prototypes are recomputed.
            start: A saved pipeline to continue from. Its settings replace the `model` block's.
        """
        if refreshes < 1:
            raise InputError(f"`refreshes` must be at least 1, got {refreshes}.")
        validate_get_examples(get_examples, "StanceDetector.initialize")
        examples = list(get_examples())
        labels = gold.collect_labels(examples)
        if not labels and self.shim.spec:
            return
        queries = self.get_training_inputs(examples)
        pair_count = sum(len(query.targets) for query in queries)
        if start is not None:
            self._set_single_network(self.load_saved_network(start))
            self.shim.network.enable_normalization()
        elif self.pretrained is None or not self.shim.spec:
            network = StanceNetwork.from_settings(self.shim.settings, gold.sort_labels(labels))
            self._set_single_network(network)
            _check_training_pair_count(pair_count)
        else:
            self.select_model_to_train([query.text for query in queries])
        if not labels <= set(self.labels):
            self.replace_labels(gold.match_labels(gold.sort_labels(labels), self.labels))
        self.select_graph_backend()
        if gold.has_relevance(examples, self.no_stance_label):
            self.shim.network.add_relevance_head()
        sample = random.Random(0).sample(queries, min(len(queries), _PROTOTYPE_SAMPLE_TEXTS))
        self.shim.network.start_training(sample, math.ceil(pair_count / refreshes))

    def replace_labels(self, sources: Mapping[str, str | None]) -> None:
        """Replace the model's label set. Any secondary multilingual model is discarded.

        Args:
            sources: Maps each new label to the model's label with the same meaning, or to None.
        """
        self._set_single_network(relabel_network(self.shim.network, sources))

    def select_graph_backend(self) -> str | None:
        """Apply `graph_backend` to the network, for subsequent training steps.

        Returns:
            "dgl" or "dense", or None if the model has no graph.
        """
        network = self.shim.network
        graph = network.head.graph
        if isinstance(graph, PrototypeGraph):
            graph.training_operators = select_operators(self.graph_backend, network.device)
            return graph.training_operators.name
        if graph is not None and self.graph_backend == "dgl":
            raise InputError(
                "`graph_backend` is 'dgl', which runs only `graph='paper'`, and `graph` is "
                f"{network.spec.settings['graph']!r}. Set `graph_backend='dense'`."
            )
        return None if graph is None else "dense"

    @override
    def prepare_training_step(self) -> None:
        self.select_graph_backend()
        self.shim.network.refresh_prototypes_if_due()

    @override
    def get_training_inputs(self, examples: Sequence[Example]) -> list[Query]:
        return [
            Query(example.text, validation.check_targets(votes))
            for example in examples
            if (votes := gold.get_gold_votes(example.reference))
        ]

    @override
    def build_gold_tensors(self, examples: Sequence[Example], outputs: TensorDict) -> TensorDict:
        indices = outputs["pair"]
        tensors = gold.build_gold_tensors(examples, self.labels, self.no_stance_label)
        return {name: tensor.to(indices.device)[indices] for name, tensor in tensors.items()}

    @override
    def calibrate(self, examples: Sequence[Example]) -> None:
        """Calibrate the probabilities by temperature scaling.

        Args:
            examples: Held-out examples with gold stances.
        """
        network = self.shim.network
        probabilities = network.predict(self.get_training_inputs(examples)).probabilities
        logits = np.log(probabilities.numpy().clip(min=1e-12))
        # Smooth by one vote per label, spread over all rows, as in Platt scaling. Otherwise a few
        # correct predictions would make the model overconfident.
        votes = gold.build_vote_matrix(examples, self.labels)
        votes = votes + 1 / len(votes)
        rows, classes = votes.nonzero()
        network.temperature *= fit_temperature(logits[rows], classes, votes[rows, classes])
        network.mark_weights_changed()

    @override
    def _select_primary_model(self) -> str:
        is_english = (self.vocab.lang or ENGLISH) in (ENGLISH, _MULTI_LANGUAGE_CODE)
        return "base" if is_english else MULTILINGUAL_MODEL

    @override
    def _needs_multilingual_model(self, text: str) -> bool:
        return resolve_language(text) != ENGLISH

    def _select_model(self, query: Query, language: str | None) -> prediction.StanceShim:
        if not self.multilingual_shim:
            return self.shim
        language = language or resolve_language(query.text, query.context)
        return self.shim if language == ENGLISH else self.multilingual_shim

    def _find_skip_reason(self, query: Query, language: str | None) -> str | None:
        if not self.is_english_only:
            return None
        language = language or resolve_language(query.text, query.context)
        return None if language == ENGLISH else describe_unsupported_language(language, [ENGLISH])

    def _predict_docs(
        self, requests: Sequence[tuple[Doc, Sequence[str]]], language: str | None = None
    ) -> list[list[Stance]]:
        pairs = []
        for doc, targets in requests:
            text = doc.text if targets else ""  # spaCy rebuilds `doc.text` on each access
            pairs += [(text, target) for target in targets]
        stances = iter(self.predict_pairs(pairs, language=language))
        return [[next(stances) for _ in targets] for _, targets in requests]


def _check_training_pair_count(pair_count: int) -> None:
    if pair_count < _MIN_PAIRS_FOR_NEW_MODEL:
        logger.warning(
            f"A new, untrained model is learning from only {pair_count:,} pairs, so it will "
            "probably score below a pretrained one. Use `spacy-stance train`, or set `pretrained` "
            "and remove the `model` block."
        )
