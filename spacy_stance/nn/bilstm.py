"""One bidirectional LSTM for each branch, with states that are independent of padding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from spacy_stance.nn.packed_lstm import run_packed_lstms


class BranchBiLSTM(nn.Module):
    """h_t = LSTM(x_1 … x_t) ⊕ LSTM(x_n … x_t), where n is the text's unpadded length.

    `PackedSequence` gives the same states, but bypasses the fused CPU kernel. So the backward
    LSTMs (`back`) run on each text reversed, with its padding still at the end. The forward LSTMs
    are `ahead`. Saved weights depend on both names.

    Args:
        branch_count: The number of independent BiLSTMs.
        input_size: The dimension of a token's input.
        hidden_size: The hidden size of each direction.
    """

    def __init__(self, branch_count: int, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.ahead = nn.ModuleList(nn.LSTM(input_size, hidden_size) for _ in range(branch_count))
        self.back = nn.ModuleList(nn.LSTM(input_size, hidden_size) for _ in range(branch_count))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """Return (branches, 2 × hidden_size, B, L) states, with zeros for padding.

        Args:
            x: (B, L, input_size) the input of every branch.
            mask: (B, L) False for padding.
        """
        batch_size, length = mask.shape
        lengths = mask.sum(1)
        x = x.transpose(0, 1).contiguous()
        steps = (lengths - 1 - torch.arange(length, device=x.device)[:, None]) % length
        indices = (steps * batch_size + torch.arange(batch_size, device=x.device)).flatten()

        def reverse_tokens(sequences: Tensor) -> Tensor:
            return sequences.flatten(-3, -2).index_select(-2, indices).view_as(sequences)

        forward_states = _run_lstms([*self.ahead], x, lengths)
        backward_states = reverse_tokens(_run_lstms([*self.back], reverse_tokens(x), lengths))
        states = torch.cat([forward_states.transpose(1, 2), backward_states.transpose(1, 2)], dim=3)
        return (states * mask[..., None]).permute(0, 3, 1, 2)


def _run_lstms(lstms: Sequence[nn.LSTM], x: Tensor, lengths: Tensor) -> Tensor:
    """Return (LSTMs, L, B, hidden_size) states for `x` (L, B, input_size), by the faster kernel."""
    trains_on_frozen_input = torch.is_grad_enabled() and not x.requires_grad
    if trains_on_frozen_input and x.is_cpu and not torch.is_autocast_enabled("cpu"):
        return run_packed_lstms(lstms, x, lengths)
    return torch.stack([lstm(x)[0] for lstm in lstms])
