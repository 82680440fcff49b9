"""Sequence packing, and the attention indices that all layers of a batch share.

Linear layers run on the packed tokens of all sequences, without padding. Only attention needs a
padded grid, and `AttentionIndices` holds the gather indices into and out of that grid.

A target attends only to the shared prefix and to itself. When sequences have many targets, most of
one grid would be masked, so two grids are used: one from every token to the prefix, and one within
each target.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from spacy_stance.encoder.config import FastEncoderConfig
from spacy_stance.text.sequences import EncodedSequence

type _IndexArray = NDArray[np.int64]

MASKED_SCORE = -1e4
"""The additive attention mask of a key that the query must not attend to."""
_MIN_TARGET_TOKENS_FOR_TWO_GRIDS = 64
"""The minimum mean number of target tokens per sequence for using two attention grids."""
_MAX_ENUMERATED_PAIRS = 400
"""The maximum number of query-key pairs per group for enumerating their distances."""


class AttentionGrid(NamedTuple):
    """Padded attention in B groups, each from up to Q queries to up to L keys.

    Attributes:
        keys: (B, L) the packed index of each key.
        queries: (B, Q) the packed index of each query.
        query_cells: The indices into the flattened `queries` that are not padding.
        mask: (B, Q, L) 0 where the query attends to the key, and otherwise `MASKED_SCORE`.
        buckets: (R,) the relative position buckets that occur in this batch.
        query_buckets: (B × Q × L,) each query-key pair's index into a flattened (B, Q, R) table.
        key_buckets: (B × Q × L,) each query-key pair's index into a flattened (B, L, R) table.
    """

    keys: Tensor
    queries: Tensor
    query_cells: Tensor
    mask: Tensor
    buckets: Tensor
    query_buckets: Tensor
    key_buckets: Tensor


class AttentionIndices(NamedTuple):
    """The attention grids of a set of queries.

    Attributes:
        sequence_grid: One group for each sequence. With a `target_grid`, its keys are only the
            sequence's shared prefix.
        target_grid: One group for each target, whose keys are that target's tokens.
        target_queries: The index of each query of `target_grid` among those of `sequence_grid`.
    """

    sequence_grid: AttentionGrid
    target_grid: AttentionGrid | None = None
    target_queries: Tensor | None = None


class PackedBatch:
    """Sequences concatenated into flat tensors. No method synchronizes with the device.

    Args:
        sequences: The sequences to pack.
        config: The encoder's architecture.
        device: The device of the tensors.
    """

    def __init__(
        self, sequences: Sequence[EncodedSequence], config: FastEncoderConfig, device: torch.device
    ) -> None:
        self._sequences = sequences
        self._config = config
        self._device = device
        self._offsets = np.cumsum([0, *map(len, sequences)]).tolist()
        self._block_ids = _concatenate_lists([s.block_ids for s in sequences])
        self._position_ids = _concatenate_lists([s.position_ids for s in sequences])
        self.input_ids = self.to_tensor(_concatenate_lists([s.input_ids for s in sequences]))
        self.position_ids = self.to_tensor(self._position_ids)
        self.token_type_ids = self.to_tensor(
            _concatenate_lists([s.token_type_ids for s in sequences])
        )

    def to_tensor(self, values: ArrayLike) -> Tensor:
        """Return an int64 tensor on the batch's device.

        Args:
            values: The integers to convert.
        """
        tensor = torch.from_numpy(np.asarray(values, dtype=np.int64))
        # Only CUDA guarantees that a non-blocking copy has read pageable memory when it returns.
        return tensor.to(self._device, non_blocking=self._device.type == "cuda")

    def to_packed_indices(self, token_indices: Sequence[Sequence[int]]) -> list[list[int]]:
        """Convert indices within each sequence to indices within the packed batch.

        Args:
            token_indices: Token indices for each sequence.
        """
        pairs = zip(token_indices, self._offsets, strict=False)
        return [[offset + index for index in indices] for indices, offset in pairs]

    def build_attention_indices(self, query_indices: Sequence[Sequence[int]]) -> AttentionIndices:
        """Return the attention grids of a set of queries.

        Args:
            query_indices: For each sequence, the indices of the tokens that are queries.
        """
        queries = self.to_packed_indices(query_indices)
        prefix_lengths = [sequence.prefix_length for sequence in self._sequences]
        target_token_count = len(self._block_ids) - sum(prefix_lengths)
        min_token_count = _MIN_TARGET_TOKENS_FOR_TWO_GRIDS * len(self._sequences)
        # Training uses one grid, since merging two has no exact gradient in bf16.
        if torch.is_grad_enabled() or target_token_count < min_token_count:
            keys = self.to_packed_indices([range(len(sequence)) for sequence in self._sequences])
            return AttentionIndices(self._build_grid(queries, keys))
        query_index_by_token = {token: index for index, token in enumerate(chain(*queries))}
        prefix_keys = self.to_packed_indices([range(length) for length in prefix_lengths])
        target_keys = self.get_target_tokens()
        target_queries = [
            [t for t in tokens if t in query_index_by_token] for tokens in target_keys
        ]
        return AttentionIndices(
            self._build_grid(queries, prefix_keys),
            self._build_grid(target_queries, target_keys),
            self.to_tensor([query_index_by_token[token] for token in chain(*target_queries)]),
        )

    def get_target_tokens(self) -> list[list[int]]:
        """Return the packed indices of each target's tokens, in batch order."""
        blocks = groupby(range(len(self._block_ids)), self._block_ids.tolist().__getitem__)
        return [list(tokens) for block_id, tokens in blocks if block_id]

    def _build_grid(
        self, queries: Sequence[Sequence[int]], keys: Sequence[Sequence[int]]
    ) -> AttentionGrid:
        padded_queries, is_query = _pad_groups(queries)
        padded_keys, is_key = _pad_groups(keys)
        key_blocks = self.to_tensor(np.where(is_key, self._block_ids[padded_keys], -1))[:, None]
        query_blocks = self.to_tensor(self._block_ids[padded_queries])[..., None]
        is_attended = (key_blocks == 0) | (key_blocks == query_blocks)
        return AttentionGrid(
            self.to_tensor(padded_keys),
            self.to_tensor(padded_queries),
            self.to_tensor(np.flatnonzero(is_query)),
            ~is_attended * MASKED_SCORE,
            *self._build_bucket_indices(
                self._position_ids[padded_queries], self._position_ids[padded_keys]
            ),
        )

    def _build_bucket_indices(
        self, query_positions: _IndexArray, key_positions: _IndexArray
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the `buckets`, `query_buckets` and `key_buckets` of an `AttentionGrid`."""
        if not self._config.position_buckets:
            return (self.input_ids.new_zeros(0),) * 3
        table = _build_bucket_table(self._config.position_buckets, self._config.max_tokens)
        query_positions = query_positions + self._config.max_tokens  # the table's origin
        buckets = np.unique(table[_compute_distances(query_positions, key_positions)])
        distances = (
            self.to_tensor(query_positions)[..., None] - self.to_tensor(key_positions)[:, None]
        )
        bucket_indices = self.to_tensor(np.searchsorted(buckets, table))[distances]

        def compute_offsets(positions: _IndexArray) -> Tensor:
            return self.to_tensor(np.arange(positions.size).reshape(positions.shape) * len(buckets))

        query_buckets = compute_offsets(query_positions)[..., None] + bucket_indices
        key_buckets = compute_offsets(key_positions)[:, None] + bucket_indices
        return self.to_tensor(buckets), query_buckets.flatten(), key_buckets.flatten()


def _concatenate_lists(lists: Sequence[Sequence[int]]) -> _IndexArray:
    return np.fromiter(chain.from_iterable(lists), dtype=np.int64)


def _pad_groups(groups: Sequence[Sequence[int]]) -> tuple[_IndexArray, NDArray[np.bool]]:
    """Pad each group with its first element. Also return a mask that is False for padding."""
    lengths = np.array([len(group) for group in groups])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.repeat([[group[0]] for group in groups], lengths.max(), axis=1)
    padded[mask] = _concatenate_lists(groups)
    return padded, mask


def _compute_distances(query_positions: _IndexArray, key_positions: _IndexArray) -> _IndexArray:
    """Return the query-key distances or, for large groups, a range that contains them all.

    The range is faster to compute than the distance of every pair.
    """
    if query_positions.shape[1] * key_positions.shape[1] <= _MAX_ENUMERATED_PAIRS:
        return query_positions[..., None] - key_positions[:, None]
    min_distance = query_positions.min() - key_positions.max()
    max_distance = query_positions.max() - key_positions.min()
    return np.arange(min_distance, max_distance + 1)


@cache
def _build_bucket_table(bucket_count: int, max_tokens: int) -> _IndexArray:
    """Return DeBERTa's bucket of each distance from -`max_tokens` to `max_tokens`.

    Buckets are exact up to half of `bucket_count`, and logarithmic beyond.
    """
    distances = np.arange(-max_tokens, max_tokens + 1)
    max_exact = bucket_count // 2
    log_distances = np.log(np.maximum(abs(distances), max_exact) / max_exact)
    fractions = log_distances / math.log((max_tokens - 1) / max_exact)
    log_buckets = max_exact + np.ceil(fractions * (max_exact - 1)).astype(np.int64)
    table = np.where(abs(distances) <= max_exact, distances, np.sign(distances) * log_buckets)
    return (table + bucket_count).clip(0, 2 * bucket_count - 1)
