"""The three message-passing operators of graph attention, on DGL or on dense tensors.

Each of B instances has a graph whose nodes are the k shared prototypes and then the instance.
Source nodes are rows of one table, (k + B, ...): the prototypes, and then the instances. Each
graph has R destination nodes, of which the instance is the last. Every node of the graph has an
edge to each destination node, so edge values are (B, R, k + 1).
"""

from functools import cache, lru_cache
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor

from spacy_stance.environment import set_environment_defaults
from spacy_stance.errors import InputError
from spacy_stance.records import GraphBackend

if TYPE_CHECKING:
    from dgl import DGLGraph

DGL_INSTALL_COMMAND = "python -m spacy_stance.workflows.install_dgl"


class GraphOperators(Protocol):
    """The operators, under DGL's names: u is a source node, v a destination node, e an edge."""

    name: str

    def u_add_v(self, sources: Tensor, destinations: Tensor) -> Tensor:
        """Return (B, R, k + 1): the sum of each edge's two endpoints.

        Args:
            sources: (k + B,) a value for each source node.
            destinations: (B, R) a value for each destination node.
        """
        ...

    def edge_softmax(self, scores: Tensor) -> Tensor:
        """Return (B, R, k + 1): the softmax over each destination's incoming edges.

        Args:
            scores: (B, R, k + 1) a score for each edge.
        """
        ...

    def u_mul_e_sum(self, sources: Tensor, weights: Tensor) -> Tensor:
        """Return (B, D): the weighted sum of each instance's messages.

        Args:
            sources: (k + B, D) the features of each source node.
            weights: (B, k + 1) a weight for each edge into an instance.
        """
        ...


class DenseOperators:
    """`GraphOperators` by broadcasting and matrix multiplication, on any device."""

    name = "dense"

    def u_add_v(self, sources: Tensor, destinations: Tensor) -> Tensor:
        """See `GraphOperators.u_add_v`."""
        batch_size = len(destinations)
        indices = build_node_indices(len(sources) - batch_size, batch_size).to(sources.device)
        return destinations[:, :, None] + sources[indices][:, None]

    def edge_softmax(self, scores: Tensor) -> Tensor:
        """See `GraphOperators.edge_softmax`."""
        return scores.softmax(-1)

    def u_mul_e_sum(self, sources: Tensor, weights: Tensor) -> Tensor:
        """See `GraphOperators.u_mul_e_sum`."""
        k = len(sources) - len(weights)
        return weights[:, :k] @ sources[:k] + weights[:, k:] * sources[k:]


class DGLOperators:
    """`GraphOperators` by DGL's sparse kernels, on the CPU."""

    name = "dgl"

    def u_add_v(self, sources: Tensor, destinations: Tensor) -> Tensor:
        """See `GraphOperators.u_add_v`."""
        batch_size, destination_count = destinations.shape
        graph = _build_graph(batch_size, destination_count, len(sources) - batch_size + 1)
        sums = _import_dgl().ops.u_add_v(graph, sources, destinations.flatten())
        return sums.view(batch_size, destination_count, -1)

    def edge_softmax(self, scores: Tensor) -> Tensor:
        """See `GraphOperators.edge_softmax`."""
        graph = _build_graph(*scores.shape)
        return _import_dgl().ops.edge_softmax(graph, scores.flatten()).view_as(scores)

    def u_mul_e_sum(self, sources: Tensor, weights: Tensor) -> Tensor:
        """See `GraphOperators.u_mul_e_sum`."""
        batch_size, node_count = weights.shape
        graph = _build_graph(batch_size, 1, node_count)
        return _import_dgl().ops.u_mul_e_sum(graph, sources, weights.reshape(-1, 1))


def select_operators(graph_backend: GraphBackend, device: torch.device) -> GraphOperators:
    """Return the `GraphOperators` that `graph_backend` selects for training on `device`.

    Args:
        graph_backend: "dgl", "dense", or "auto" for DGL if it imports and `device` is the CPU.
        device: The device of the graph's weights.

    Raises:
        InputError: `graph_backend` is "dgl", and DGL is missing or cannot run on `device`.
    """
    if graph_backend == "dense":
        return DenseOperators()
    if device.type != "cpu":
        problem = f"DGL runs only on the CPU, and the model is on '{device}'. Set `device='cpu'`"
    elif import_error := _get_dgl_import_error():
        problem = f"{import_error}. Install it with '{DGL_INSTALL_COMMAND}'"
    else:
        return DGLOperators()
    if graph_backend == "auto":
        return DenseOperators()
    raise InputError(f"`graph_backend` is 'dgl', but {problem}, or set `graph_backend='dense'`.")


def build_node_indices(prototype_count: int, batch_size: int) -> Tensor:
    """Return (B, k + 1) indices: each graph's nodes, as rows of the table of source nodes.

    Args:
        prototype_count: The number of prototypes, k.
        batch_size: The number of instances, B.
    """
    indices = torch.arange(prototype_count + 1).repeat(batch_size, 1)
    indices[:, -1] += torch.arange(batch_size)
    return indices


@lru_cache(maxsize=32)
def _build_graph(batch_size: int, destination_count: int, node_count: int) -> DGLGraph:
    """Return the batch as one bipartite graph, with edge ids in the order of (B, R, k + 1)."""
    indices = build_node_indices(node_count - 1, batch_size)
    sources = indices.repeat_interleave(destination_count, dim=0).flatten()
    destinations = torch.arange(batch_size * destination_count).repeat_interleave(node_count)
    edges = {("source", "attention", "destination"): (sources, destinations)}
    return _import_dgl().heterograph(edges)


@cache
def _get_dgl_import_error() -> str | None:
    if find_spec("dgl") is None:
        return "DGL is not installed"
    try:
        _import_dgl()
    except (ImportError, OSError, RuntimeError) as error:  # as DGL 2 does with a current torch
        return f"the installed DGL cannot be imported ({error})"
    return None


@cache
def _import_dgl() -> ModuleType:
    # Without this variable, DGL prints a notice and writes ~/.dgl/config.json.
    with set_environment_defaults(DGLBACKEND="pytorch"):
        import dgl

    return dgl
