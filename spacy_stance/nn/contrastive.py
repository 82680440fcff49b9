"""The supervised contrastive loss, and JointCL's stance and graph losses (sections 3.3, 3.6)."""

import torch
from torch import Tensor
from torch.nn import functional as F


def compute_stance_contrastive_loss(
    hidden_states: Tensor, labels: Tensor, *, temperature: float
) -> Tensor:
    """Return L_stance, whose positive pairs are instances with the same label.

    Args:
        hidden_states: (B, hidden_size) each instance's vector.
        labels: (B,) each instance's label id.
        temperature: τ of `compute_contrastive_loss`.
    """
    return compute_contrastive_loss(
        hidden_states, _build_equality_matrix(labels), temperature=temperature
    )


def compute_graph_contrastive_loss(
    edges: Tensor, labels: Tensor, targets: Tensor, clusters: Tensor, *, temperature: float
) -> Tensor:
    """Return L_graph, whose positive pairs share a label, and also a target or a cluster.

    Args:
        edges: (B, …) the attention weights of each instance's graph.
        labels: (B,) each instance's label id.
        targets: (B,) each instance's target id.
        clusters: (B,) the index of each instance's nearest prototype.
        temperature: τ of `compute_contrastive_loss`.
    """
    is_related = _build_equality_matrix(targets) | _build_equality_matrix(clusters)
    positives = _build_equality_matrix(labels) & is_related
    return compute_contrastive_loss(edges.flatten(1), positives, temperature=temperature)


def compute_contrastive_loss(vectors: Tensor, positives: Tensor, *, temperature: float) -> Tensor:
    """Return −1/B Σ_i log( Σ_{j≠i} positive_ij exp(cos_ij / τ) / Σ_{j≠i} exp(cos_ij / τ) ).

    An anchor i with no positive in the batch contributes 0.

    Args:
        vectors: (B, D) the vectors to compare by cosine similarity.
        positives: (B, B) whether each pair is positive. The diagonal is ignored.
        temperature: The softmax temperature τ.
    """
    off_diagonal = ~torch.eye(len(vectors), dtype=torch.bool, device=vectors.device)
    positives = positives & off_diagonal
    anchors = positives.any(1)
    normalized = F.normalize(vectors, dim=1)
    similarities = normalized[anchors] @ normalized.T / temperature
    log_numerators = similarities.masked_fill(~positives[anchors], -torch.inf).logsumexp(1)
    log_denominators = similarities.masked_fill(~off_diagonal[anchors], -torch.inf).logsumexp(1)
    return (log_denominators - log_numerators).sum() / len(vectors)


def _build_equality_matrix(values: Tensor) -> Tensor:
    """Return the (B, B) equality matrix of `values` (B,)."""
    return values[:, None] == values[None]
