"""Runs `nn.LSTM` weights on packed tokens, to train on a frozen encoder's output on a CPU.

Torch's fused CPU kernel also computes the padding, and the gradient of an input that needs none.

In tensor shapes, K is a number of LSTMs, H their hidden size, and T the number of tokens without
padding. Packed tokens are in the order of a `PackedSequence`: by time step, longest text first.
"""

from collections.abc import Sequence
from itertools import batched
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence

_MAX_GROUP_WEIGHT_COUNT = 2**20
"""The limit on the recurrent weights of the LSTMs that run together, so that they stay in cache."""

_sigmoid_backward = torch.ops.aten.sigmoid_backward
_tanh_backward = torch.ops.aten.tanh_backward


def run_packed_lstms(lstms: Sequence[nn.LSTM], x: Tensor, lengths: Tensor) -> Tensor:
    """Return the (K, L, B, H) states of each LSTM, with zeros for padding.

    Args:
        lstms: One-layer, unidirectional LSTMs with the same sizes.
        x: (L, B, input_size) the input of every LSTM.
        lengths: (B,) the number of tokens in each text.
    """
    padded_indices = torch.arange(x.shape[:2].numel()).view(x.shape[:2])
    packed_indices = pack_padded_sequence(padded_indices, lengths, enforce_sorted=False)
    tokens = x.flatten(0, 1).index_select(0, packed_indices.data)
    batch_sizes = packed_indices.batch_sizes.tolist()
    group_size = max(1, _MAX_GROUP_WEIGHT_COUNT // (4 * lstms[0].hidden_size ** 2))
    groups = batched(lstms, group_size, strict=False)
    states = torch.cat([_run_group(group, tokens, batch_sizes) for group in groups])
    padded = states.new_zeros(len(lstms), padded_indices.numel(), states.shape[2])
    return padded.index_copy_(1, packed_indices.data, states).unflatten(1, x.shape[:2])


def _run_group(lstms: Sequence[nn.LSTM], tokens: Tensor, batch_sizes: list[int]) -> Tensor:
    """Return the (K, T, H) states of `lstms` for the (T, input_size) packed `tokens`."""
    gate_inputs: list[Tensor] = []
    recurrent_weights: list[Tensor] = []
    for lstm in lstms:
        input_weight, recurrent_weight, input_bias, recurrent_bias = lstm.parameters()
        gate_inputs.append(F.linear(tokens, input_weight, input_bias + recurrent_bias))
        recurrent_weights.append(recurrent_weight)
    return _LSTMRecurrence.apply(
        torch.stack(gate_inputs), torch.stack(recurrent_weights), batch_sizes
    )


class _TimeStep(NamedTuple):
    """The (K, texts, H) activations that the gradient of one time step needs."""

    previous_h: Tensor
    previous_c: Tensor
    tanh_c: Tensor
    gates: tuple[Tensor, Tensor, Tensor, Tensor]


class _LSTMRecurrence(torch.autograd.Function):
    """c_t = f ⊙ c_(t−1) + i ⊙ g and h_t = o ⊙ tanh(c_t), for K LSTMs at once.

    The gates i, f, g and o are the quarters of a_t + U h_(t−1), after tanh for g and a sigmoid for
    the others. Autograd would accumulate the gradient of U at each time step, and `backward`
    computes it in one product.
    """

    @staticmethod
    def forward(ctx: Any, gate_inputs: Tensor, weight: Tensor, batch_sizes: list[int]) -> Tensor:
        """Return the (K, T, H) states h.

        Args:
            ctx: The autograd context.
            gate_inputs: a, (K, T, 4H), the projection of each packed token, with the biases.
            weight: U, (K, 4H, H).
            batch_sizes: The number of texts at each time step.
        """
        ctx.save_for_backward(weight)
        ctx.batch_sizes, ctx.steps = batch_sizes, []
        transposed_weight = weight.mT.contiguous()
        h = c = weight.new_zeros(len(weight), batch_sizes[0], weight.shape[2])
        states = []
        for a, text_count in zip(gate_inputs.split(batch_sizes, dim=1), batch_sizes, strict=True):
            previous_h, previous_c = h[:, :text_count], c[:, :text_count]
            i, f, g, o = a.baddbmm(previous_h, transposed_weight).chunk(4, dim=2)
            i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
            c = (f * previous_c).addcmul_(i, g)
            tanh_c = c.tanh()
            h = o * tanh_c
            states.append(h)
            ctx.steps.append(_TimeStep(previous_h, previous_c, tanh_c, (i, f, g, o)))
        return torch.cat(states, dim=1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor, Tensor, None]:
        """Return the gradients of a and U, by backpropagation through time."""
        [weight] = ctx.saved_tensors
        d_all_h, d_all_c = weight.new_zeros(2, len(weight), ctx.batch_sizes[0], weight.shape[2])
        d_steps = []
        for step, d_state in reversed(
            [*zip(ctx.steps, d_states.split(ctx.batch_sizes, dim=1), strict=True)]
        ):
            i, f, g, o = step.gates
            text_count = d_state.shape[1]
            d_h = d_all_h[:, :text_count] + d_state
            d_c = d_all_c[:, :text_count] + _tanh_backward(d_h * o, step.tanh_c)
            d_gates = [
                _sigmoid_backward(d_c * g, i),
                _sigmoid_backward(d_c * step.previous_c, f),
                _tanh_backward(d_c * i, g),
                _sigmoid_backward(d_h * step.tanh_c, o),
            ]
            d_steps.append(torch.cat(d_gates, dim=2))
            d_all_h[:, :text_count] = d_steps[-1] @ weight
            d_all_c[:, :text_count] = d_c * f
        d_gate_inputs = torch.cat(d_steps[::-1], dim=1)
        previous_states = torch.cat([step.previous_h for step in ctx.steps], dim=1)
        return d_gate_inputs, d_gate_inputs.mT @ previous_states, None
