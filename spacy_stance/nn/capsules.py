"""Capsule layers (Sabour et al. 2017) over text, batched over N branches.

Capsules have the shape (N, capsules, capsule_size, B, L), for B texts of padded length L. The token
dimension is last, so that the sums in routing vectorize over contiguous memory. A padding token's
capsules are zero, and so are their votes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def squash(s: Tensor, dim: int) -> Tensor:
    """Apply the capsule nonlinearity, v = ‖s‖² / (1 + ‖s‖²) · s / ‖s‖.

    Args:
        s: The capsules' total inputs.
        dim: The dimension that holds each capsule's vector.
    """
    squared_norm = (s * s).sum(dim, keepdim=True)
    return s * ((squared_norm + 1e-12).sqrt() / (1 + squared_norm))


def route_by_agreement(votes: Tensor, iterations: int) -> Tensor:
    """Return the parent capsules v, (N, parents, capsule_size, X, 1), by dynamic routing.

    Each iteration computes c_ij = softmax_j(b_ij), v_j = squash(Σ_i c_ij û_ij) and
    b_ij += û_ij · v_j.

    Args:
        votes: û, (N, children, parents, capsule_size, X, Y). Each of X positions has separate
            parents, for which Y groups of children vote.
        iterations: The number of routing iterations.
    """

    def compute_parents(s: Tensor) -> Tensor:
        return squash(s.sum(-1, keepdim=True) if s.shape[-1] > 1 else s, dim=2)

    v = compute_parents(votes.sum(1) / votes.shape[2])
    b = votes.new_zeros(())
    for _ in range(iterations - 1):
        b = b + (votes * v[:, None]).sum(3, keepdim=True)
        v = compute_parents((b.softmax(2) * votes).sum(1))
    return v


def unfold_windows(x: Tensor, kernel_size: int) -> Tensor:
    """Return (N, kernel_size × C, …, L): the zero-padded window that is centered on each token.

    Args:
        x: (N, C, …, L) the input of a convolution.
        kernel_size: The number of tokens in a window.
    """
    padded = _pad_tokens(x, kernel_size)
    length = x.shape[-1]
    return torch.cat([padded[..., start : start + length] for start in range(kernel_size)], dim=1)


def _pad_tokens(x: Tensor, kernel_size: int) -> Tensor:
    """Pad the last dimension of `x` with zeros, so that a window is centered on each token."""
    return F.pad(x, (kernel_size // 2, (kernel_size - 1) // 2))


class PrimaryCapsules(nn.Module):
    """u = squash(conv1d(x)): each filter produces one capsule at each token.

    Args:
        branch_count: The number of branches, N.
        in_channels: The dimension of a token's input.
        filter_count: The number of capsules at each token.
        capsule_size: The dimension of each capsule.
        kernel_size: The number of tokens in a window.
    """

    def __init__(
        self,
        branch_count: int,
        in_channels: int,
        *,
        filter_count: int,
        capsule_size: int,
        kernel_size: int,
    ) -> None:
        super().__init__()
        self.filter_count = filter_count
        self.kernel_size = kernel_size
        fan_in = kernel_size * in_channels
        out_channels = filter_count * capsule_size
        # The gain is 3, since LSTM states are small and `squash` squares a small norm.
        weight = torch.randn(branch_count, out_channels, fan_in) * 3 / fan_in**0.5
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(branch_count, out_channels, 1))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """Return (N, filter_count, capsule_size, B, L) capsules.

        Args:
            x: (N, in_channels, B, L), with zeros for padding.
            mask: (B, L) False for padding.
        """
        # The products are shifted instead of `x`, which has more channels.
        weight = self.weight.unflatten(2, (self.kernel_size, -1)).transpose(1, 2).flatten(1, 2)
        products = (weight @ x.flatten(2)).view(len(x), self.kernel_size, -1, *mask.shape)
        s = self.bias[..., None]
        for offset, product in enumerate(_pad_tokens(products, self.kernel_size).unbind(1)):
            s = s + product[..., offset : offset + mask.shape[1]]
        return squash(s.unflatten(1, (self.filter_count, -1)), dim=2) * mask


class CapsuleVotes(nn.Module):
    """û_ij = W_ij u_i: each child's prediction of each parent. All tokens share W.

    Args:
        branch_count: The number of branches, N.
        child_count: The number of input capsules at each token.
        parent_count: The number of output capsules.
        capsule_size: The dimension of each capsule.
        gain: The multiplier of the initial weights.
    """

    def __init__(
        self, branch_count: int, child_count: int, parent_count: int, capsule_size: int, gain: float
    ) -> None:
        super().__init__()
        scale = gain * parent_count / (child_count * capsule_size) ** 0.5
        shape = (branch_count, child_count, parent_count, capsule_size, capsule_size)
        self.weight = nn.Parameter(torch.randn(shape) * scale)

    def forward(self, u: Tensor) -> Tensor:
        """Return the (N, children, parents, capsule_size, B, L) votes of the capsules `u`."""
        votes = self.weight.flatten(2, 3) @ u.flatten(3)
        return votes.view(*self.weight.shape[:4], *u.shape[3:])


class ConvolutionalCapsules(nn.Module):
    """Routes the capsules in the window around each token to that token's parent capsules.

    Args:
        branch_count: The number of branches, N.
        child_count: The number of input capsules at each token.
        filter_count: The number of output capsules at each token.
        capsule_size: The dimension of each capsule.
        kernel_size: The number of tokens in a window.
        iterations: The number of routing iterations.
    """

    def __init__(
        self,
        branch_count: int,
        child_count: int,
        *,
        filter_count: int,
        capsule_size: int,
        kernel_size: int,
        iterations: int,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.iterations = iterations
        self.votes = CapsuleVotes(
            branch_count, kernel_size * child_count, filter_count, capsule_size, gain=1.0
        )

    def forward(self, u: Tensor, mask: Tensor) -> Tensor:
        """Return (N, filter_count, capsule_size, B, L) capsules.

        Args:
            u: (N, child_count, capsule_size, B, L) the input capsules.
            mask: (B, L) False for padding.
        """
        votes = self.votes(unfold_windows(u, self.kernel_size)).flatten(-2)[..., None]
        return route_by_agreement(votes, self.iterations)[..., 0].unflatten(-1, mask.shape) * mask


class DenseCapsules(nn.Module):
    """Routes the capsules of all tokens to one set of parent capsules for the text.

    Args:
        branch_count: The number of branches, N.
        child_count: The number of input capsules at each token.
        parent_count: The number of output capsules.
        capsule_size: The dimension of each capsule.
        iterations: The number of routing iterations.
    """

    def __init__(
        self,
        branch_count: int,
        child_count: int,
        *,
        parent_count: int,
        capsule_size: int,
        iterations: int,
    ) -> None:
        super().__init__()
        self.iterations = iterations
        self.votes = CapsuleVotes(branch_count, child_count, parent_count, capsule_size, gain=0.05)

    def forward(self, u: Tensor) -> Tensor:
        """Map `u` (N, children, capsule_size, B, L) to (N, B, parents × capsule_size)."""
        return route_by_agreement(self.votes(u), self.iterations)[..., 0].flatten(1, 2).mT
