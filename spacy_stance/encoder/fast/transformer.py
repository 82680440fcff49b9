"""`FastEncoder`: BERT, RoBERTa and DeBERTa-v3, with the outputs of `transformers` at lower cost.

It runs no linear layer on padding, computes the last layer only for the requested tokens, reuses a
text's encoding through a key-value cache, and lets targets exit early.
"""

from collections.abc import Sequence
from itertools import accumulate, chain, compress, pairwise, starmap
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spacy_stance.encoder.config import FastEncoderConfig, FineTuningConfig, HFConfig
from spacy_stance.encoder.fast.attention import SelfAttention
from spacy_stance.encoder.fast.conversion import convert_hf_state_dict
from spacy_stance.encoder.fast.packed_batch import AttentionIndices, PackedBatch
from spacy_stance.encoder.interface import EarlyExitFilter, Encoder, KeyValueCache
from spacy_stance.encoder.lora import LoRALinear
from spacy_stance.text.sequences import EncodedSequence, compute_target_ranges, filter_targets


class Embeddings(nn.Module):
    """The layer-normalized sum of a token's word, position and token type embeddings.

    Args:
        config: The encoder's architecture.
        trainable: Whether the embedding tables require gradients.
    """

    def __init__(self, config: FastEncoderConfig, *, trainable: bool) -> None:
        super().__init__()

        def create_table(size: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(size, config.hidden_size), requires_grad=trainable)

        self.words = create_table(config.vocab_size)
        self.positions = None if config.position_buckets else create_table(config.max_tokens)
        self.types = create_table(config.type_vocab_size) if config.type_vocab_size else None
        self.norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    def forward(self, batch: PackedBatch) -> Tensor:
        """Return the (tokens, hidden_size) embeddings of `batch`."""
        embeddings = self.words[batch.input_ids].float()
        if self.positions is not None:
            embeddings = embeddings + self.positions[batch.position_ids]
        if self.types is not None:
            embeddings = embeddings + self.types[batch.token_type_ids]
        return self.norm(embeddings)


class EncoderLayer(nn.Module):
    """Self-attention and a feed-forward block, each with a residual connection and a layer norm.

    Args:
        config: The encoder's architecture.
        rank: The LoRA rank of the linear layers, or 0 for no adapter.
    """

    def __init__(self, config: FastEncoderConfig, *, rank: int) -> None:
        super().__init__()
        hidden_size, intermediate_size = config.hidden_size, config.intermediate_size
        self.qkv = LoRALinear(hidden_size, 3 * hidden_size, rank=rank)
        self.attention = SelfAttention(config)
        self.attention_output = LoRALinear(hidden_size, hidden_size, rank=rank)
        self.attention_norm = nn.LayerNorm(hidden_size, config.layer_norm_eps)
        self.intermediate = LoRALinear(hidden_size, intermediate_size, rank=rank, gelu=True)
        self.output = LoRALinear(intermediate_size, hidden_size, rank=rank)
        self.output_norm = nn.LayerNorm(hidden_size, config.layer_norm_eps)
        self.dropout = nn.Dropout(0.0)

    def forward(self, hidden_states: Tensor, qkv: Tensor, indices: AttentionIndices) -> Tensor:
        """Return the queries' next hidden states, (queries, hidden_size).

        Args:
            hidden_states: (queries, hidden_size) the residual input.
            qkv: (tokens, 3 × hidden_size) the output of `self.qkv`, cached tokens included.
            indices: The attention indices of the queries and their keys.
        """
        attention_output = self.attention_output(self.attention(qkv, indices))
        hidden_states = self.attention_norm(hidden_states + self.dropout(attention_output))
        feed_forward_output = self.output(self.intermediate(hidden_states))
        return self.output_norm(hidden_states + self.dropout(feed_forward_output))


class LayerStack(nn.ModuleList):
    """The encoder layers. The int8 engine replaces this module by an `OnnxLayerStack`."""

    def forward(
        self,
        hidden_states: Tensor,
        attention: AttentionIndices,
        last_layer_attention: AttentionIndices,
        output_indices: Tensor,
        cache_indices: Tensor,
        cache: KeyValueCache | None,
        layer_range: range,
    ) -> tuple[Tensor, KeyValueCache]:
        """Run the layers in `layer_range` on `hidden_states`.

        Args:
            hidden_states: (tokens, hidden_size) the input, without the cached tokens.
            attention: The attention indices of every layer but the last in `layer_range`.
            last_layer_attention: The attention indices of the last layer in `layer_range`.
            output_indices: The tokens of `hidden_states` whose final states are returned.
            cache_indices: The tokens of `hidden_states` whose cache entries are returned.
            cache: One entry per layer in `layer_range`. Cached tokens precede `hidden_states`.
            layer_range: The indices of the layers to run.

        Returns:
            The (outputs, hidden_size) final states, and the new key-value cache.
        """
        new_cache = []
        for step, layer_index in enumerate(layer_range):
            layer = self[layer_index]
            assert isinstance(layer, EncoderLayer)
            qkv = layer.qkv(hidden_states)
            new_cache.append(qkv.index_select(0, cache_indices))
            if cache is not None:
                qkv = torch.cat([cache[step], qkv])
            if layer_index < layer_range[-1]:
                hidden_states = layer(hidden_states, qkv, attention)
            else:
                hidden_states = layer(hidden_states[output_indices], qkv, last_layer_attention)
        return hidden_states, new_cache


class FastEncoder(Encoder):
    """A transformer encoder over packed sequences.

    Args:
        config: The architecture.
        fine_tuning: Which parameters are trainable.
    """

    supports_read_once = True
    config: FastEncoderConfig

    def __init__(self, config: FastEncoderConfig, fine_tuning: FineTuningConfig) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config, trainable=fine_tuning.train_embeddings)
        self.layers = LayerStack(
            EncoderLayer(config, rank=fine_tuning.get_lora_rank(layer_index))
            for layer_index in range(config.num_hidden_layers)
        )
        if fine_tuning.frozen_layers:
            for module in (self.embeddings, *list(self.layers)[: fine_tuning.frozen_layers]):
                module.requires_grad_(False)
        if fine_tuning.tune == "none":
            self.requires_grad_(False)

    @property
    def stages(self) -> list[range]:
        """The consecutive layer ranges that the early exits separate."""
        depths = (0, *self.early_exit_depths, self.config.num_hidden_layers)
        return list(starmap(range, pairwise(depths)))

    def forward(
        self,
        sequences: Sequence[EncodedSequence],
        cache: KeyValueCache | None = None,
        early_exit: EarlyExitFilter | None = None,
    ) -> Tensor:
        """See `Encoder.forward`."""
        batch = PackedBatch(sequences, self.config, self.device)
        cached_length = len(cache[0]) if cache else 0
        attention = batch.build_attention_indices([range(cached_length, len(s)) for s in sequences])
        fills_cache = cache is not None and not cached_length
        cache_indices = batch.to_tensor(range(sequences[0].prefix_length if fills_cache else 0))
        states = self.embeddings(batch)[cached_length:]
        new_cache: KeyValueCache = []

        def run_stage(layer_range: range, states: Tensor, last: AttentionIndices) -> Tensor:
            grid = last.sequence_grid
            output_indices = grid.queries.flatten()[grid.query_cells] - cached_length
            stage_cache = cache[layer_range.start : layer_range.stop] if cache else None
            states, entries = self.layers(
                states, attention, last, output_indices, cache_indices, stage_cache, layer_range
            )
            new_cache.extend(entries)
            return states

        *lower_stages, upper_stage = self.stages
        targets = list(chain(*compute_target_ranges(sequences)))
        for layer_range in lower_stages:
            states = run_stage(layer_range, states, attention)
            if early_exit is None or not targets:
                continue
            # A KV cache needs every layer's entries, so with `cache` only the outputs are filtered.
            pooled = _pool_targets(states, batch, cached_length)
            mask = early_exit(
                layer_range.stop, pooled if cache is None else pooled[targets], targets
            )
            targets = list(compress(targets, mask))
            if not targets and not fills_cache:
                return states[:0]
            if cache is None and not all(mask):
                sequences, token_indices = filter_targets(sequences, mask)
                states = states[batch.to_tensor(token_indices)]
                batch = PackedBatch(sequences, self.config, self.device)
                attention = batch.build_attention_indices([range(len(s)) for s in sequences])
        last_attention = attention
        if sequences[0].output_indices is not None:
            query_indices = [s.output_indices or [] for s in sequences]
            last_attention = batch.build_attention_indices(query_indices)
        states = run_stage(upper_stage, states, last_attention)
        if cache is None:
            return states
        if fills_cache:
            cache += new_cache
        return states if early_exit is None else states[batch.to_tensor(targets)]

    def load_pretrained(self, hf_config: HFConfig, weight_paths: Sequence[Path]) -> None:
        """See `Encoder.load_pretrained`. Tensors load one at a time, which bounds peak memory."""
        for name, tensor in convert_hf_state_dict(hf_config, self.config, weight_paths):
            if not self.try_share_weight(name, tensor):
                self.get_parameter(name).detach().copy_(tensor)

    def try_share_weight(self, name: str, tensor: Tensor) -> bool:
        """See `Encoder.try_share_weight`. Only word embeddings and linear weights are shared."""
        parameter = self.get_parameter(name)
        is_large = name == "embeddings.words" or (name.endswith(".weight") and tensor.ndim == 2)
        is_compatible = tensor.dtype == torch.float16 and tensor.shape == parameter.shape
        if is_large and is_compatible and not parameter.requires_grad:
            parameter.data = tensor
            return True
        return False


def _pool_targets(hidden_states: Tensor, batch: PackedBatch, cached_length: int) -> Tensor:
    """Return (targets, 2 × hidden_size): each target's `[CLS]` state, and its mean state."""
    targets = batch.get_target_tokens()
    token_indices = batch.to_tensor(list(chain(*targets))) - cached_length
    offsets = batch.to_tensor([0, *accumulate(map(len, targets[:-1]))])
    means = F.embedding_bag(token_indices, hidden_states, offsets, mode="mean")
    return torch.cat([hidden_states[token_indices[offsets]], means], dim=1)
