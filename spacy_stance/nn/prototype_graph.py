"""JointCL's prototypes (section 3.4), and two forms of its prototypical graph (section 3.5).

Each of B instances has its own complete graph, whose nodes are the k prototypes and then the
instance. `PrototypeGraph` is the paper's graph attention layer. `DotProductGraph` is a variant.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spacy_stance.errors import InputError
from spacy_stance.nn.graph_operators import DenseOperators, GraphOperators, build_node_indices

COSINE_TEMPERATURE = 0.2
_LEAKY_RELU_SLOPE = 0.2


class Prototypes(nn.Module):
    """The graphs' base class, which stores non-trainable k-means centroids of hidden states.

    Args:
        hidden_size: The dimension of an instance's hidden state.
        prototype_count: The number of prototypes, k.
    """

    prototypes: Tensor

    def __init__(self, hidden_size: int, prototype_count: int) -> None:
        super().__init__()
        self.register_buffer("prototypes", torch.zeros(prototype_count, hidden_size))

    def assign_clusters(self, hidden_states: Tensor) -> Tensor:
        """Return the (B,) index of each instance's nearest prototype.

        Args:
            hidden_states: (B, hidden_size) each instance's hidden state.
        """
        return torch.cdist(hidden_states, self.prototypes).argmin(1)

    def fit_prototypes(self, vectors: Tensor, groups: Tensor | None = None) -> None:
        """Set the prototypes to k-means centroids.

        Args:
            vectors: (N, hidden_size) the hidden states to cluster.
            groups: (N,) group ids. Each group is clustered separately, into an equal fraction of
                the prototypes.
        """
        subsets = [vectors] if groups is None else [vectors[groups == g] for g in groups.unique()]
        slices = self.prototypes.tensor_split(len(subsets))
        for prototypes, subset in zip(slices, subsets, strict=True):
            if len(prototypes):
                prototypes.copy_(_compute_centroids(subset, len(prototypes)))


class PrototypeGraph(Prototypes):
    """One graph attention (GAT) layer (Veličković et al. 2018) over an instance and the prototypes.

        e_ij = LeakyReLU(a_destination · W x_i + a_source · W x_j)
        α_ij = softmax_j(e_ij)
        z    = ELU(Σ_j α_instance,j W x_j)

    Args:
        hidden_size: The dimension of an instance's hidden state.
        graph_width: The dimension of W x and of z.
        prototype_count: The number of prototypes, k.
    """

    def __init__(self, hidden_size: int, graph_width: int, prototype_count: int) -> None:
        super().__init__(hidden_size, prototype_count)
        self.project = nn.Linear(hidden_size, graph_width, bias=False)
        self.attend = nn.Linear(graph_width, 2, bias=False)
        self.training_operators: GraphOperators = DenseOperators()
        """The backend in training mode. Prediction always uses `DenseOperators`."""

    def forward(self, hidden_states: Tensor) -> tuple[Tensor, Tensor]:
        """Return z (B, graph_width) and α (B, R, k + 1).

        In training mode α has all R = k + 1 rows. Otherwise it has only the instance's row.

        Args:
            hidden_states: (B, hidden_size) each instance's hidden state.
        """
        operators = self.training_operators if self.training else DenseOperators()
        nodes = self.project(torch.cat([self.prototypes, hidden_states]))
        destination_scores, source_scores = self.attend(nodes).unbind(1)
        indices = build_node_indices(len(self.prototypes), len(hidden_states)).to(nodes.device)
        destinations = indices if self.training else indices[:, -1:]
        scores = operators.u_add_v(source_scores, destination_scores[destinations])
        attention = operators.edge_softmax(F.leaky_relu(scores, _LEAKY_RELU_SLOPE))
        return F.elu(operators.u_mul_e_sum(nodes, attention[:, -1])), attention


class DotProductGraph(Prototypes):
    """Multi-head dot-product attention from an instance i to the prototypes and to itself.

    GAT's attention is static: the destination node adds the same term to all its scores, so every
    instance ranks the prototypes in the same order. Here each score depends on both endpoints:

        e_j = (Q W x_i) · (K W x_j) / √head_size,   or their cosine / τ
        α_j = softmax_j(e_j)
        z   = ELU(Σ_j α_j W x_j, concatenated over the heads)

    Args:
        hidden_size: The dimension of an instance's hidden state.
        graph_width: The dimension of W x and of z.
        prototype_count: The number of prototypes, k.
        head_count: The number of attention heads, which must divide `graph_width`.
        cosine: Whether scores are cosines. Each x is then first centered on the prototypes' mean,
            and layer-normalized.
    """

    def __init__(
        self,
        hidden_size: int,
        graph_width: int,
        prototype_count: int,
        *,
        head_count: int,
        cosine: bool,
    ) -> None:
        super().__init__(hidden_size, prototype_count)
        if head_count < 1 or graph_width % head_count:
            raise InputError(
                f"`graph_heads` must be a divisor of `graph_width` ({graph_width}), "
                f"got {head_count}."
            )
        self.head_count = head_count
        self.cosine = cosine
        self.project = nn.Linear(hidden_size, graph_width, bias=False)
        self.query = nn.Linear(graph_width, graph_width, bias=False)
        self.key = nn.Linear(graph_width, graph_width, bias=False)

    def forward(self, hidden_states: Tensor) -> tuple[Tensor, Tensor]:
        """Return z (B, graph_width) and α (B, heads, k + 1).

        Args:
            hidden_states: (B, hidden_size) each instance's hidden state.
        """
        k = len(self.prototypes)
        x = torch.cat([self.prototypes, hidden_states])
        if self.cosine:
            x = F.layer_norm(x - self.prototypes.mean(0), x.shape[1:])
        nodes = self.project(x)
        queries = self._split_heads(self.query(nodes[k:]))
        keys = self._split_heads(self.key(nodes))
        values = self._split_heads(nodes)
        if self.cosine:
            queries = F.normalize(queries, dim=2) / COSINE_TEMPERATURE
            keys = F.normalize(keys, dim=2)
        else:
            queries = queries / queries.shape[2] ** 0.5
        self_scores = (queries * keys[:, k:]).sum(2, keepdim=True)
        attention = torch.cat([queries @ keys[:, :k].mT, self_scores], dim=2).softmax(2)
        z = attention[..., :k] @ values[:, :k] + attention[..., k:] * values[:, k:]
        return F.elu(z.transpose(0, 1).flatten(1)), attention.transpose(0, 1)

    def _split_heads(self, x: Tensor) -> Tensor:
        """Reshape `x` (N, graph_width) to (heads, N, head_size)."""
        return x.unflatten(1, (self.head_count, -1)).transpose(0, 1)


def _compute_centroids(vectors: Tensor, count: int) -> Tensor:
    """Return `count` k-means centroids, some repeated if `vectors` has too few distinct rows."""
    from sklearn.cluster import KMeans

    points = vectors.float().unique(dim=0).cpu().numpy()
    kmeans = KMeans(min(count, len(points)), max_iter=30, random_state=0).fit(points)
    centroids = torch.from_numpy(kmeans.cluster_centers_)
    return centroids[torch.arange(count) % len(centroids)]
