"""Exports an encoder's layers as ONNX graphs, with int8 matrix products.

The graphs compute the same function as `LayerStack`. Three operations are folded into the weights
of `qkv`: the attention scale, and the smoothing and rotation of the attention output.
`OnnxLayerStack` builds the graphs' inputs.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from spacy_stance.encoder.config import FastEncoderConfig
from spacy_stance.encoder.engines.calibration import ActivationPeaks
from spacy_stance.encoder.engines.onnx_graph import GraphWriter
from spacy_stance.encoder.engines.onnx_layers import get_stage_path
from spacy_stance.encoder.engines.quantization import Smoothing, add_integer_product
from spacy_stance.encoder.fast.transformer import EncoderLayer, FastEncoder
from spacy_stance.encoder.lora import LoRALinear


@torch.no_grad()
def export_layers(encoder: FastEncoder, peaks: ActivationPeaks, directory: Path) -> None:
    """Write one graph for each of the encoder's stages, with dynamic shapes.

    Args:
        encoder: The encoder to export.
        peaks: Each linear layer's maximum input magnitude per channel, from `CalibrationEngine`.
        directory: The directory to create.
    """
    directory.mkdir()
    peaks_by_linear = {encoder.layers.get_submodule(name): x for name, x in peaks.items()}
    for layer_range in encoder.stages:
        with GraphWriter(get_stage_path(directory, layer_range)) as graph:
            x = graph.add_input("hidden_states", np.float32)
            for layer_index in layer_range:
                layer = encoder.layers[layer_index]
                assert isinstance(layer, EncoderLayer)
                writer = _LayerWriter(graph, layer, encoder.config, peaks_by_linear)
                x = writer.add_layer(
                    x, f"cache_{layer_index}", is_last=layer_index == layer_range[-1]
                )
            graph.add_output(x)


class _LayerWriter:
    """Adds one `EncoderLayer` to a graph. Each `str` names a value of that graph."""

    def __init__(
        self,
        graph: GraphWriter,
        layer: EncoderLayer,
        config: FastEncoderConfig,
        peaks: dict[nn.Module, Tensor],
    ) -> None:
        self._graph = graph
        self._add = graph.add_node
        self._layer = layer
        self._config = config
        self._peaks = peaks
        self._head_size = config.hidden_size // config.num_attention_heads

    def add_layer(self, x: str, cache_name: str, *, is_last: bool) -> str:
        """Add the layer, and return its output name. New KV cache entries are a graph output."""
        graph, layer = self._graph, self._layer
        weight = layer.attention_output.compute_merged_weight()
        smoothing = Smoothing(weight, self._peaks[layer.attention_output], self._head_size)
        qkv = self._add_qkv(x, smoothing)
        graph.add_output(self._add_gather(qkv, "cache_indices"))
        qkv = self._add("Concat", graph.add_input(cache_name, np.float32), qkv, axis=0)
        if is_last:
            x = self._add_gather(x, "output_indices")
        attention = self._add_attention(qkv, "last" if is_last else "inner")
        attention = self._add_affine_transform(
            attention, weight, _get_bias(layer.attention_output), smoothing
        )
        x = self._add_residual_norm(attention, x, layer.attention_norm)
        intermediate = self._add("Gelu", self._add_linear(x, layer.intermediate))
        return self._add_residual_norm(
            self._add_linear(intermediate, layer.output), x, layer.output_norm
        )

    def _add_qkv(self, x: str, value_smoothing: Smoothing) -> str:
        def fold_transforms(parameter: Tensor) -> Tensor:
            q, k, v = parameter.chunk(3)
            v = value_smoothing.transform_input(v.T).T
            return torch.cat([q * self._layer.attention.scale, k, v])

        linear = self._layer.qkv
        weight = linear.compute_merged_weight()
        smoothing = Smoothing(weight, self._peaks[linear])
        x = smoothing.add_input_transform(self._graph, x)
        bias = fold_transforms(_get_bias(linear)[:, None])[:, 0]
        return self._add_affine_transform(x, fold_transforms(weight), bias, smoothing)

    def _add_linear(self, x: str, linear: LoRALinear) -> str:
        weight = linear.compute_merged_weight()
        smoothing = Smoothing(weight, self._peaks[linear])
        x = smoothing.add_input_transform(self._graph, x)
        return self._add_affine_transform(x, weight, _get_bias(linear), smoothing)

    def _add_affine_transform(
        self, x: str, weight: Tensor, bias: Tensor, smoothing: Smoothing
    ) -> str:
        return self._add("Add", add_integer_product(self._graph, x, weight, smoothing), bias)

    def _add_residual_norm(self, x: str, residual: str, norm: nn.LayerNorm) -> str:
        """Add the residual sum and the layer norm as separate operators.

        The fused SkipLayerNormalization operator is slower on the CPU.
        """
        x = self._add("Add", x, residual)
        return self._add("LayerNormalization", x, norm.weight, norm.bias, epsilon=norm.eps)

    def _add_attention(self, qkv: str, input_prefix: str) -> str:
        """Add the operators of `SelfAttention.forward` to the graph.

        `input_prefix` is the name prefix of the graph inputs that hold the attention indices.
        """
        add = self._add
        vectors = self._graph.add_reshape(qkv, -1, self._head_size)
        tables = self._add_position_tables()
        output, scores = self._add_grid(vectors, tables, f"{input_prefix}_rows")
        target_output, target_scores = self._add_grid(vectors, tables, f"{input_prefix}_targets")
        log_odds = add(
            "Sub",
            self._add_logsumexp(target_scores, f"{input_prefix}_targets_cells"),
            self._add_logsumexp(scores, f"{input_prefix}_target_cells"),
        )
        target_queries = self._graph.add_input(f"{input_prefix}_target_queries", np.int64)
        prefix_output = add("GatherND", output, target_queries)
        target_weight = add("Sigmoid", log_odds)
        merged = add(
            "Add",
            prefix_output,
            add("Mul", target_weight, add("Sub", target_output, prefix_output)),
        )
        output = add("ScatterND", output, target_queries, merged)
        return self._graph.add_reshape(output, -1, self._config.hidden_size)

    def _add_position_tables(self) -> tuple[str, str] | None:
        attention = self._layer.attention
        if attention.position_keys is None or attention.position_queries is None:
            return None
        return (
            self._graph.add_constant(attention.position_keys),
            self._graph.add_constant(attention.position_queries * attention.scale),
        )

    def _add_grid(self, vectors: str, tables: tuple[str, str] | None, grid: str) -> tuple[str, str]:
        """Return a grid's output (queries, heads, head_size), and its scores (heads, B, Q, L)."""
        add = self._add
        q, k, v = (self._add_gather(vectors, f"{grid}_{x}") for x in ("queries", "keys", "values"))
        scores = add("com.microsoft.FusedMatMul", q, k, transB=1)
        if tables is not None:
            by_query = self._add_position_scores(q, tables[0], grid, "query_buckets")
            by_key = self._add_position_scores(k, tables[1], grid, "key_buckets")
            by_position = add("Reshape", add("Add", by_query, by_key), add("Shape", scores))
            scores = add("Add", scores, by_position)
        scores = add("Add", scores, self._graph.add_input(f"{grid}_mask", np.float32))
        output = self._graph.add_reshape(
            add("MatMul", add("Softmax", scores), v), -1, self._head_size
        )
        return self._add_gather(output, f"{grid}_cells"), scores

    def _add_position_scores(self, content: str, table: str, grid: str, cells: str) -> str:
        """Return (heads, B × Q × L) products of `content` and the position embeddings `table`."""
        graph, head_count = self._graph, self._config.num_attention_heads
        products = self._add(
            "com.microsoft.FusedMatMul",
            graph.add_reshape(content, head_count, -1, self._head_size),
            self._add_gather(table, f"{grid}_buckets", axis=1),
            transB=1,
        )
        indices = graph.add_input(f"{grid}_{cells}", np.int32)
        return self._add(
            "GatherElements", graph.add_reshape(products, head_count, -1), indices, axis=1
        )

    def _add_logsumexp(self, scores: str, cells: str) -> str:
        """Return (queries, heads, 1) log Σ exp(scores), for `scores` (heads, B, Q, L)."""
        add = self._add
        axes = np.array([2], np.int64)
        scores = self._add_gather(add("Flatten", scores, axis=3), cells)
        max_weights = add("ReduceMax", add("Softmax", scores), axes)
        return add("Sub", add("ReduceMax", scores, axes), add("Log", max_weights))

    def _add_gather(self, x: str, input_name: str, axis: int = 0) -> str:
        return self._add("Gather", x, self._graph.add_input(input_name, np.int32), axis=axis)


def _get_bias(linear: LoRALinear) -> Tensor:
    assert linear.bias is not None
    return linear.bias
