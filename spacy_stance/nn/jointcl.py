"""JointCL's classification head (section 3.7)."""

import torch
from torch import Tensor, nn

from spacy_stance.errors import InputError
from spacy_stance.nn.prototype_graph import DotProductGraph, PrototypeGraph, Prototypes
from spacy_stance.records import GraphType

_LABELLING_BATCH_SIZE = 1024


class JointCLHead(nn.Module):
    """ŷ = softmax(W (h ⊕ z) + b), for an instance's hidden state h and its graph's output z.

    Args:
        hidden_size: The dimension of h.
        label_count: The number of stance labels.
        prototypes: The number of prototypes. With 0 there is no graph, and so no z.
        graph_width: The dimension of z.
        graph: "paper" for `PrototypeGraph`, and "dot" or "cosine" for `DotProductGraph`.
        graph_heads: The number of attention heads in the graph.
        label_prototypes: Whether prototypes are fitted separately for each predicted label.
    """

    def __init__(
        self,
        hidden_size: int,
        label_count: int,
        *,
        prototypes: int,
        graph_width: int,
        graph: GraphType = "paper",
        graph_heads: int = 1,
        label_prototypes: bool = False,
    ) -> None:
        super().__init__()
        if graph == "paper" and graph_heads != 1:
            raise InputError(
                f'`graph_heads` must be 1 if `graph` is "paper", got {graph_heads}. For several '
                'heads, set `graph` to "dot" or "cosine".'
            )
        self.label_prototypes = label_prototypes
        self.graph: Prototypes | None = None
        if prototypes and graph == "paper":
            self.graph = PrototypeGraph(hidden_size, graph_width, prototypes)
        elif prototypes:
            is_cosine = graph == "cosine"
            self.graph = DotProductGraph(
                hidden_size, graph_width, prototypes, head_count=graph_heads, cosine=is_cosine
            )
        self.classify = nn.Linear(hidden_size + (graph_width if prototypes else 0), label_count)

    def forward(self, hidden_states: Tensor) -> dict[str, Tensor]:
        """Compute the stance logits of `hidden_states`.

        Args:
            hidden_states: (B, hidden_size) each instance's hidden state h.

        Returns:
            `logits` (B, label_count) and `hidden`, which is h. With a graph, also `graph` (z),
            `attention` and, in training mode, each instance's `cluster`.
        """
        if self.graph is None:
            return {"logits": self.classify(hidden_states), "hidden": hidden_states}
        z, attention = self.graph(hidden_states)
        logits = self.classify(torch.cat([hidden_states, z], dim=1))
        outputs = {"logits": logits, "hidden": hidden_states, "graph": z, "attention": attention}
        if self.training:
            outputs["cluster"] = self.graph.assign_clusters(hidden_states.detach())
        return outputs

    @torch.no_grad()
    def refresh_prototypes(self, hidden_states: Tensor) -> None:
        """Refit the prototypes, separately for each predicted label if `label_prototypes` is set.

        Args:
            hidden_states: (N, hidden_size) the training instances to cluster.
        """
        assert self.graph is not None
        if not self.label_prototypes:
            self.graph.fit_prototypes(hidden_states)
            return
        batches = hidden_states.split(_LABELLING_BATCH_SIZE)
        labels = [self(batch.float())["logits"].argmax(1) for batch in batches]
        self.graph.fit_prototypes(hidden_states, torch.cat(labels))
