"""The abuse branch, against naive reference implementations."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from spacy_stance.factories.humor import make_amtl_head, make_amtl_objective
from spacy_stance.models.pooling import WindowBatch
from spacy_stance.nn.abuse import AbuseBranch
from spacy_stance.nn.amtl import AMTLHead, AMTLHeadConfig, aggregate_ensemble

NAN = float("nan")


def compute_naive_abuse_logits(branch, tokens):
    features = [F.gelu(branch.project(token)) for token in tokens]
    pooled = []
    for query in branch.attention.weight:
        weights = [(query @ feature).exp() for feature in features]
        pooled.append(sum(w * u for w, u in zip(weights, features, strict=True)) / sum(weights))
    return branch.mlp(torch.cat(pooled))


@given(st.lists(st.integers(1, 7), min_size=1, max_size=4))
@torch.no_grad()
def test_abuse_branch_equals_attention_pooling_of_each_unpadded_text(lengths):
    torch.manual_seed(0)
    branch, states = AbuseBranch(6, 3).eval(), torch.randn(len(lengths), max(lengths), 6)
    branch.mlp[-1].reset_parameters()
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    texts = [text[:length] for text, length in zip(states, lengths, strict=True)]
    expected = [compute_naive_abuse_logits(branch, tokens) for tokens in texts]
    assert_close(branch(states, mask), torch.stack(expected))


@torch.no_grad()
def test_abuse_branch_shifts_the_offense_logit_and_is_neutral_before_training():
    settings = make_amtl_head(projection=4, hidden=3)
    head, extended = (AMTLHead(6, AMTLHeadConfig(**settings, abuse_features=n)) for n in (0, 3))
    extended.load_state_dict(head.state_dict(), strict=False)
    inputs = torch.randn(2, 5, 6), torch.ones(2, 5, dtype=bool)
    expected = head(*inputs)["predictions"]
    assert_close(extended(*inputs)["predictions"][:, :4], expected)
    extended.abuse.mlp[-1].bias[0] = 0.7
    expected[:, 3] = 5 * ((expected[:, 3] / 5).logit() + 0.7).sigmoid()
    assert_close(extended(*inputs)["predictions"][:, :4], expected)


def test_category_loss_trains_only_the_abuse_branch():
    config = AMTLHeadConfig(**make_amtl_head(projection=4, hidden=3), abuse_features=3)
    head = AMTLHead(6, config)
    head(torch.randn(2, 5, 6), torch.ones(2, 5, dtype=bool))["predictions"][:, 4:].sum().backward()
    trained = {name for name, p in head.named_parameters() if p.grad is not None and p.grad.any()}
    assert {name.partition(".")[0] for name in trained} == {"abuse"}


def test_objective_averages_each_category_over_its_labelled_rows():
    objective = make_amtl_objective(adversarial_weight=0, orthogonality_weight=0, category_weight=3)
    logits, gold = torch.linspace(0.1, 1.6, 16).view(2, 8), torch.full((2, 8), NAN)
    gold[1, 5] = 1.0
    terms = objective({"predictions": logits}, {"predictions": gold})
    assert_close(terms.pop("threat"), -3 * logits[1, 5].sigmoid().log())
    assert not any(terms.values())


def test_pool_outputs_takes_each_category_from_its_worst_window():
    outputs = torch.tensor([[0.0, 0, 0, 1, 5, -1, 0, 0], [0.0, 0, 0, 2, -5, 4, 0, 0]])
    pooled = WindowBatch([["ab", "c"]], torch.device("cpu")).pool_outputs(outputs)
    assert pooled[0, 3:6].tolist() == [2, 5, 4]


def test_aggregate_ensemble_takes_the_median_category_probability():
    scores = torch.tensor([0.0, 0.25, 1.0])[:, None, None].expand(3, 1, 8)
    assert aggregate_ensemble(scores)[0, 4:].tolist() == [0.25] * 4
