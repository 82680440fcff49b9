"""The type of a training objective, and the computation of its gradients."""

from collections.abc import Callable

import torch
from torch import Tensor

TensorDict = dict[str, Tensor]
Objective = Callable[[TensorDict, TensorDict], TensorDict]
"""Maps a network's outputs and the gold tensors to named, weighted loss terms."""


def compute_loss_and_gradients(
    objective: Objective, outputs: TensorDict, gold: TensorDict
) -> tuple[dict[str, float], TensorDict]:
    """Return the loss terms, and the gradient of their sum for each output that they depend on.

    Args:
        objective: The loss function.
        outputs: The network's outputs. No gradient is propagated beyond them.
        gold: The gold tensors.
    """
    leaves = {
        name: output.detach().requires_grad_(output.requires_grad)
        for name, output in outputs.items()
    }
    terms = objective(leaves, gold)
    total_loss = torch.stack([*terms.values()]).sum()
    if total_loss.requires_grad:
        total_loss.backward()
    gradients = {name: leaf.grad for name, leaf in leaves.items() if leaf.grad is not None}
    return {name: term.item() for name, term in terms.items()}, gradients
