"""AMTL-Humor's head (section 3.2) and its ensembles (section 3.4.5).

In tensor shapes, B is the batch size, L the padded length, and N the number of branches.
"""

from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from spacy_stance.errors import InputError
from spacy_stance.nn.abuse import AbuseBranch
from spacy_stance.nn.amtl_losses import reverse_gradient
from spacy_stance.nn.bilstm import BranchBiLSTM
from spacy_stance.nn.capsules import ConvolutionalCapsules, DenseCapsules, PrimaryCapsules
from spacy_stance.records import MAX_RATING

TASKS = ("is_humor", "rating", "controversy", "offense")
"""The paper's tasks 1a, 1b, 1c and 2, in the order of the private branches."""
OFFENSE_INDEX = TASKS.index("offense")
RATING_INDICES = [TASKS.index("rating"), OFFENSE_INDEX]
"""The outputs that are ratings. Every other output is a logit."""
BRANCH_COUNT = 1 + len(TASKS)


@dataclass(frozen=True, kw_only=True)
class AMTLHeadConfig:
    """The hyperparameters of one head. The field names are settings, which saved models store.

    Attributes:
        projection: The dimension to which hidden states are projected, or 0 for no projection.
        hidden: The hidden size of each LSTM direction.
        capsules: Whether capsule layers pool the LSTM states. If False, mean pooling is used.
        primary_filters: The number of primary capsules at each token.
        primary_kernel: The kernel size of the primary capsules' convolution.
        conv_filters: The number of convolutional capsules at each token.
        conv_kernel: The kernel size of the convolutional capsules.
        dense_capsules: The number of capsules for a whole text.
        capsule_size: The dimension of each capsule.
        routing: The number of routing iterations.
        features: The dimension of each branch's feature vector.
        skip: Whether a skip connection passes the mean hidden state to the feature layer.
        bounded: Whether a sigmoid bounds the ratings to the rating scale.
        humor_twice: Whether the controversy branch is trained on `is_humor` instead of controversy.
        dropout: The dropout rate of the LSTM states.
        abuse_features: The feature count of the `AbuseBranch`, or 0 for no such branch.
    """

    projection: int
    hidden: int
    capsules: bool
    primary_filters: int
    primary_kernel: int
    conv_filters: int
    conv_kernel: int
    dense_capsules: int
    capsule_size: int
    routing: int
    features: int
    skip: bool
    bounded: bool
    humor_twice: bool
    dropout: float
    abuse_features: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            minimum = 0 if name in ("projection", "abuse_features") else 1
            if type(value) is int and name != "dropout" and value < minimum:
                raise InputError(f"The head's `{name}` must be at least {minimum}, got {value}.")
        if not 0 <= self.dropout <= 1:
            raise InputError(f"The head's `dropout` must be from 0 to 1, got {self.dropout}.")


class BranchLinear(nn.Module):
    """y_n = W_n x_n + b_n: one linear layer for each branch, as a batched product.

    Args:
        branch_count: The number of branches, N.
        in_features: The input dimension.
        out_features: The output dimension.
    """

    def __init__(self, branch_count: int, in_features: int, out_features: int) -> None:
        super().__init__()
        weight = torch.randn(branch_count, in_features, out_features) / (3 * in_features) ** 0.5
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(branch_count, 1, out_features))

    def forward(self, x: Tensor) -> Tensor:
        """Map `x` (N, B, in_features), or (B, in_features) broadcast, to (N, B, out_features)."""
        return x @ self.weight + self.bias


class CapsuleStack(nn.Module):
    """The primary, convolutional and dense capsule layers of all branches.

    Args:
        config: The head's hyperparameters.
    """

    def __init__(self, config: AMTLHeadConfig) -> None:
        super().__init__()
        self.primary = PrimaryCapsules(
            BRANCH_COUNT,
            2 * config.hidden,
            filter_count=config.primary_filters,
            capsule_size=config.capsule_size,
            kernel_size=config.primary_kernel,
        )
        self.conv = ConvolutionalCapsules(
            BRANCH_COUNT,
            config.primary_filters,
            filter_count=config.conv_filters,
            capsule_size=config.capsule_size,
            kernel_size=config.conv_kernel,
            iterations=config.routing,
        )
        self.dense = DenseCapsules(
            BRANCH_COUNT,
            config.conv_filters,
            parent_count=config.dense_capsules,
            capsule_size=config.capsule_size,
            iterations=config.routing,
        )

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """Pool LSTM states into (N, B, dense_capsules × capsule_size).

        Args:
            states: (N, 2 × hidden, B, L), with zeros for padding.
            mask: (B, L) False for padding.
        """
        return self.dense(self.conv(self.primary(states, mask), mask))


class AMTLHead(nn.Module):
    """f_n = tanh(Dense_n(Capsules_n(BiLSTM_n(x)))), and task k predicts w_k · (f_0 ⊕ f_k) + b_k.

    Branch 0 is shared by all tasks, and each other branch is private to one task. Saved weights
    depend on the names of the submodules.

    Args:
        hidden_size: The dimension of the encoder's hidden states.
        config: The head's hyperparameters.

    Attributes:
        abuse: The `AbuseBranch`, whose first output is added to the offense output, or None.
        trains_only_abuse: Whether the paper's branches are excluded from backpropagation.
    """

    trains_only_abuse = False

    def __init__(self, hidden_size: int, config: AMTLHeadConfig) -> None:
        super().__init__()
        self.config = config
        projection = config.projection
        self.project = nn.Linear(hidden_size, projection) if projection else nn.Identity()
        self.lstms = BranchBiLSTM(BRANCH_COUNT, projection or hidden_size, config.hidden)
        self.capsules = CapsuleStack(config) if config.capsules else None
        capsule_features = config.dense_capsules * config.capsule_size
        pooled_size = capsule_features if config.capsules else 2 * config.hidden
        self.dense = BranchLinear(BRANCH_COUNT, pooled_size, config.features)
        self.skip = (
            BranchLinear(BRANCH_COUNT, hidden_size, config.features) if config.skip else None
        )
        self.answer = BranchLinear(len(TASKS), 2 * config.features, 1)  # the output layer
        self.discriminator = nn.Linear(config.features, BRANCH_COUNT)
        self.abuse = (
            AbuseBranch(hidden_size, config.abuse_features) if config.abuse_features else None
        )

    def forward(
        self, hidden_states: Tensor, mask: Tensor, *, bf16: bool = False
    ) -> dict[str, Tensor]:
        """Predict the four tasks in `TASKS` from `hidden_states`.

        Args:
            hidden_states: (B, L, hidden_size) the encoder's output.
            mask: (B, L) False for padding.
            bf16: Whether the projection and the LSTMs run under bf16 autocast.

        Returns:
            `predictions` (B, 4), a logit or a rating for each task; `features` (N, B, features);
            and the discriminator's `branch_logits` (N, B, N). With an abuse branch, `predictions`
            is (B, 8), and ends with a logit for each of `CATEGORIES`.
        """
        hidden_states = hidden_states.float()
        with torch.no_grad() if self.trains_only_abuse else nullcontext():
            features = self._extract_features(hidden_states, mask, bf16)
            shared = features[:1]
            private = features[1:]
            outputs = self.answer(torch.cat([shared.expand_as(private), private], dim=2))[..., 0]
            branch_logits = self.discriminator(torch.cat([reverse_gradient(shared), private]))
        humor, rating, controversy, offense = outputs
        categories: list[Tensor] = []
        if self.abuse is not None:
            shift, *categories = self.abuse(hidden_states, mask).T
            offense = offense + shift
        if self.config.bounded:
            rating = MAX_RATING * rating.sigmoid()
            offense = MAX_RATING * (offense - 2).sigmoid()
        return {
            "predictions": torch.stack([humor, rating, controversy, offense, *categories], dim=1),
            "features": features,
            "branch_logits": branch_logits,
        }

    def _extract_features(self, hidden_states: Tensor, mask: Tensor, bf16: bool) -> Tensor:
        with torch.autocast(hidden_states.device.type, torch.bfloat16, enabled=bf16):
            states = self.lstms(self.project(hidden_states), mask).float()
        if self.training and self.config.dropout:
            states = apply_dropout(states, self.config.dropout)
        lengths = mask.sum(1, keepdim=True)
        pooled = self.capsules(states, mask) if self.capsules else states.sum(3).mT / lengths
        features = self.dense(pooled)
        if self.skip:
            features = features + self.skip((hidden_states * mask[..., None]).sum(1) / lengths)
        return features.tanh()


def apply_dropout(x: Tensor, rate: float) -> Tensor:
    """Zero each element with probability `rate`, and divide the others by 1 − `rate`.

    `F.dropout` has the same distribution, but its Bernoulli sampling is slower on a CPU.

    Args:
        x: The input.
        rate: The dropout rate, from 0 to 1.
    """
    scale = 1 / (1 - rate) if rate < 1 else 0.0
    return x * torch.rand_like(x).ge_(rate).mul_(scale)


def convert_to_scores(outputs: Tensor) -> Tensor:
    """Convert the logits in (B, outputs) `outputs` to probabilities, and clamp the ratings."""
    scores = outputs.sigmoid()
    scores[:, RATING_INDICES] = outputs[:, RATING_INDICES].clamp(0, MAX_RATING)
    return scores


def aggregate_ensemble(scores: Tensor) -> Tensor:
    """Return (B, outputs) scores: a majority vote for each class, and a mean for each rating.

    The vote is the median probability, which exceeds 1/2 when most members' probabilities do. In a
    tie, the more confident of the two median members determines the class.

    Args:
        scores: (members, B, outputs) probabilities and ratings. A NaN probability abstains.
    """
    pooled = scores.nanquantile(0.5, dim=0)
    pooled[:, RATING_INDICES] = scores[..., RATING_INDICES].mean(0)
    return pooled
