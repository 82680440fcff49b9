"""Early exit: predicts a pair from an intermediate layer, and skips the layers above it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from spacy_stance.models.pooling import StanceOutput

_INTERMEDIATE_SIZE = 64


class EarlyExitClassifier(nn.Module):
    """An MLP that approximates the full network's output from the features at one depth.

    Args:
        hidden_size: The encoder's hidden size.
        label_count: The number of stance labels.
        depth: The number of encoder layers before the classifier.
        threshold: The predicted relevance below which a pair exits.
        margin: The difference between the two highest label probabilities above which a pair exits.
    """

    def __init__(
        self,
        hidden_size: int,
        label_count: int,
        *,
        depth: int,
        threshold: float = 0.0,
        margin: float = 1.0,
    ) -> None:
        super().__init__()
        self.depth = depth
        self.threshold = threshold
        self.margin = margin
        # The features' mean and standard deviation, under their tensor names in saved models.
        self.centre = nn.Buffer(torch.zeros(2 * hidden_size))
        self.spread = nn.Buffer(torch.ones(2 * hidden_size))
        self.classify = nn.Sequential(
            nn.Dropout(0.1),
            nn.Linear(2 * hidden_size, _INTERMEDIATE_SIZE),
            nn.GELU(),
            nn.Linear(_INTERMEDIATE_SIZE, label_count + 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        """Return (N, labels + 1) logits: one for each on-topic label, then one for "unrelated".

        Args:
            features: (N, 2 × hidden size) features of N pairs.
        """
        return self.classify((features - self.centre) / self.spread)

    @torch.no_grad()
    def predict(self, features: Tensor, no_stance_index: int) -> StanceOutput:
        """Return the estimate of the full network's output.

        Args:
            features: (N, 2 × hidden size) features of N pairs.
            no_stance_index: The index of the no-stance label.
        """
        logits = self(features.to(self.centre))
        return convert_soft_labels(logits.cpu().double().softmax(1), no_stance_index)

    def compute_exit_mask(self, output: StanceOutput) -> Tensor:
        """Return (N,) whether each pair exits. A pair with a NaN output continues.

        Args:
            output: The result of `predict`.
        """
        assert output.relevance is not None
        is_confident = compute_margins(output.probabilities) > self.margin
        return (output.relevance < self.threshold) | is_confident


class EarlyExitRouter:
    """The `EarlyExitFilter` for one prediction call, which records the exited pairs' outputs.

    Args:
        classifiers: The early-exit classifiers, with distinct depths.
        no_stance_index: The index of the no-stance label.
    """

    def __init__(self, classifiers: Sequence[EarlyExitClassifier], no_stance_index: int) -> None:
        self._classifiers = {classifier.depth: classifier for classifier in classifiers}
        self._no_stance_index = no_stance_index
        self._exit_rows: dict[int, list[float] | None] = {}

    def __call__(self, depth: int, features: Tensor, indices: list[int]) -> list[bool]:
        """Return for each pair whether it continues to the next layer.

        Args:
            depth: The number of layers that have run.
            features: (N, 2 × hidden size) features of N pairs.
            indices: The target index of each pair.
        """
        classifier = self._classifiers[depth]
        output = classifier.predict(features, self._no_stance_index)
        exit_mask = classifier.compute_exit_mask(output)
        rows = _to_rows(output).tolist()
        for index, row, has_exited in zip(indices, rows, exit_mask.tolist(), strict=True):
            self._exit_rows[index] = row if has_exited else None
        return (~exit_mask).tolist()

    def merge_outputs(self, full_outputs: StanceOutput, indices: list[int]) -> StanceOutput:
        """Return outputs for all pairs, with the classifiers' outputs for the exited pairs.

        Args:
            full_outputs: The network's outputs for the pairs that continued, in order.
            indices: The target indices of all pairs, in the same order.
        """
        full_rows = iter(_to_rows(full_outputs).tolist())
        rows = [self._exit_rows[index] or next(full_rows) for index in indices]
        merged = torch.tensor(rows, dtype=torch.double)
        return StanceOutput(merged[:, :-1], merged[:, -1])


def convert_soft_labels(soft_labels: Tensor, no_stance_index: int) -> StanceOutput:
    """Return label probabilities and relevance, with "unrelated" added to the no-stance label.

    Args:
        soft_labels: (N, labels + 1) probabilities of each on-topic label, then of "unrelated".
        no_stance_index: The index of the no-stance label.
    """
    probabilities, unrelated = soft_labels[:, :-1].clone(), soft_labels[:, -1]
    probabilities[:, no_stance_index] += unrelated
    return StanceOutput(probabilities, 1 - unrelated)


def compute_margins(probabilities: Tensor) -> Tensor:
    """Return (N,) differences between the two highest probabilities, at most 1.

    Args:
        probabilities: (N, labels) label probabilities.
    """
    first, second = probabilities.topk(2).values.unbind(1)
    return (first - second).clamp(max=1)


def _to_rows(output: StanceOutput) -> Tensor:
    assert output.relevance is not None
    return torch.column_stack([output.probabilities, output.relevance])
