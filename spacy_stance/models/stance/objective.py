"""The training objective of the stance detector."""

from dataclasses import dataclass
from typing import Literal

from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from spacy_stance.models.objectives import TensorDict
from spacy_stance.nn.contrastive import (
    compute_graph_contrastive_loss,
    compute_stance_contrastive_loss,
)

ContrastInput = Literal["attention", "instance-attention", "graph", "hidden"]

_RELEVANCE_WEIGHT = 0.4


@dataclass(frozen=True, kw_only=True)
class JointCLObjective:
    """JointCL's loss: L = γc L_class + γs L_stance + γg L_graph + λ‖Θ‖² (section 3.8).

    A model with a relevance head adds L_relevance, which is not in the paper.

    Attributes:
        class_weight: γc, the weight of the cross-entropy loss.
        stance_weight: γs, the weight of the stance contrastive loss.
        graph_weight: γg, the weight of the graph contrastive loss.
        l2: λ, the weight of the L2 penalty.
        stance_temperature: τs, the temperature of the stance contrastive loss.
        graph_temperature: τg, the temperature of the graph contrastive loss.
        contrast: The output that the graph contrastive loss compares.
    """

    class_weight: float
    stance_weight: float
    graph_weight: float
    l2: float
    stance_temperature: float
    graph_temperature: float
    contrast: ContrastInput

    def __call__(self, outputs: TensorDict, gold: TensorDict) -> TensorDict:
        """Return the weighted loss terms by name.

        Args:
            outputs: The network's outputs for B pairs.
            gold: `probabilities` (B, labels) and the target ids `target` (B,). L_relevance reads
                `unrelated` (B,), which is P(unrelated | no stance), and `unrelated_weight` (B,),
                which is 0 where that probability is unknown.
        """
        labels = gold["probabilities"].argmax(1)
        class_loss = cross_entropy(outputs["logits"], gold["probabilities"])
        terms = {"class": self.class_weight * class_loss}
        if "unrelated" in outputs:
            terms["relevance"] = _RELEVANCE_WEIGHT * binary_cross_entropy_with_logits(
                outputs["unrelated"], gold["unrelated"], gold["unrelated_weight"]
            )
        if self.stance_weight:
            terms["stance"] = self.stance_weight * compute_stance_contrastive_loss(
                outputs["hidden"], labels, temperature=self.stance_temperature
            )
        if self.graph_weight and ("cluster" in outputs or self.contrast == "hidden"):
            if self.contrast == "instance-attention":
                representations = outputs["attention"][:, -1]
            else:
                representations = outputs[self.contrast]
            terms["graph"] = self.graph_weight * compute_graph_contrastive_loss(
                representations,
                labels,
                gold["target"],
                outputs.get("cluster", gold["target"]),
                temperature=self.graph_temperature,
            )
        if self.l2:
            terms["l2"] = self.l2 * outputs["squared_norm"]
        return terms
