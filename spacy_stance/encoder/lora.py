"""A linear layer with low-rank adaptation (LoRA, Hu et al. 2022)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class LoRALinear(nn.Module):
    """y = (W + up · down) x + b, where `down` and `up` are LoRA's matrices A and B.

    `up` is initialized to zero, so a new adapter does not change the output. A frozen W may be in
    fp16.

    Args:
        in_features: The input dimension.
        out_features: The output dimension.
        rank: The LoRA rank. With 0 there is no adapter, and W is trainable.
        gelu: Whether GELU is applied to the output. An engine can then fuse the two operations.
        bias: Whether the layer has the bias b.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        rank: int,
        gelu: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.gelu = gelu
        self.weight = nn.Parameter(torch.empty(out_features, in_features), requires_grad=not rank)
        self.bias = nn.Parameter(torch.empty(out_features)) if bias else None
        self.down = self.up = None
        if rank:
            self.down = nn.Parameter(torch.randn(rank, in_features) / in_features**0.5)
            self.up = nn.Parameter(torch.zeros(out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        """Map `x` (..., in_features) to (..., out_features)."""
        flat = x.flatten(0, -2)
        if torch.is_autocast_enabled(x.device.type):
            flat = flat.to(torch.get_autocast_dtype(x.device.type))  # one cast for both products
        y = F.linear(flat, self.weight.to(flat.dtype), self.bias)
        if self.down is not None and self.up is not None:
            y = y.addmm_(F.linear(flat, self.down), self.up.T.to(y.dtype))
        y = y.unflatten(0, x.shape[:-1])
        return F.gelu(y) if self.gelu else y

    def compute_merged_weight(self) -> Tensor:
        """Return W + up · down in fp32, detached from the autograd graph."""
        if self.down is None or self.up is None:
            return self.weight.detach().float()
        weight = self.weight.detach().to(torch.float32, copy=True)
        return weight.addmm_(self.up.detach(), self.down.detach())
