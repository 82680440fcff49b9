"""Each of JointCL's equations against a naive reference implementation."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from spacy_stance.errors import InputError
from spacy_stance.factories.stance import make_jointcl_objective
from spacy_stance.nn.contrastive import (
    compute_graph_contrastive_loss,
    compute_stance_contrastive_loss,
)
from spacy_stance.nn.jointcl import JointCLHead
from spacy_stance.nn.prototype_graph import DotProductGraph, PrototypeGraph

CLASS_IDS = st.integers(0, 2)


def compute_naive_loss(vectors, is_positive, temperature):
    total = 0.0
    for i, anchor in enumerate(vectors):
        similarities = {
            j: math.exp(
                F.cosine_similarity(anchor.flatten(), other.flatten(), dim=0).item() / temperature
            )
            for j, other in enumerate(vectors)
            if j != i
        }
        if numerator := sum(value for j, value in similarities.items() if is_positive(i, j)):
            total -= math.log(numerator / sum(similarities.values()))
    return total / len(vectors)


@given(st.lists(st.tuples(CLASS_IDS, CLASS_IDS, CLASS_IDS), min_size=1, max_size=7))
def test_contrastive_losses_equal_naive_loop(batch):
    torch.manual_seed(0)
    y, target, cluster = torch.tensor(batch).T
    x = torch.randn(len(batch), 3, 3, requires_grad=True)
    stance = compute_stance_contrastive_loss(x.flatten(1), y, temperature=0.07)
    graph = compute_graph_contrastive_loss(x, y, target, cluster, temperature=0.5)

    def is_graph_positive(i, j):
        return y[i] == y[j] and (target[i] == target[j] or cluster[i] == cluster[j])

    assert stance.item() == pytest.approx(
        compute_naive_loss(x, lambda i, j: y[i] == y[j], 0.07), abs=1e-4
    )
    assert graph.item() == pytest.approx(compute_naive_loss(x, is_graph_positive, 0.5), abs=1e-4)
    assert torch.autograd.grad(stance + graph, x)[0].isfinite().all()


def test_contrastive_loss_is_zero_without_positive_pairs():
    h = torch.randn(3, 4, requires_grad=True)
    loss = compute_stance_contrastive_loss(h, torch.arange(3), temperature=0.07)
    assert loss == 0
    assert not torch.autograd.grad(loss, h)[0].any()


@pytest.mark.parametrize("training", [True, False])
def test_prototype_graph_equals_naive_graph_attention(training):
    torch.manual_seed(0)
    graph, h = PrototypeGraph(6, 4, 3).train(training), torch.randn(2, 6)
    graph.prototypes.normal_()
    z, attention = graph(h)
    for b, instance in enumerate(h):
        x = [graph.project(node) for node in [*graph.prototypes, instance]]
        a = graph.attend.weight.flatten()
        e = torch.tensor([[F.leaky_relu(a @ torch.cat([i, j]), 0.2).item() for j in x] for i in x])
        alpha = e.softmax(1)
        torch.testing.assert_close(attention[b], alpha if training else alpha[-1:])
        torch.testing.assert_close(z[b], F.elu(alpha[-1] @ torch.stack(x)))


def test_fit_prototypes_returns_cluster_centroids():
    graph = PrototypeGraph(1, 2, 2)
    graph.fit_prototypes(torch.tensor([[0.0], [2.0], [100.0], [104.0]]))
    assert sorted(graph.prototypes.flatten().tolist()) == [1, 102]


def test_fit_prototypes_repeats_centroids_for_too_few_distinct_vectors():
    graph = PrototypeGraph(1, 2, 2)
    graph.fit_prototypes(torch.tensor([[7.0], [7.0]]))
    assert graph.prototypes.flatten().tolist() == [7, 7]


def test_objective_equals_weighted_sum_of_loss_terms():
    torch.manual_seed(0)
    head, h, y = JointCLHead(6, 3, prototypes=4, graph_width=5), torch.randn(5, 6), [0, 1, 0, 1, 2]
    head.graph.prototypes.normal_()
    outputs = head(h) | {"squared_norm": torch.tensor(300.0)}
    gold = {"probabilities": torch.eye(3)[y], "target": torch.zeros(5)}
    objective = make_jointcl_objective(stance_weight=1.0, stance_temperature=0.07)
    terms = {name: term.item() for name, term in objective(outputs, gold).items()}
    likelihood = head.classify(torch.cat([h, outputs["graph"]], 1)).softmax(1)[range(5), y]
    expected = {
        "class": -0.8 * likelihood.log().mean().item(),
        "stance": compute_naive_loss(h, lambda i, j: y[i] == y[j], 0.07),
        "graph": 0.1 * compute_naive_loss(outputs["attention"], lambda i, j: y[i] == y[j], 0.07),
        "l2": 0.003,
    }
    assert terms == pytest.approx(expected, abs=1e-4)


def test_objective_contrasts_hidden_states_by_target_without_graph():
    torch.manual_seed(0)
    h, y, t = torch.randn(6, 4), [0, 1, 0, 1, 0, 0], [0, 0, 0, 1, 1, 1]
    outputs = JointCLHead(4, 2, prototypes=0, graph_width=5)(h)
    gold = {"probabilities": torch.eye(2)[y], "target": torch.tensor(t)}
    term = make_jointcl_objective(contrast="hidden", l2=0)(outputs, gold)["graph"].item()
    expected = 0.1 * compute_naive_loss(h, lambda i, j: (y[i], t[i]) == (y[j], t[j]), 0.07)
    assert term == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("cosine", [False, True])
def test_dot_product_graph_equals_naive_attention(cosine):
    torch.manual_seed(0)
    graph, h = DotProductGraph(6, 4, 3, head_count=2, cosine=cosine), torch.randn(2, 6)
    graph.prototypes.normal_()
    z, attention = graph(h)
    for b, instance in enumerate(h):
        nodes = [*graph.prototypes, instance]
        if cosine:
            nodes = [F.layer_norm(node - graph.prototypes.mean(0), [6]) for node in nodes]
        x = [graph.project(node) for node in nodes]
        for head, head_slice in enumerate([slice(0, 2), slice(2, 4)]):
            query, keys = (
                graph.query(x[-1])[head_slice],
                [graph.key(node)[head_slice] for node in x],
            )
            if cosine:
                e = [F.cosine_similarity(query, key, dim=0) / 0.2 for key in keys]
            else:
                e = [query @ key / 2**0.5 for key in keys]
            alpha = torch.stack(e).softmax(0)
            torch.testing.assert_close(attention[b, head], alpha)
            torch.testing.assert_close(
                z[b, head_slice], F.elu(alpha @ torch.stack(x)[:, head_slice])
            )


def test_refresh_prototypes_splits_prototypes_equally_between_labels():
    head = JointCLHead(1, 2, prototypes=4, graph_width=2, label_prototypes=True)
    with torch.no_grad():
        head.classify.weight.copy_(torch.tensor([[-1.0, 0, 0], [1.0, 0, 0]]))
        head.classify.bias.zero_()
    head.refresh_prototypes(torch.tensor([[-2.0], [-1.0], [10.0], [12.0], [100.0], [200.0]]))
    first, second = head.graph.prototypes.view(2, 2).sort().values.tolist()
    assert first == [-2, -1]
    assert second in ([11, 150], [pytest.approx(122 / 3), 200])


@pytest.mark.parametrize(
    ("graph", "message"), [("paper", "must be 1 .* got 3"), ("dot", "a divisor .* got 3")]
)
def test_head_rejects_invalid_graph_heads(graph, message):
    with pytest.raises(InputError, match=message):
        JointCLHead(4, 2, prototypes=2, graph_width=4, graph=graph, graph_heads=3)
