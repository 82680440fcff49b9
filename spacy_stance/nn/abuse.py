"""The abuse branch, which is added to AMTL-Humor's head.

In tensor shapes, B is the batch size and L the padded length.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spacy_stance.records import CATEGORIES

ATTENTION_HEAD_COUNT = 4
_DROPOUT_RATE = 0.3


class AbuseBranch(nn.Module):
    """u_t = GELU(W x_t), p_k = Σ_t softmax_t(a_k · u_t) u_t, and y = MLP(p_1 ⊕ … ⊕ p_4).

    It shares no parameter with the paper's branches. Its outputs are 0 before training, so adding
    it to a trained head changes no rating.

    Args:
        hidden_size: The dimension of the encoder's hidden states.
        feature_count: The dimension of u_t, and of the MLP's hidden layer.
    """

    def __init__(self, hidden_size: int, feature_count: int) -> None:
        super().__init__()
        self.project = nn.Linear(hidden_size, feature_count)
        self.attention = nn.Linear(feature_count, ATTENTION_HEAD_COUNT, bias=False)
        self.mlp = nn.Sequential(
            nn.Linear(ATTENTION_HEAD_COUNT * feature_count, feature_count),
            nn.GELU(),
            nn.Linear(feature_count, 1 + len(CATEGORIES)),
        )
        for parameter in self.mlp[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, hidden_states: Tensor, mask: Tensor) -> Tensor:
        """Return (B, 5) outputs: a shift of the offense logit, and a logit for each category.

        Args:
            hidden_states: (B, L, hidden_size) the encoder's output.
            mask: (B, L) False for padding.
        """
        if self.training:  # One dropout mask for each text is much cheaper than one for each token.
            channels = torch.ones_like(hidden_states[:, :1])
            hidden_states = hidden_states * F.dropout(channels, _DROPOUT_RATE)
        features = F.gelu(self.project(hidden_states))
        weights = self.attention(features).masked_fill(~mask[..., None], -torch.inf).softmax(1)
        return self.mlp((weights.mT @ features).flatten(1))
