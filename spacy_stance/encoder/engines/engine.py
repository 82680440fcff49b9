"""The inference engine: length batching, out-of-memory retries and KV cache reuse."""

import copy
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from spacy_stance.encoder.engines.hardware import DTYPES
from spacy_stance.encoder.engines.process_settings import limit_kernel_caches
from spacy_stance.encoder.interface import EarlyExitFilter, Encoder, KeyValueCache
from spacy_stance.encoder.lora import LoRALinear
from spacy_stance.errors import ModelError
from spacy_stance.records import Precision
from spacy_stance.text.sequences import (
    EncodedSequence,
    batch_indices_by_length,
    compute_target_ranges,
)

EncodedBatches = Iterator[tuple[list[int], Tensor]]
"""For each batch, the indices of its sequences and their (outputs, hidden_size) states.

The states omit the outputs of the targets that exited early.
"""

BATCH_TOKENS = {"cpu": 2048, "cuda": 32768, "mps": 8192}
"""The maximum number of tokens in a batch, padding included, by device type."""


class Engine:
    """Runs batched or KV-cached inference with an encoder.

    Args:
        encoder: A copy from `replace_modules`, whose linear layers are optimized for inference.
        precision: The number format of the encoder's linear layers.
        autocast: Whether to run under `torch.autocast`, for modules that do not cast their inputs.
    """

    def __init__(self, encoder: Encoder, precision: Precision, *, autocast: bool = False) -> None:
        self.precision = precision
        self._encoder = encoder
        self._autocast = autocast
        self._device = encoder.device
        self._batch_tokens = BATCH_TOKENS[self._device.type]
        self._prefix_caches: dict[tuple[int, ...], KeyValueCache] = {}

    def encode_batches(
        self, sequences: Sequence[EncodedSequence], early_exit: EarlyExitFilter | None = None
    ) -> EncodedBatches:
        """Encode sequences in batches of similar length.

        On a GPU out-of-memory error, the token limit is halved for the retry and later batches.

        Args:
            sequences: The sequences to encode.
            early_exit: Selects the targets of `sequences` that continue at each exit.

        Raises:
            ModelError: A single sequence does not fit in the device's memory.
        """
        target_ranges = compute_target_ranges(sequences)
        pending = self._plan_batches(sequences, range(len(sequences)))
        while pending:
            batch = [sequences[index] for index in pending[0]]
            batch_exit = bind_target_indices(early_exit, [target_ranges[i] for i in pending[0]])
            try:
                hidden_states = self._encode_batch(batch, None, batch_exit)
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise ModelError(
                        f"The device '{self._device}' has too little free memory for one sequence "
                        f"of {len(batch[0])} tokens. Set `device='cpu'`."
                    ) from error
                self._batch_tokens = len(batch) * len(batch[-1]) // 2
                pending = self._plan_batches(sequences, list(chain(*pending)))
                continue
            yield pending.popleft(), hidden_states

    def encode_with_cache(
        self, sequences: Sequence[EncodedSequence], early_exit: EarlyExitFilter | None = None
    ) -> EncodedBatches:
        """Encode sequences one at a time, reusing the KV caches of the previous call.

        Args:
            sequences: The sequences to encode, in the read-once encoding. Their shared prefixes
                stay cached until the next call.
            early_exit: Selects the targets of `sequences` that continue at each exit.
        """
        caches = {}
        target_ranges = compute_target_ranges(sequences)
        for index, sequence in enumerate(sequences):
            prefix = tuple(sequence.input_ids[: sequence.prefix_length])
            caches[prefix] = self._prefix_caches.get(prefix, [])
            batch_exit = bind_target_indices(early_exit, [target_ranges[index]])
            yield [index], self._encode_batch([sequence], caches[prefix], batch_exit)
        self._prefix_caches = caches

    def _plan_batches(
        self, sequences: Sequence[EncodedSequence], indices: Sequence[int]
    ) -> deque[list[int]]:
        """Group `indices` into batches by sequence length, using a stable sort."""
        batches = batch_indices_by_length(
            [len(sequences[index]) for index in indices], self._batch_tokens
        )
        return deque([indices[position] for position in batch] for batch in batches)

    def _encode_batch(
        self,
        sequences: Sequence[EncodedSequence],
        cache: KeyValueCache | None,
        early_exit: EarlyExitFilter | None,
    ) -> Tensor:
        with limit_kernel_caches():
            if not self._autocast:
                return self._encoder(sequences, cache, early_exit)
            with torch.autocast(self._device.type, DTYPES[self.precision]):
                return self._encoder(sequences, cache, early_exit)


def bind_target_indices(
    early_exit: EarlyExitFilter | None, target_ranges: Sequence[range]
) -> EarlyExitFilter | None:
    """Return a filter for one batch, which maps the batch's target indices to those of the input.

    Args:
        early_exit: The filter for the whole input, or None.
        target_ranges: The input's target indices for each sequence of the batch.
    """
    if early_exit is None:
        return None
    targets = list(chain(*target_ranges))
    return lambda depth, pooled, indices: early_exit(depth, pooled, [targets[i] for i in indices])


def find_lora_linears(encoder: Encoder) -> list[LoRALinear]:
    """Return the `LoRALinear` layers of `encoder`, which an engine replaces.

    Args:
        encoder: The encoder to search.
    """
    return [module for module in encoder.modules() if isinstance(module, LoRALinear)]


def replace_modules[E: Encoder, M: nn.Module](encoder: E, replacements: Mapping[M, nn.Module]) -> E:
    """Return an eval-mode copy of `encoder` with `replacements`, sharing all other weights.

    Args:
        encoder: The encoder to copy.
        replacements: The new module for each submodule to replace.
    """
    # `deepcopy` treats each entry of its memo as already copied.
    memo: dict[int, object] = {id(parameter): parameter for parameter in encoder.parameters()}
    return copy.deepcopy(encoder, memo | {id(old): new for old, new in replacements.items()}).eval()
