"""AMTL-Humor's losses (section 3.3)."""

import torch
from torch import Tensor
from torch.nn import functional as F


def reverse_gradient(x: Tensor) -> Tensor:
    """Apply gradient reversal: R(x) = x, with dR/dx = −1 (Ganin and Lempitsky 2015).

    Args:
        x: The tensor whose gradient is negated.
    """
    return 2 * x.detach() - x


def compute_task_loss(predictions: Tensor, gold: Tensor, *, binary: bool) -> Tensor:
    """Return L_i of equation 1, averaged over the labelled examples, or 0 if there are none.

    Args:
        predictions: (B,) logits or ratings.
        gold: (B,) labels, with NaN where a label is missing.
        binary: Whether the loss is binary cross-entropy on logits. Otherwise it is squared error.
    """
    is_labelled = ~gold.isnan()
    loss_function = F.binary_cross_entropy_with_logits if binary else F.mse_loss
    total = loss_function(predictions[is_labelled], gold[is_labelled], reduction="sum")
    return total / is_labelled.sum().clamp(min=1)


def compute_divergence_loss(predictions: Tensor, gold: Tensor, max_rating: float) -> Tensor:
    """Return m² / 2 · KL(gold / m ‖ prediction / m), averaged over the labelled examples.

    The loss approximates the squared error at the scale's midpoint, and is larger near the bounds,
    where the gradient of a sigmoid's squared error vanishes.

    Args:
        predictions: (B,) ratings from 0 to m.
        gold: (B,) ratings from 0 to m, with NaN where a rating is missing.
        max_rating: The upper bound m of the rating scale.
    """
    is_labelled = ~gold.isnan()
    predicted, expected = predictions[is_labelled] / max_rating, gold[is_labelled] / max_rating
    entropy = F.binary_cross_entropy(expected, expected, reduction="sum")
    divergence = F.binary_cross_entropy(predicted, expected, reduction="sum") - entropy
    return max_rating**2 / 2 * divergence / is_labelled.sum().clamp(min=1)


def compute_adversarial_loss(branch_logits: Tensor) -> Tensor:
    """Return L_Adv = −mean_{k,i} log D(E_k(x_i))_k of equation 2.

    The discriminator D and the private branches minimize it. The shared branch maximizes it,
    through `reverse_gradient`.

    Args:
        branch_logits: (branches, B, branches) D's logits for the features of each branch.
    """
    return -branch_logits.log_softmax(2).diagonal(dim1=0, dim2=2).mean()


def compute_orthogonality_loss(features: Tensor) -> Tensor:
    """Return L_Diff = Σ_k ‖Sᵀ H_k‖²_F / B of equation 3.

    Feature vectors are L2-normalized first. Otherwise, zero vectors would trivially minimize the
    loss.

    Args:
        features: (branches, B, D) the shared features S, and then the private H_1 … H_4.
    """
    normalized = F.normalize(features, dim=2)
    return torch.square(normalized[0].T @ normalized[1:]).sum() / features.shape[1]
