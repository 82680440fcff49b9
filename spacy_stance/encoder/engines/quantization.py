"""int8 quantization of a linear layer, as one integer matrix product that is fast on any CPU.

DeBERTa has outlier activations, so naive dynamic quantization degrades its accuracy. Three steps
prevent that, and none depends on the batch:

1. Each input channel is divided by a constant, which its weights are multiplied by. So outlier
   channels shrink (SmoothQuant, Xiao et al. 2023).
2. Each block of 32 channels is rotated by a Hadamard matrix, and so are its weights. That spreads
   an outlier over the block (as in QuaRot, Ashkboos et al. 2024).
3. Each token's vector is quantized with its own scale.
"""

import math

import numpy as np
import torch
from torch import Tensor

from spacy_stance.encoder.engines.onnx_graph import GraphWriter

_BLOCK_SIZE = 32
_MAX_INPUT = 127
_ZERO_POINT = np.array(128, np.uint8)
_MAX_WEIGHT = 63
"""The maximum magnitude of a quantized weight.

AVX2 sums two uint8 × int8 products in an int16, which 2 × 255 × 63 does not overflow.
"""
_EPSILON = 1e-12
_CHUNK_ROWS = 64
"""The number of weight rows in one quantization chunk, sized to fit in the CPU cache."""


class Smoothing:
    """A linear layer's channel scaling and Hadamard rotation, which preserve x · weightᵀ.

    Args:
        weight: (out_features, in_features) the layer's weights.
        peaks: (in_features,) each input channel's maximum magnitude on the calibration texts.
        group_size: The channel group size, which no rotation block crosses. None selects
            `in_features`.
    """

    def __init__(self, weight: Tensor, peaks: Tensor, group_size: int | None = None) -> None:
        peaks = peaks.float()
        peaks = peaks.clamp(min=peaks.median().item() / 4 + _EPSILON)
        self._factors = (peaks / _compute_absmax(weight, dim=0)).sqrt()
        self._rotation = _build_hadamard_matrix(math.gcd(group_size or len(peaks), _BLOCK_SIZE))

    def transform_weight(self, weight: Tensor) -> Tensor:
        """Return the scaled and rotated weights.

        Args:
            weight: (out_features, in_features) all or some rows of the layer's weights.
        """
        return self._apply_rotation(weight * self._factors)

    def transform_input(self, x: Tensor) -> Tensor:
        """Return the scaled and rotated input.

        Args:
            x: (tokens, in_features) the layer's input.
        """
        return self._apply_rotation(x / self._factors)

    def add_input_transform(self, graph: GraphWriter, x: str) -> str:
        """Add the operators of `transform_input`, and return the name of the result.

        Args:
            graph: The graph to extend.
            x: The name of the layer's input.
        """
        x = graph.add_node("Mul", x, 1 / self._factors)
        x = graph.add_node("MatMul", graph.add_reshape(x, -1, len(self._rotation)), self._rotation)
        return graph.add_reshape(x, -1, len(self._factors))

    def _apply_rotation(self, x: Tensor) -> Tensor:
        return (x.reshape(-1, len(self._rotation)) @ self._rotation).reshape(x.shape)


def quantize_weight(weight: Tensor, smoothing: Smoothing) -> tuple[Tensor, Tensor]:
    """Return (in_features, out_features) int8 weights, and each output channel's scale.

    Args:
        weight: (out_features, in_features) the untransformed weights.
        smoothing: The transform to apply before rounding.
    """
    integers = torch.empty(weight.shape, dtype=torch.int8)
    scales = torch.empty(len(weight))
    for start in range(0, len(weight), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        rows = smoothing.transform_weight(weight[chunk])
        scales[chunk] = _compute_absmax(rows, dim=1) / _MAX_WEIGHT
        integers[chunk] = rows.div_(scales[chunk, None]).round_()
    return integers.T.contiguous(), scales


def add_integer_product(graph: GraphWriter, x: str, weight: Tensor, smoothing: Smoothing) -> str:
    """Add per-token quantization and the product x · weightᵀ, and return the name of the result.

    Args:
        graph: The graph to extend.
        x: (tokens, in_features) the input, which is already transformed by `smoothing`.
        weight: (out_features, in_features) the untransformed weights.
        smoothing: The layer's channel scaling and Hadamard rotation.
    """
    add = graph.add_node
    axes = np.array([1], np.int64)
    magnitudes = add(
        "Max",
        add("ReduceMax", x, axes),
        add("Neg", add("ReduceMin", x, axes)),
        np.array(_EPSILON, np.float32),
    )
    scales = add("Div", magnitudes, np.array(_MAX_INPUT, np.float32))
    flat_scales = graph.add_reshape(scales, -1)
    zero_points = add("Expand", _ZERO_POINT, add("Shape", flat_scales))
    integers, weight_scales = quantize_weight(weight, smoothing)
    product = add(
        "com.microsoft.MatMulIntegerToFloat",
        add("QuantizeLinear", x, flat_scales, zero_points, axis=0),
        integers,
        np.array(1, np.float32),
        weight_scales,
        _ZERO_POINT,
    )
    return add("Mul", product, scales)


def _compute_absmax(x: Tensor, dim: int) -> Tensor:
    """Return the maximum magnitudes along `dim`, without the copy that `abs` would allocate."""
    return torch.maximum(x.amax(dim), -x.amin(dim)).clamp(min=_EPSILON)


def _build_hadamard_matrix(size: int) -> Tensor:
    """Return an orthogonal Hadamard matrix by Sylvester's construction. `size` is a power of 2."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / size**0.5
