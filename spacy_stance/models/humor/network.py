"""The AMTL-Humor network, which maps texts to the outputs of its tasks."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self, override

import numpy as np
import torch
from torch import Tensor

from spacy_stance.encoder.engines.engine import Engine
from spacy_stance.encoder.engines.hardware import select_precision
from spacy_stance.errors import InputError, ModelError
from spacy_stance.models.humor.heads import HeadEnsemble
from spacy_stance.models.humor.vector_cache import VectorBatches, VectorCache
from spacy_stance.models.network import TextNetwork
from spacy_stance.models.objectives import TensorDict
from spacy_stance.models.pooling import WindowBatch
from spacy_stance.models.spec import NetworkSpec
from spacy_stance.nn.amtl import RATING_INDICES, TASKS
from spacy_stance.records import CATEGORIES, MAX_RATING
from spacy_stance.text.normalization import normalize_text
from spacy_stance.text.obfuscation import deobfuscate_text
from spacy_stance.text.preprocessing import preprocess_rater_text, uses_preprocessing
from spacy_stance.text.sequences import EncodedSequence, build_text_sequence
from spacy_stance.text.tweets import normalize_tweet

DEOBFUSCATION_SETTING = "reads_disguises"
"""The key in `spec.settings` for whether obfuscated spellings are restored before tokenization."""
LANGUAGES_SETTING = "languages"
"""The key in `spec.settings` that lists the codes of the supported languages."""
WINDOW_TOKENS = 80
"""The window size: approximately the maximum token count in the HaHackathon training data."""


class HumorNetwork(TextNetwork):
    """An encoder with one head, or with the heads of an ensemble."""

    def __init__(self, spec: NetworkSpec, tokenizer_files: dict[str, bytes]) -> None:
        super().__init__(spec, tokenizer_files)
        hidden_size = self.encoder.config.hidden_size
        self.members = HeadEnsemble.from_settings(hidden_size, spec.settings["heads"])
        self.cache: VectorCache | None = None

    @classmethod
    def from_members(cls, networks: Sequence[Self]) -> Self:
        """Return an ensemble with one encoder and the heads of all `networks`.

        Args:
            networks: Trained networks with the same frozen encoder and the same preprocessing.
        """
        encoder_keys = {
            (
                network.spec.backbone_checksum,
                network.encoder.config.num_hidden_layers,
                network.spec.settings.get(DEOBFUSCATION_SETTING),
                uses_preprocessing(network.spec.settings),
                len(network.spec.labels),
            )
            for network in networks
        }
        if len(encoder_keys) > 1 or any(n.spec.settings["tune"] != "none" for n in networks):
            raise ModelError(
                "An ensemble runs one encoder, so train all its members with the same `encoder`, "
                '`layers`, `preprocessing` and `read_disguises`, and with `tune = "none"`. '
                "Set `abuse_features` for all of them, or for none."
            )
        first = networks[0]
        head_settings = [head for network in networks for head in network.spec.settings["heads"]]
        spec = replace(first.spec, settings=first.spec.settings | {"heads": head_settings})
        ensemble = cls(spec, first.tokenizer_files)
        ensemble.encoder = first.encoder
        ensemble.members = HeadEnsemble(head for network in networks for head in network.members)
        ensemble.mark_weights_changed()
        return ensemble

    def enable_deobfuscation(self) -> None:
        """Enable deobfuscation of all inputs. The network must be trained afterwards."""
        self.spec.settings[DEOBFUSCATION_SETTING] = True

    def add_abuse_branch(self, feature_count: int) -> None:
        """Give each head an untrained `AbuseBranch`. An existing abuse branch is kept.

        Args:
            feature_count: The branch's feature count.
        """
        if self.spec.labels == [*TASKS, *CATEGORIES]:
            return
        heads = [head | {"abuse_features": feature_count} for head in self.spec.settings["heads"]]
        members = HeadEnsemble.from_settings(self.encoder.config.hidden_size, heads)
        members.load_state_dict(self.members.state_dict(), strict=False)
        self.members = members.to(self.device).eval()
        self.spec.settings["heads"] = heads
        self.spec.labels = [*TASKS, *CATEGORIES]
        self.mark_weights_changed()

    def freeze_parameters(self, trainable: Literal["head", "abuse"]) -> None:
        """Restrict further training of this object. A saved copy is fully trainable again.

        Args:
            trainable: "head" freezes the encoder, and "abuse" also freezes the paper's branches.
        """
        if trainable == "abuse" and any(head.abuse is None for head in self.members):
            raise InputError('`trainable = "abuse"` needs an abuse branch. Set `abuse_features`.')
        self.is_encoder_frozen = True
        for head in self.members:
            head.trains_only_abuse = trainable == "abuse"

    def enable_cache(self, directory: Path) -> None:
        """Cache the frozen encoder's output on disk, reusing existing entries.

        Args:
            directory: The cache directory. Each encoder has a subdirectory, and another for int8.
        """
        if not self.is_encoder_frozen:
            raise InputError(
                '`cache` requires a frozen encoder. Set `tune = "none"` or `trainable`, or '
                "remove `cache`."
            )
        if self.precision == "auto":  # "auto" may change from int8 to floats during training.
            self.precision = select_precision(self.device, can_export=False)
            self.reset_engine()
        digest = hashlib.sha256(self.spec.backbone_checksum.encode())
        for parameter in self.encoder.parameters():
            if parameter.requires_grad:
                digest.update(parameter.numpy(force=True).tobytes())
        name = f"{digest.hexdigest()[:16]}-{self.encoder.config.num_hidden_layers}"
        suffix = "-int8" if self.precision == "int8" else ""
        self.cache = VectorCache(Path(directory, name + suffix), self.device)

    @override
    def prepare_batch(self, inputs: Sequence[str]) -> WindowBatch[EncodedSequence]:
        """Preprocess and tokenize texts, with one token sequence for each window.

        Args:
            inputs: The input texts.
        """
        window_size = min(WINDOW_TOKENS, self.encoder.config.max_tokens - 2)
        texts = [self._preprocess_text(text) for text in inputs]
        sequences = [
            [build_text_sequence(self.tokenizer, window) for window in windows]
            for windows in self.tokenizer.encode_windows(texts, window_size, window_size // 4)
        ]
        return WindowBatch(sequences, self.device)

    def forward(self, windows: WindowBatch[EncodedSequence]) -> TensorDict:
        """Return the head's outputs for training.

        Args:
            windows: The result of `prepare_batch`.
        """
        if self.is_encoder_frozen:
            vectors = self._encode_with_frozen_encoder(windows.items)
        else:
            vectors = list(self.encode(windows.items).split(windows.lengths.tolist()))
        return self.members(windows, vectors, self.precision)

    def predict_uncalibrated_outputs(self, inputs: Sequence[str]) -> Tensor:
        """Return (heads, texts, outputs) uncalibrated outputs, from one pass of the encoder.

        Args:
            inputs: The input texts.
        """
        windows = self.prepare_batch(inputs)
        batches = self._iter_vector_batches(windows.items)
        return self.members.predict_uncalibrated_outputs(windows, batches, self.precision)

    @override
    def predict_probe_texts(self, engine: Engine, texts: Sequence[str]) -> np.ndarray:
        windows = self.prepare_batch(texts)
        batches = _encode_sequences(engine, windows.items)
        outputs = self.members.predict_uncalibrated_outputs(windows, batches, self.precision)
        scores = self.members.pool_scores(outputs).cpu().numpy()
        # Each score is scaled to [0, 1], and treated as a distribution over two classes.
        scores[:, RATING_INDICES] /= MAX_RATING
        fractions = scores.reshape(-1, 1)
        return np.hstack([fractions, 1 - fractions])

    def compute_token_vectors(self, texts: Sequence[str]) -> list[Tensor]:
        """Return the (tokens, hidden size) vectors of each text, with its windows concatenated.

        Args:
            texts: The texts to encode.
        """
        windows = self.prepare_batch(texts)
        vectors = iter(self._encode_with_frozen_encoder(windows.items))
        window_counts = windows.segment_ids.bincount().tolist()
        return [torch.cat([next(vectors) for _ in range(count)]) for count in window_counts]

    def _preprocess_text(self, text: str) -> str:
        if uses_preprocessing(self.spec.settings):
            text = preprocess_rater_text(text)
        if self.spec.settings.get(DEOBFUSCATION_SETTING):
            text = normalize_text(deobfuscate_text(text, self.tokenizer.is_word))
        return normalize_tweet(text)

    @torch.no_grad()
    def _encode_with_frozen_encoder(self, sequences: Sequence[EncodedSequence]) -> list[Tensor]:
        vectors_by_index: dict[int, Tensor] = {}
        for indices, vectors in self._iter_vector_batches(sequences):
            vectors_by_index.update(zip(indices, vectors, strict=True))
        return [vectors_by_index[index] for index in range(len(sequences))]

    def _iter_vector_batches(self, sequences: Sequence[EncodedSequence]) -> VectorBatches:
        def encode(misses: Sequence[EncodedSequence]) -> VectorBatches:
            return _encode_sequences(self.engine, misses)  # Only a cache miss builds the engine.

        return self.cache.iter_batches(sequences, encode) if self.cache else encode(sequences)


def _encode_sequences(engine: Engine, sequences: Sequence[EncodedSequence]) -> VectorBatches:
    for indices, hidden_states in engine.encode_batches(sequences):
        yield indices, hidden_states.split([len(sequences[index]) for index in indices])
