"""Multi-head self-attention, with DeBERTa's disentangled relative positions (He et al. 2021).

In tensor shapes, B is the number of groups in an `AttentionGrid`, Q and L are its padded query and
key lengths, and R is the number of relative position buckets that occur in the batch.
"""

import torch
from torch import Tensor, nn

from spacy_stance.encoder.config import FastEncoderConfig
from spacy_stance.encoder.fast.packed_batch import AttentionGrid, AttentionIndices


class SelfAttention(nn.Module):
    """softmax((q·k + q·K[d] + k·Q[d]) × scale) v, where d is the distance from query to key.

    K and Q are the relative position embeddings. They are constant, and so are stored already
    projected. An encoder with absolute positions omits the K and Q terms.

    Args:
        config: The encoder's architecture.
    """

    def __init__(self, config: FastEncoderConfig) -> None:
        super().__init__()
        self.head_count = config.num_attention_heads
        head_size = config.hidden_size // self.head_count
        self.scale = (head_size * (3 if config.position_buckets else 1)) ** -0.5
        self.position_keys = self.position_queries = None
        if config.position_buckets:
            shape = (self.head_count, 2 * config.position_buckets, head_size)
            self.position_keys = nn.Parameter(torch.empty(shape), requires_grad=False)
            self.position_queries = nn.Parameter(torch.empty(shape), requires_grad=False)

    def forward(self, qkv: Tensor, indices: AttentionIndices) -> Tensor:
        """Return the attention output, (queries, hidden_size).

        With two grids, each has its own softmax, and the outputs are weighted by their sums of
        exponentials. That equals one softmax over the keys of both grids.

        Args:
            qkv: (tokens, 3 × hidden_size) the projected queries, keys and values.
            indices: The attention indices of the queries and their keys.
        """
        q, k, v = qkv.unflatten(1, (3, self.head_count, -1)).unbind(1)
        sequence_grid, target_grid, target_queries = indices
        scores = self._compute_scores(q, k, sequence_grid)
        weights = scores.softmax(-1)
        output = _apply_weights(weights, v, sequence_grid)
        if target_grid is not None and target_queries is not None:
            target_scores = self._compute_scores(q, k, target_grid)
            target_weights = target_scores.softmax(-1)
            log_odds = (
                _compute_logsumexp(target_scores, target_weights, target_grid)
                - _compute_logsumexp(scores, weights, sequence_grid)[target_queries]
            )
            target_output = _apply_weights(target_weights, v, target_grid)
            prefix_output = output[target_queries]
            merged = prefix_output + log_odds.sigmoid() * (target_output - prefix_output)
            output = output.index_copy(0, target_queries, merged.to(output.dtype))
        return output.flatten(1)

    def _compute_scores(self, q: Tensor, k: Tensor, grid: AttentionGrid) -> Tensor:
        """Return (heads, B, Q, L) masked scores of `q` and `k`, each (tokens, heads, head_size)."""
        q = _pad_tokens(q, grid.queries) * self.scale
        k = _pad_tokens(k, grid.keys)
        scores = q @ k.mT + grid.mask.to(q.dtype)
        if self.position_keys is not None and self.position_queries is not None:
            keys = self.position_keys[:, grid.buckets]
            queries = self.position_queries[:, grid.buckets] * self.scale
            scores += _compute_position_scores(q, keys, grid.query_buckets).view_as(scores)
            scores += _compute_position_scores(k, queries, grid.key_buckets).view_as(scores)
        return scores


def _apply_weights(weights: Tensor, v: Tensor, grid: AttentionGrid) -> Tensor:
    """Return (queries, heads, head_size) sums of `v`, weighted by `weights` (heads, B, Q, L)."""
    return _unpad_queries(weights.to(v.dtype) @ _pad_tokens(v, grid.keys), grid)


def _compute_logsumexp(scores: Tensor, weights: Tensor, grid: AttentionGrid) -> Tensor:
    """Return (queries, heads, 1) log Σ exp(`scores`), reusing their softmax `weights`."""
    max_scores = scores.amax(-1, keepdim=True).float()
    return _unpad_queries(max_scores - weights.amax(-1, keepdim=True).float().log(), grid)


def _unpad_queries(padded: Tensor, grid: AttentionGrid) -> Tensor:
    """Map `padded` (heads, B, Q, size) to (queries, heads, size), dropping the padding."""
    return padded.flatten(1, 2).transpose(0, 1).index_select(0, grid.query_cells)


def _pad_tokens(packed: Tensor, indices: Tensor) -> Tensor:
    """Gather `packed` (tokens, heads, size) at `indices` (B, L) into (heads, B, L, size)."""
    gathered = packed.index_select(0, indices.flatten())
    return gathered.transpose(0, 1).contiguous().unflatten(1, indices.shape)


def _compute_position_scores(content: Tensor, embeddings: Tensor, indices: Tensor) -> Tensor:
    """Return (heads, N) dot products of content vectors and relative position embeddings.

    Args:
        content: (heads, B, L, head_size) queries or keys.
        embeddings: (heads, R, head_size) one embedding for each bucket.
        indices: (N,) the products to return, as indices into the flattened (B, L, R) table.
    """
    products = content.flatten(1, 2) @ embeddings.mT.to(content.dtype)
    return products.flatten(1).gather(1, indices.expand(content.shape[0], -1))
