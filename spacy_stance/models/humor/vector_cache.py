"""A disk cache of a frozen encoder's token vectors, so that each text is encoded only once."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from uuid import uuid4

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from spacy_stance.encoder.engines.engine import BATCH_TOKENS
from spacy_stance.files import write_atomically
from spacy_stance.text.sequences import EncodedSequence, batch_indices_by_length

VectorBatches = Iterator[tuple[list[int], Sequence[Tensor]]]
"""For each batch, the sequence indices and each sequence's (tokens, hidden size) vectors."""


class VectorCache:
    """Token vectors in fp16, keyed by a hash of the sequence's input ids.

    Args:
        directory: The cache directory. Each encoder needs a separate directory.
        device: The device of the returned vectors.
    """

    def __init__(self, directory: Path, device: torch.device) -> None:
        self._directory = directory
        self._device = device
        self._vectors: dict[str, Tensor] = {}
        for path in directory.glob("*.safetensors"):
            self._vectors |= load_file(path)

    def iter_batches(
        self,
        sequences: Sequence[EncodedSequence],
        encode: Callable[[Sequence[EncodedSequence]], VectorBatches],
    ) -> VectorBatches:
        """Yield the vectors of `sequences`, after encoding and storing the cache misses.

        Args:
            sequences: The token sequences.
            encode: The function that encodes the cache misses.
        """
        keys = [_compute_cache_key(sequence) for sequence in sequences]
        misses = {
            key: sequence
            for key, sequence in zip(keys, sequences, strict=True)
            if key not in self._vectors
        }
        if misses:
            self._store_vectors(list(misses), encode(list(misses.values())))
        lengths = [len(sequence) for sequence in sequences]
        for indices in batch_indices_by_length(lengths, BATCH_TOKENS[self._device.type]):
            yield indices, [self._vectors[keys[index]].to(self._device) for index in indices]

    def _store_vectors(self, keys: Sequence[str], batches: VectorBatches) -> None:
        new_vectors = {
            keys[index]: vectors.to("cpu", torch.half, copy=True)
            for batch in batches
            for index, vectors in zip(*batch, strict=True)
        }
        self._directory.mkdir(parents=True, exist_ok=True)
        with write_atomically(self._directory / f"{uuid4().hex}.safetensors") as temporary_path:
            save_file(new_vectors, temporary_path)
        self._vectors |= new_vectors


def _compute_cache_key(sequence: EncodedSequence) -> str:
    return hashlib.sha256(str(sequence.input_ids).encode()).hexdigest()[:32]
