"""Each of AMTL-Humor's equations against a naive reference implementation."""

import math
from statistics import multimode

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from spacy_stance.errors import InputError
from spacy_stance.factories.humor import make_amtl_head, make_amtl_objective
from spacy_stance.models.pooling import WindowBatch
from spacy_stance.nn import capsules
from spacy_stance.nn.amtl import AMTLHead, AMTLHeadConfig, aggregate_ensemble, apply_dropout
from spacy_stance.nn.amtl_losses import (
    compute_adversarial_loss,
    compute_divergence_loss,
    compute_orthogonality_loss,
    reverse_gradient,
)

NAN = float("nan")
LENGTHS = st.lists(st.integers(1, 7), min_size=1, max_size=4)


@pytest.fixture(autouse=True)
def fixed_seed():
    torch.manual_seed(0)


def compute_naive_squash(s):
    return s.norm() ** 2 / (1 + s.norm() ** 2) * s / s.norm()


def compute_naive_routing(votes, iterations):
    """Procedure 1 of Sabour et al., for votes (children, parents, size)."""
    children, parents = range(votes.shape[0]), range(votes.shape[1])
    b = torch.zeros(votes.shape[:2])
    for _ in range(iterations):
        c = b.softmax(1)
        v = [compute_naive_squash(sum(c[i, j] * votes[i, j] for i in children)) for j in parents]
        b = b + torch.tensor([[votes[i, j] @ v[j] for j in parents] for i in children])
    return torch.stack(v)


def make_mask(lengths):
    return torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


def make_head(**settings):
    return AMTLHead(6, AMTLHeadConfig(**make_amtl_head(projection=4, hidden=3, **settings))).eval()


def test_squash_has_a_gradient_at_zero():
    s = torch.zeros(4, requires_grad=True)
    capsules.squash(s, 0).sum().backward()
    assert s.grad.isfinite().all()


@pytest.mark.parametrize("kernel_size", [1, 2, 3, 5])
@torch.no_grad()
def test_primary_capsules_equal_squashed_convolution(kernel_size):
    layer = capsules.PrimaryCapsules(2, 5, filter_count=3, capsule_size=4, kernel_size=kernel_size)
    layer.bias.normal_()
    x = torch.randn(2, 5, 1, 6)
    weight = layer.weight[1].view(12, kernel_size, 5).mT
    s = F.conv1d(x[1, :, 0], weight, layer.bias[1, :, 0], padding=kernel_size // 2).view(3, 4, -1)
    expected = torch.stack([compute_naive_squash(s[2, :, token]) for token in range(6)], dim=1)
    assert_close(layer(x, make_mask([6]))[1, 2, :, 0], expected)


@pytest.mark.parametrize("iterations", [1, 3])
@torch.no_grad()
def test_convolutional_capsules_equal_naive_routing_over_window(iterations):
    layer = capsules.ConvolutionalCapsules(
        2, 3, filter_count=2, capsule_size=4, kernel_size=3, iterations=iterations
    )
    u = torch.randn(2, 3, 4, 2, 5)
    window = [u[1, child, :, 1, token] for token in (1, 2, 3) for child in range(3)]
    votes = torch.stack([w @ child for w, child in zip(layer.votes.weight[1], window, strict=True)])
    assert_close(
        layer(u, make_mask([5, 5]))[1, :, :, 1, 2], compute_naive_routing(votes, iterations)
    )


@torch.no_grad()
def test_dense_capsules_equal_naive_routing_over_text():
    layer = capsules.DenseCapsules(2, 3, parent_count=2, capsule_size=4, iterations=3)
    u, weight = 5 * torch.randn(2, 3, 4, 2, 5), layer.votes.weight[1]
    votes = torch.stack([weight[i] @ u[1, i, :, 0, t] for i in range(3) for t in range(5)])
    assert_close(layer(u)[1, 0], compute_naive_routing(votes, 3).flatten())


def test_apply_dropout_zeroes_the_given_fraction_and_preserves_the_mean():
    dropped = apply_dropout(torch.ones(100_000), 0.2)
    assert dropped.unique().tolist() == [0, 1.25]
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("rate", "is_random"), [(0.0, False), (0.5, True)])
def test_head_applies_dropout_only_in_training(rate, is_random):
    head, inputs = make_head(dropout=rate), (torch.randn(2, 4, 6), make_mask([4, 3]))
    expected = head(*inputs)["predictions"]
    assert torch.equal(head(*inputs)["predictions"], expected)
    assert torch.equal(head.train()(*inputs)["predictions"], expected) != is_random


@pytest.mark.parametrize("rate", [-0.1, 1.5])
def test_head_config_rejects_dropout_out_of_range(rate):
    with pytest.raises(InputError, match=f"`dropout` must be from 0 to 1, got {rate}"):
        make_head(dropout=rate)


@given(LENGTHS, st.booleans(), st.sampled_from([2, 3, 5]))
def test_head_predictions_are_independent_of_padding(lengths, with_capsules, kernel_size):
    head = make_head(capsules=with_capsules, conv_kernel=kernel_size, primary_kernel=kernel_size)
    for parameter in head.parameters():
        parameter.data += 0.1  # biases start at zero, which would hide an effect of padding
    x = torch.randn(len(lengths), max(lengths), 6)
    unpadded = [head(x[[i], :n], make_mask([n]))["predictions"] for i, n in enumerate(lengths)]
    assert_close(head(x, make_mask(lengths))["predictions"], torch.cat(unpadded))


def test_task_gradient_reaches_only_shared_and_private_branch():
    head = make_head()
    head(torch.randn(2, 4, 6), make_mask([4, 3]))["predictions"][:, 1].sum().backward()
    has_gradient = [bool(lstm.weight_ih_l0.grad.any()) for lstm in head.lstms.ahead]
    assert has_gradient == [True, False, True, False, False]


def test_reverse_gradient_is_identity_in_forward_pass():
    x = torch.randn(5)
    assert torch.equal(reverse_gradient(x), x)


def test_head_reverses_adversarial_gradient_only_for_shared_branch():
    head = make_head()
    outputs = head(torch.randn(2, 4, 6), make_mask([4, 3]))
    features = outputs["features"]
    [actual] = torch.autograd.grad(compute_adversarial_loss(outputs["branch_logits"]), features)
    [unreversed] = torch.autograd.grad(
        compute_adversarial_loss(head.discriminator(features)), features
    )
    assert_close(actual, torch.cat([-unreversed[:1], unreversed[1:]]))


@given(st.floats(0.01, 4.99), st.floats(0, 5))
def test_compute_divergence_loss_equals_naive_kl_divergence(prediction, gold):
    p, q = gold / 5, prediction / 5
    naive = sum(a * math.log(a / b) for a, b in [(p, q), (1 - p, 1 - q)] if a)
    predictions_and_gold = torch.tensor([[prediction, 1.0], [gold, math.nan]], dtype=torch.float64)
    assert compute_divergence_loss(*predictions_and_gold, max_rating=5).item() == pytest.approx(
        12.5 * naive, abs=1e-9
    )


def test_objective_applies_divergence_loss_only_to_bounded_offense():
    objective = make_amtl_objective(
        offense_loss="divergence", adversarial_weight=0, orthogonality_weight=0
    )
    gold = {"predictions": torch.tensor([[1.0, 2.0, 0.0, 0.0]])}
    terms = objective({"predictions": torch.tensor([[0.0, 3.0, 0.0, 2.5]])}, gold)
    assert (terms["rating"], terms["offense"]) == (1, pytest.approx(12.5 * math.log(2)))
    with pytest.raises(InputError, match="bounded = true"):
        objective({"predictions": torch.tensor([[0.0, 3.0, 0.0, -0.1]])}, gold)


def test_compute_adversarial_loss_equals_naive_cross_entropy():
    logits = torch.randn(5, 3, 5)
    terms = [-logits[k, i].softmax(0)[k].log() for k in range(5) for i in range(3)]
    assert_close(compute_adversarial_loss(logits), sum(terms) / 15)


def test_compute_orthogonality_loss_equals_naive_frobenius_norm():
    features = torch.randn(5, 3, 4)
    shared, *private = features / features.norm(dim=2, keepdim=True)
    naive = sum(torch.linalg.matrix_norm(shared.T @ h, "fro") ** 2 for h in private) / 3
    assert_close(compute_orthogonality_loss(features), naive)


@pytest.mark.parametrize(("fill", "squared_error"), [(False, 1.0), (True, (1.0 + 9.0) / 2)])
def test_objective_weights_each_loss_term(fill, squared_error):
    predictions = torch.tensor([[2.0, 1.0, 0.0, 1.0], [-1.0, 3.0, 0.0, 2.0]])
    gold = torch.tensor([[1.0, 2.0, 1.0, 4.0], [0.0, NAN, NAN, NAN]])
    auxiliary_outputs = {"features": torch.randn(5, 2, 4), "branch_logits": torch.randn(5, 2, 5)}
    objective = make_amtl_objective(1.0, 2.0, 3.0, 4.0, 0.5, 0.1, fill_missing=fill)
    expected = {
        "is_humor": -(F.logsigmoid(predictions[0, 0]) + F.logsigmoid(-predictions[1, 0])) / 2,
        "rating": torch.tensor(2 * squared_error),
        "controversy": 3 * torch.tensor(2.0).log(),
        "offense": torch.tensor(4 * 9.0),
        "adversarial": 0.5 * compute_adversarial_loss(auxiliary_outputs["branch_logits"]),
        "orthogonality": 0.1 * compute_orthogonality_loss(auxiliary_outputs["features"]),
    }
    assert_close(
        objective({"predictions": predictions} | auxiliary_outputs, {"predictions": gold}), expected
    )


def test_pool_outputs_takes_max_offense_and_weighted_mean_of_other_tasks():
    predictions = torch.tensor([[4.0, 0, 0, -1], [0, 4, 8, -3], [1, 2, 3, 4]])
    pooled = WindowBatch([["abc", "d"], ["one window"]], torch.device("cpu")).pool_outputs(
        predictions
    )
    assert pooled.tolist() == [[3, 1, 2, -1], [1, 2, 3, 4]]


@given(st.lists(st.sampled_from([0.01, 0.3, 0.49, 0.52, 0.8, 0.97]), min_size=1, max_size=7))
def test_aggregate_ensemble_returns_modal_class_and_mean_rating(values):
    scores = torch.tensor(values)[:, None, None].expand(-1, 1, 4)
    [[humor, rating, controversy, offense]] = aggregate_ensemble(scores).tolist()
    assert {humor > 0.5, controversy > 0.5} <= set(multimode(value > 0.5 for value in values))
    assert rating == offense == pytest.approx(sum(values) / len(values))
