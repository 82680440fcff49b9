"""The JointCL network, which maps texts and targets to label probabilities."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, override

import numpy as np
import torch
from torch import Tensor, nn

from spacy_stance.encoder.engines.engine import EncodedBatches, Engine
from spacy_stance.encoder.engines.process_settings import limit_threads_after_fork
from spacy_stance.errors import InputError
from spacy_stance.models.network import TextNetwork
from spacy_stance.models.objectives import TensorDict
from spacy_stance.models.pooling import StanceOutput, pool_stance_windows
from spacy_stance.models.spec import NetworkSpec
from spacy_stance.models.stance.correction import LogitCorrection
from spacy_stance.models.stance.early_exit import EarlyExitClassifier, EarlyExitRouter
from spacy_stance.models.stance.hidden_state_buffer import HiddenStateBuffer
from spacy_stance.models.stance.languages import is_english_only
from spacy_stance.nn.jointcl import JointCLHead
from spacy_stance.text.preprocessing import uses_preprocessing
from spacy_stance.text.queries import Query, QueryEncoder, WindowEncoding
from spacy_stance.text.sequences import EncodedSequence, compute_target_ranges

CORRECTIONS_SETTING = "corrections"
"""The key in `spec.settings` that lists the settings of each `LogitCorrection`."""
EARLY_EXIT_SETTING = "screen"
"""The key in `spec.settings` for the `depth` and `threshold` of the relevance exit."""
CONFIDENCE_EXITS_SETTING = "exits"
"""The key in `spec.settings` that lists the `depth` and `margin` of each confidence exit."""
_HEAD_SETTINGS = ("prototypes", "graph_width", "graph", "graph_heads", "label_prototypes")
_NO_STANCE_LABELS = ("unrelated", "neutral", "none")
_MAX_CACHED_SEQUENCES = 4


class StanceBatch(NamedTuple):
    """A training batch.

    Attributes:
        sequences: The token sequences to encode.
        pair_indices: The pair index of each of the encoder's outputs.
    """

    sequences: list[EncodedSequence]
    pair_indices: list[int]


def find_no_stance_index(labels: Sequence[str]) -> int | None:
    """Return the index of the label for a text without a stance, or None if there is none.

    Args:
        labels: The label set. It is searched case-insensitively for "unrelated", then "neutral",
            then "none".
    """
    lowercase = [label.lower() for label in labels]
    return next((lowercase.index(name) for name in _NO_STANCE_LABELS if name in lowercase), None)


class StanceNetwork(TextNetwork):
    """An encoder with JointCL's head. The submodule names are the tensor names in saved models.

    Attributes:
        head: The prototype graph and the classifier.
        unrelated: The relevance head, whose output is the logit of P(unrelated | no stance).
        corrections: The logit corrections, one for each run of `adapt`. They apply in order.
        screen: The classifier of the relevance exit, where unrelated pairs stop, or None.
        exits: The classifiers of the later confidence exits, where any pair may stop.
        recent: The hidden states for the next refresh of the prototypes.
        temperature: The calibration temperature, which divides the logits.
    """

    temperature: Tensor

    def __init__(self, spec: NetworkSpec, tokenizer_files: dict[str, bytes]) -> None:
        super().__init__(spec, tokenizer_files)
        settings = spec.settings
        hidden_size = self.encoder.config.hidden_size
        self.no_stance_index = find_no_stance_index(spec.labels)
        head_settings = {name: settings[name] for name in _HEAD_SETTINGS if name in settings}
        self.head = JointCLHead(hidden_size, len(spec.labels), **head_settings)
        self.unrelated = nn.Linear(hidden_size, 1) if settings["relevance"] else None
        correction_settings = settings.get(CORRECTIONS_SETTING, [])
        self.corrections = nn.ModuleList(map(LogitCorrection, correction_settings))
        self.screen: EarlyExitClassifier | None = None
        self.exits = nn.ModuleList()
        if settings.get(EARLY_EXIT_SETTING):
            self.screen = self.create_exit_classifier(**settings[EARLY_EXIT_SETTING])
            for exit_settings in settings.get(CONFIDENCE_EXITS_SETTING, []):
                self.exits.append(self.create_exit_classifier(**exit_settings))
        self._update_early_exit_depths()
        self.recent = HiddenStateBuffer(hidden_size)
        self.register_buffer("temperature", torch.tensor(1.0))
        self.query_encoder = QueryEncoder(
            self.tokenizer,
            self.encoder.config.max_tokens,
            read_once=settings["encoding"] == "read-once" and self.encoder.supports_read_once,
            cue=settings["cue"],
            template=settings["template"],
            normalize=settings["normalised"],
            preprocess=uses_preprocessing(settings),
            match_case=uses_preprocessing(settings) and is_english_only(spec),
        )

    def enable_normalization(self) -> None:
        """Enable NFKC and emoji normalization of inputs. The network must be trained afterwards."""
        self.spec.settings["normalised"] = True
        self.query_encoder.normalizes = True

    def add_relevance_head(self) -> None:
        """Add an untrained relevance head, unless the network has one."""
        if self.unrelated is None:
            self.spec.settings["relevance"] = True
            self.unrelated = nn.Linear(self.encoder.config.hidden_size, 1, device=self.device)

    def add_correction(self, correction: LogitCorrection) -> None:
        """Append a logit correction. The other weights and the engine are unchanged.

        Args:
            correction: The fitted correction.
        """
        self.corrections.append(correction)
        self.spec.settings[CORRECTIONS_SETTING] = [module.settings for module in self.corrections]

    def validate_exit_depth(self, depth: int) -> None:
        """Raise `InputError` unless the network can have an exit after `depth` layers.

        Args:
            depth: The number of encoder layers before the exit.
        """
        if not self.query_encoder.read_once or self.unrelated is None:
            raise InputError(
                'Early exit requires a model with `encoding = "read-once"` and a relevance head.'
            )
        max_depth = self.encoder.config.num_hidden_layers - 1
        if not 1 <= depth <= max_depth:
            raise InputError(f"The early-exit `depth` must be from 1 to {max_depth}, got {depth}.")

    def create_exit_classifier(
        self, depth: int, threshold: float = 0.0, margin: float = 1.0
    ) -> EarlyExitClassifier:
        """Return an untrained classifier for this network's encoder and labels, without adding it.

        Args:
            depth: The number of encoder layers before the classifier.
            threshold: The predicted relevance below which a pair exits.
            margin: The probability margin above which a pair exits.
        """
        sizes = self.encoder.config.hidden_size, len(self.spec.labels)
        classifier = EarlyExitClassifier(*sizes, depth=depth, threshold=threshold, margin=margin)
        return classifier.to(self.device)

    def add_early_exit(self, depth: int, threshold: float) -> EarlyExitClassifier:
        """Replace all exits by an untrained relevance exit, and return its classifier.

        Args:
            depth: The number of encoder layers before the classifier.
            threshold: The predicted relevance below which a pair exits early.
        """
        self.validate_exit_depth(depth)
        self.mark_weights_changed()
        self.spec.settings[EARLY_EXIT_SETTING] = {"depth": depth, "threshold": threshold}
        self.screen = self.create_exit_classifier(depth, threshold)
        self._update_early_exit_depths()
        return self.screen

    def add_confidence_exit(self, classifier: EarlyExitClassifier) -> None:
        """Append a confidence exit, and assign a new model id.

        Args:
            classifier: The trained classifier, with its `margin`. It must be the deepest exit.
        """
        depth, depths = classifier.depth, self.encoder.early_exit_depths
        self.validate_exit_depth(depth)
        if not depths or depth <= depths[-1]:
            raise InputError(
                "A confidence exit must follow a relevance exit and every other exit, got "
                f"`depth` {depth} with exits at {list(depths)}."
            )
        super().mark_weights_changed()
        previous = self.spec.settings.get(CONFIDENCE_EXITS_SETTING, [])
        exit_settings = {"depth": depth, "margin": classifier.margin}
        self.spec.settings[CONFIDENCE_EXITS_SETTING] = [*previous, exit_settings]
        self.exits.append(classifier)
        self._update_early_exit_depths()

    @override
    def mark_weights_changed(self) -> None:
        """Assign a new model id, and remove the stale early-exit classifiers and corrections."""
        super().mark_weights_changed()
        if self.spec.settings.pop(EARLY_EXIT_SETTING, None):
            self.spec.settings.pop(CONFIDENCE_EXITS_SETTING, None)
            self.screen, self.exits = None, nn.ModuleList()
            self._update_early_exit_depths()
        if self.spec.settings.pop(CORRECTIONS_SETTING, None):
            self.corrections = nn.ModuleList()

    @torch.no_grad()
    def start_training(self, sample: Sequence[Query], refresh_interval: int) -> None:
        """Reset the calibration, and initialize the prototypes if they are all zero.

        Args:
            sample: The queries whose hidden states are clustered into the initial prototypes.
            refresh_interval: The number of training pairs between two prototype refreshes.
        """
        self.recent.wanted.fill_(refresh_interval)
        self.temperature.fill_(1.0)
        self.mark_weights_changed()
        if self.head.graph and not self.head.graph.prototypes.any():
            sequences, _ = self.tokenize_queries(sample)
            batches = self.engine.encode_batches(sequences)
            self.head.refresh_prototypes(torch.cat([hidden_states for _, hidden_states in batches]))

    def refresh_prototypes_if_due(self) -> None:
        """Cluster the buffered hidden states, if the refresh interval has been reached."""
        if self.head.graph and self.recent.is_full:
            self.head.refresh_prototypes(self.recent.drain_states())

    def tokenize_queries(
        self, queries: Sequence[Query]
    ) -> tuple[list[EncodedSequence], list[list[int]]]:
        """Return the token sequences of all windows, and the pair indices of each sequence.

        Args:
            queries: The texts with their targets.
        """
        return self.query_encoder.build_sequences(self.query_encoder.encode_queries(queries))

    @override
    def prepare_batch(self, inputs: Sequence[Query]) -> StanceBatch:
        """Tokenize queries for training, with one window for each pair.

        Args:
            inputs: The texts with their targets.
        """
        windows = self._select_most_confident_windows(self.query_encoder.encode_queries(inputs))
        sequences, pair_indices = self.query_encoder.build_sequences(windows)
        return StanceBatch(sequences, list(chain(*pair_indices)))

    def forward(self, batch: StanceBatch) -> TensorDict:
        """Return the heads' outputs for training, and their pair indices under the key `pair`.

        Args:
            batch: The result of `prepare_batch`.
        """
        hidden_states = self.encode(batch.sequences)
        if self.training and self.head.graph:
            self.recent.add_states(hidden_states)
        pair_indices = torch.tensor(batch.pair_indices, device=self.device)
        return self._apply_heads(hidden_states) | {"pair": pair_indices}

    def predict(
        self,
        queries: Sequence[Query],
        *,
        output_hidden_states: bool = False,
        early_exit: bool = False,
    ) -> StanceOutput:
        """Return the output for each pair, before any correction, ordered by query and target.

        Args:
            queries: The texts with their targets.
            output_hidden_states: Whether to return the hidden states. True disables early exit.
            early_exit: Whether unrelated and confidently classified pairs skip the upper layers,
                if the network has exits.
        """
        router = None
        if early_exit and not output_hidden_states:
            router = self._create_early_exit_router()
        return self._predict_with_engine(self.engine, queries, output_hidden_states, router)

    @override
    def predict_probe_texts(self, engine: Engine, texts: Sequence[str]) -> np.ndarray:
        # Each text has two targets: its own last word, and the last word of the previous text.
        last_words = [text.split()[-1].strip(".?!") for text in texts]
        queries = [Query(text, [last_words[i], last_words[i - 1]]) for i, text in enumerate(texts)]
        return self._predict_with_engine(engine, queries).probabilities.numpy()

    @torch.no_grad()
    def classify_batches(
        self, batches: EncodedBatches, output_hidden_states: bool = False
    ) -> tuple[StanceOutput, list[int]]:
        """Return the output for each hidden state, and the sequence indices in the same order.

        Args:
            batches: An engine's sequence indices and hidden states.
            output_hidden_states: Whether to return the hidden states.
        """
        sequence_order: list[int] = []
        batch_outputs = []
        for indices, hidden_states in batches:
            sequence_order += indices
            if len(hidden_states):
                batch_outputs.append(self._apply_heads(hidden_states.float()))

        def concatenate_outputs(name: str, *trailing_shape: int) -> Tensor:
            tensors = [outputs[name] for outputs in batch_outputs]
            return torch.cat(tensors).cpu() if tensors else torch.zeros(0, *trailing_shape)

        logits = concatenate_outputs("logits", len(self.spec.labels)) / self.temperature.cpu()
        probabilities = logits.double().softmax(1)
        relevance = None
        if self.unrelated is not None:
            unrelated = concatenate_outputs("unrelated").double().sigmoid()
            relevance = 1 - probabilities[:, self.no_stance_index] * unrelated
        hidden = concatenate_outputs("hidden") if output_hidden_states else None
        return StanceOutput(probabilities, relevance, hidden), sequence_order

    @torch.no_grad()
    @limit_threads_after_fork()
    def _predict_with_engine(
        self,
        engine: Engine,
        queries: Sequence[Query],
        output_hidden_states: bool = False,
        router: EarlyExitRouter | None = None,
    ) -> StanceOutput:
        sequences, pair_indices = self.tokenize_queries(queries)
        is_single_short_text = len(queries) == 1 and len(sequences) <= _MAX_CACHED_SEQUENCES
        if self.query_encoder.read_once and is_single_short_text:
            batches = engine.encode_with_cache(sequences, router)
        else:
            batches = engine.encode_batches(sequences, router)
        windows, sequence_order = self.classify_batches(batches, output_hidden_states)
        if router is not None:
            target_ranges = compute_target_ranges(sequences)
            target_indices = [target for i in sequence_order for target in target_ranges[i]]
            windows = router.merge_outputs(windows, target_indices)
        segment_ids = torch.tensor([pair for i in sequence_order for pair in pair_indices[i]])
        text_lengths = torch.tensor([sequences[i].block_ids.count(0) for i in sequence_order])
        pair_counts = torch.tensor([len(pair_indices[i]) for i in sequence_order])
        lengths = text_lengths.repeat_interleave(pair_counts)
        return pool_stance_windows(windows, segment_ids, lengths, self.no_stance_index)

    def _create_early_exit_router(self) -> EarlyExitRouter | None:
        if self.screen is None or self.no_stance_index is None:
            return None
        return EarlyExitRouter(self._list_exit_classifiers(), self.no_stance_index)

    def _list_exit_classifiers(self) -> list[EarlyExitClassifier]:
        modules = [self.screen, *self.exits]
        return [module for module in modules if isinstance(module, EarlyExitClassifier)]

    def _update_early_exit_depths(self) -> None:
        classifiers = self._list_exit_classifiers()
        self.encoder.early_exit_depths = tuple(classifier.depth for classifier in classifiers)
        self.reset_engine()

    def _apply_heads(self, hidden_states: Tensor) -> TensorDict:
        outputs = self.head(hidden_states)
        if self.unrelated is not None:
            outputs["unrelated"] = self.unrelated(hidden_states)[:, 0]
        return outputs

    @torch.no_grad()
    def _select_most_confident_windows(
        self, windows: Sequence[WindowEncoding]
    ) -> list[WindowEncoding]:
        """Select, for each text-target pair, the window with the highest P(any stance).

        That window determines the pooled prediction, so the loss is computed on it.
        """
        window_counts = Counter(pair for window in windows for pair in window.targets)
        best_windows: dict[int, tuple[float, int]] = {}
        for index, window in enumerate(windows):
            confidences = [1.0] * len(window.targets)
            if any(window_counts[pair] > 1 for pair in window.targets):
                confidences = self._compute_stance_confidences(window)
            for pair, confidence in zip(window.targets, confidences, strict=True):
                candidate = (confidence, index)
                best_windows[pair] = max(best_windows.get(pair, candidate), candidate)
        return [
            WindowEncoding(
                text_ids,
                {pair: ids for pair, ids in targets.items() if best_windows[pair][1] == index},
            )
            for index, (text_ids, targets) in enumerate(windows)
        ]

    def _compute_stance_confidences(self, window: WindowEncoding) -> list[float]:
        sequences, _ = self.query_encoder.build_sequences([window])
        probabilities = self.head(self.encode(sequences))["logits"].softmax(1)
        if self.no_stance_index is None:
            return probabilities.amax(1).tolist()
        return (1 - probabilities[:, self.no_stance_index]).tolist()
