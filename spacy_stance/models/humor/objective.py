"""The training objective of the humor rater."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from spacy_stance.errors import InputError
from spacy_stance.models.objectives import TensorDict
from spacy_stance.nn.amtl import TASKS
from spacy_stance.nn.amtl_losses import (
    compute_adversarial_loss,
    compute_divergence_loss,
    compute_orthogonality_loss,
    compute_task_loss,
)
from spacy_stance.records import CATEGORIES, MAX_RATING

BINARY_TASKS = ("is_humor", "controversy", *CATEGORIES)


@dataclass(frozen=True, kw_only=True)
class AMTLObjective:
    """AMTL-Humor's loss: L = Σ α_i L_i + λ L_Adv + γ L_Diff (equation 4).

    Attributes:
        task_weights: α_i, the weight of each task's loss, in the order of `TASKS`.
        adversarial_weight: λ, the weight of the adversarial loss.
        orthogonality_weight: γ, the weight of the orthogonality loss.
        fill_missing: Whether a non-humorous text's missing rating and controversy count as 0, as
            in the paper. If False, they are excluded from the loss.
        offense_loss: "squared" for the paper's squared error, or "divergence" for
            `compute_divergence_loss`.
        category_weight: The weight of each category's loss, for a head with an abuse branch.
    """

    task_weights: tuple[float, float, float, float]
    adversarial_weight: float
    orthogonality_weight: float
    fill_missing: bool
    offense_loss: Literal["squared", "divergence"]
    category_weight: float

    def __call__(self, outputs: TensorDict, gold: TensorDict) -> TensorDict:
        """Return the weighted loss terms by name.

        Args:
            outputs: The head's outputs for B texts.
            gold: Under the key `predictions`, a label for each output, or NaN if it is missing.
        """
        labels = (
            _fill_missing_labels(gold["predictions"]) if self.fill_missing else gold["predictions"]
        )
        weights = dict(zip(TASKS, self.task_weights, strict=True))
        if labels.shape[1] > len(TASKS):
            weights |= dict.fromkeys(CATEGORIES, self.category_weight)
        columns = zip(weights.items(), outputs["predictions"].T, labels.T, strict=True)
        terms = {
            task: weight * self._compute_task_loss(task, predicted, expected)
            for (task, weight), predicted, expected in columns
        }
        if self.adversarial_weight:
            adversarial_loss = compute_adversarial_loss(outputs["branch_logits"])
            terms["adversarial"] = self.adversarial_weight * adversarial_loss
        if self.orthogonality_weight:
            orthogonality_loss = compute_orthogonality_loss(outputs["features"])
            terms["orthogonality"] = self.orthogonality_weight * orthogonality_loss
        return terms

    def _compute_task_loss(self, task: str, predicted: Tensor, expected: Tensor) -> Tensor:
        if task != "offense" or self.offense_loss == "squared":
            return compute_task_loss(predicted, expected, binary=task in BINARY_TASKS)
        if ((predicted < 0) | (predicted > MAX_RATING)).any():
            raise InputError('`offense_loss = "divergence"` needs a head with `bounded = true`.')
        return compute_divergence_loss(predicted, expected, MAX_RATING)


def _fill_missing_labels(gold: Tensor) -> Tensor:
    filled = gold.clone()
    is_not_humor = gold[:, 0] == 0
    filled[is_not_humor, 1:3] = gold[is_not_humor, 1:3].nan_to_num()
    return filled
