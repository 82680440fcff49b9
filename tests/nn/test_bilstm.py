"""Both kernels of the BiLSTM against torch's LSTM on each unpadded text."""

from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from spacy_stance.nn import bilstm, packed_lstm

BRANCH_COUNT, INPUT_SIZE, HIDDEN_SIZE = 3, 5, 4
LENGTHS = st.lists(st.integers(1, 7), min_size=1, max_size=4)


def make_bilstm():
    torch.manual_seed(0)
    return bilstm.BranchBiLSTM(BRANCH_COUNT, INPUT_SIZE, HIDDEN_SIZE)


def make_inputs(lengths, is_frozen):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    return torch.randn(*mask.shape, INPUT_SIZE, requires_grad=not is_frozen), mask


def compute_naive_states(layer, x, lengths):
    def run_branch(forward_lstm, backward_lstm, text):
        states = torch.cat([forward_lstm(text)[0], backward_lstm(text.flip(0))[0].flip(0)], dim=1)
        return F.pad(states.T, (0, x.shape[1] - len(text)))

    texts = [padded[:length] for padded, length in zip(x, lengths, strict=True)]
    branches = [
        torch.stack([run_branch(*lstms, text) for text in texts], dim=1)
        for lstms in zip(layer.ahead, layer.back, strict=True)
    ]
    return torch.stack(branches)


@pytest.mark.parametrize("is_frozen", [False, True])
@given(lengths=LENGTHS, group_size=st.integers(1, BRANCH_COUNT))
def test_states_and_gradients_equal_those_of_torch_lstm(is_frozen, lengths, group_size):
    layer, (x, mask) = make_bilstm(), make_inputs(lengths, is_frozen)
    with patch.object(packed_lstm, "_MAX_GROUP_WEIGHT_COUNT", group_size * 4 * HIDDEN_SIZE**2):
        actual = layer(x, mask)
    expected = compute_naive_states(layer, x, lengths)
    assert_close(actual, expected)

    inputs = [tensor for tensor in (x, *layer.parameters()) if tensor.requires_grad]
    output_gradient = torch.randn(actual.shape)
    assert_close(
        torch.autograd.grad(actual, inputs, output_gradient),
        torch.autograd.grad(expected, inputs, output_gradient),
    )


@pytest.mark.parametrize(
    ("is_training", "is_frozen", "is_autocast", "is_packed"),
    [
        (True, True, False, True),
        (True, True, True, False),
        (True, False, False, False),
        (False, True, False, False),
    ],
)
def test_packed_kernel_runs_only_for_fp32_training_on_frozen_input(
    is_training, is_frozen, is_autocast, is_packed
):
    layer, (x, mask) = make_bilstm(), make_inputs([3, 1], is_frozen)
    with (
        patch.object(bilstm, "run_packed_lstms", wraps=bilstm.run_packed_lstms) as run_packed,
        patch.object(torch, "is_autocast_enabled", return_value=is_autocast),
        torch.set_grad_enabled(is_training),
    ):
        layer(x, mask)
    assert run_packed.called == is_packed
