"""These tests need DGL, which `make` and `python -m spacy_stance.workflows.install_dgl` install."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.errors import InputError
from spacy_stance.nn import graph_operators
from spacy_stance.nn.graph_operators import select_operators
from spacy_stance.nn.prototype_graph import PrototypeGraph

CPU, CUDA = torch.device("cpu"), torch.device("cuda")


def run_forward_and_backward(graph, hidden, graph_backend):
    graph, hidden = copy.deepcopy(graph), hidden.clone().requires_grad_()
    graph.training_operators = select_operators(graph_backend, CPU)
    output, attention = graph(hidden)
    torch.manual_seed(1)
    loss = (output * torch.randn(output.shape)).sum()
    loss += (attention * torch.randn(attention.shape)).sum()
    return output, attention, torch.autograd.grad(loss, [hidden, *graph.parameters()])


@given(batch_size=st.integers(1, 16), prototype_count=st.sampled_from([1, 2, 7, 100]))
def test_backends_agree_in_outputs_attention_and_gradients(batch_size, prototype_count):
    torch.manual_seed(0)
    graph, hidden = PrototypeGraph(12, 8, prototype_count), torch.randn(batch_size, 12)
    graph.prototypes.normal_()
    actual = run_forward_and_backward(graph, hidden, "dgl")
    expected = run_forward_and_backward(graph, hidden, "dense")
    torch.testing.assert_close(actual[:2], expected[:2])
    torch.testing.assert_close(actual[2], expected[2], rtol=1e-4, atol=1e-4)


def test_dgl_operators_run_dgl_kernels_only_in_training_mode():
    graph, hidden = PrototypeGraph(6, 4, 3), torch.randn(2, 6)
    graph.training_operators = select_operators("dgl", CPU)

    def get_attention_operator():
        [(operator, _)] = graph(hidden)[1].grad_fn.next_functions
        return operator.name()

    assert "EdgeSoftmax" in get_attention_operator()
    graph.eval()
    assert "EdgeSoftmax" not in get_attention_operator()


@pytest.mark.parametrize(
    ("graph_backend", "device", "expected"),
    [("auto", CPU, "dgl"), ("auto", CUDA, "dense"), ("dense", CPU, "dense"), ("dgl", CPU, "dgl")],
)
def test_select_operators_depends_on_backend_and_device(graph_backend, device, expected):
    assert select_operators(graph_backend, device).name == expected


def test_select_operators_rejects_dgl_on_a_gpu():
    with pytest.raises(InputError, match="only on the CPU, and the model is on 'cuda'"):
        select_operators("dgl", CUDA)


def test_select_operators_treats_a_dgl_that_fails_to_import_as_missing(monkeypatch):
    def import_dgl():
        raise FileNotFoundError("no graphbolt library")

    uncached = graph_operators._get_dgl_import_error.__wrapped__
    monkeypatch.setattr(graph_operators, "_get_dgl_import_error", uncached)
    monkeypatch.setattr(graph_operators, "_import_dgl", import_dgl)
    assert select_operators("auto", CPU).name == "dense"
    with pytest.raises(InputError, match=r"cannot be imported \(no graphbolt library\)"):
        select_operators("dgl", CPU)
