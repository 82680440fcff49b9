"""Runs an encoder's exported layers on ONNX Runtime."""

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from spacy_stance.encoder.config import FastEncoderConfig
from spacy_stance.encoder.fast.packed_batch import MASKED_SCORE, AttentionGrid, AttentionIndices
from spacy_stance.encoder.interface import KeyValueCache
from spacy_stance.environment import set_environment_defaults
from spacy_stance.errors import ModelError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

type _GraphInputs = dict[str, NDArray[np.generic]]

NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}
"""The environment setting that disables ONNX Runtime's default telemetry. It is read at startup."""

_MAX_SPIN_MICROSECONDS = "1000"
"""An idle thread's spin-wait duration, approximately the interval between two operators."""

_ZERO_INDEX = torch.zeros(1, dtype=torch.long)
_EMPTY_TARGET_GRID = AttentionGrid(
    keys=_ZERO_INDEX[None],
    queries=_ZERO_INDEX[None],
    query_cells=_ZERO_INDEX,
    mask=torch.full((1, 1, 1), MASKED_SCORE),
    buckets=_ZERO_INDEX,
    query_buckets=_ZERO_INDEX,
    key_buckets=_ZERO_INDEX,
)
"""A fully masked placeholder grid, since the graph always takes two attention grids."""


class OnnxLayerStack(nn.Module):
    """A `LayerStack` that runs the graphs from `export_layers`.

    Args:
        directory: The export directory, with one graph for each of the encoder's stages.
        config: The encoder's architecture.
    """

    def __init__(self, directory: Path, config: FastEncoderConfig) -> None:
        super().__init__()
        self._directory = directory
        self._config = config
        # Each process has its own sessions and lock, since neither is valid after a fork.
        self._sessions: dict[tuple[int, int, range], InferenceSession] = {}
        self._locks: dict[int, threading.Lock] = {}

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
        """See `LayerStack.forward`."""
        session = self._get_session(layer_range)
        inputs: _GraphInputs = {
            "hidden_states": hidden_states.detach().numpy(),
            "output_indices": _to_int32(output_indices),
            "cache_indices": _to_int32(cache_indices),
        }
        cache = cache or [torch.zeros(0, 3 * self._config.hidden_size)] * len(layer_range)
        inputs |= {f"cache_{i}": qkv.numpy() for i, qkv in zip(layer_range, cache, strict=True)}
        head_count = self._config.num_attention_heads
        inner_inputs = last_inputs = _build_attention_inputs(attention, head_count)
        if last_layer_attention is not attention:
            last_inputs = _build_attention_inputs(last_layer_attention, head_count)
        inputs |= {f"inner_{name}": array for name, array in inner_inputs.items()}
        inputs |= {f"last_{name}": array for name, array in last_inputs.items()}
        feed = {entry.name: inputs[entry.name] for entry in session.get_inputs()}
        *new_cache, output_states = map(torch.from_numpy, session.run(None, feed))
        return output_states, new_cache

    def _get_session(self, layer_range: range) -> InferenceSession:
        """Return the session for `layer_range` and the calling thread's torch thread count."""
        key = os.getpid(), torch.get_num_threads(), layer_range
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if key not in self._sessions:
                self._sessions[key] = open_session(get_stage_path(self._directory, layer_range))
            return self._sessions[key]


def get_stage_path(directory: Path, layer_range: range) -> Path:
    """Return the path of one stage's graph.

    Args:
        directory: The export directory.
        layer_range: The indices of the stage's layers.
    """
    return directory / f"layers-{layer_range.start}-{layer_range.stop}.onnx"


@set_environment_defaults(**NO_TELEMETRY)
def open_session(path: Path) -> InferenceSession:
    """Return a CPU session that uses as many threads as torch does.

    Args:
        path: The path of the ONNX file.

    Raises:
        ModelError: ONNX Runtime cannot load the file.
    """
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # The graph is written with fused operators, so optimizing it would only delay startup.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.force_spinning_stop", "1")  # torch runs between calls
    options.add_session_config_entry("session.intra_op.spin_duration_us", _MAX_SPIN_MICROSECONDS)
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise ModelError(f"ONNX Runtime cannot load the int8 model '{path}': {error}") from error


def _build_attention_inputs(attention: AttentionIndices, head_count: int) -> _GraphInputs:
    sequence_grid, target_grid, target_queries = attention
    grids = {"rows": sequence_grid, "targets": target_grid or _EMPTY_TARGET_GRID}
    inputs = {
        f"{grid_name}_{name}": array
        for grid_name, grid in grids.items()
        for name, array in _build_grid_inputs(grid, head_count).items()
    }
    indices = (_ZERO_INDEX if target_queries is None else target_queries).numpy()
    inputs["target_queries"] = indices[:, None]
    inputs["target_cells"] = inputs["rows_cells"][indices]
    return inputs


def _build_grid_inputs(grid: AttentionGrid, head_count: int) -> _GraphInputs:
    """Convert a grid's token indices to head indices, so that one gather pads and transposes.

    `queries`, `keys` and `values` are (heads, B, L) indices into qkv, which is viewed as
    (tokens × 3 × heads, head_size). `cells` is (queries, heads) indices into the output, which is
    viewed as (heads × B × Q, head_size).
    """
    heads = np.arange(head_count, dtype=np.int32)

    def to_head_indices(tokens: Tensor, projection_index: int) -> NDArray[np.signedinteger]:
        return (3 * _to_int32(tokens) + projection_index) * head_count + heads[:, None, None]

    return {
        "queries": to_head_indices(grid.queries, 0),
        "keys": to_head_indices(grid.keys, 1),
        "values": to_head_indices(grid.keys, 2),
        "cells": _to_int32(grid.query_cells)[:, None] + heads * grid.queries.numel(),
        "mask": grid.mask.numpy(),
        "buckets": _to_int32(grid.buckets),
        "query_buckets": np.tile(_to_int32(grid.query_buckets), (head_count, 1)),
        "key_buckets": np.tile(_to_int32(grid.key_buckets), (head_count, 1)),
    }


def _to_int32(indices: Tensor) -> NDArray[np.int32]:
    return indices.numpy().astype(np.int32)
