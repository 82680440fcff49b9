"""Pools the outputs for the sliding windows of a long text into one output for the text.

W is the number of windows. `segment_ids` (W,) holds the index of each window's text or pair.
"""

from collections.abc import Sequence, Sized
from typing import NamedTuple

import torch
from torch import Tensor

_VOTE_EXPONENT = 4
_ODDS_DIVISOR_EXPONENT = 0.5


class StanceOutput(NamedTuple):
    """A stance network's outputs for N pairs, or for N windows.

    Attributes:
        probabilities: (N, labels) label probabilities.
        relevance: (N,) probabilities of being on topic, or None without a relevance head.
        hidden: (N, hidden size) inputs of the head, or None if not requested.
    """

    probabilities: Tensor
    relevance: Tensor | None
    hidden: Tensor | None = None


class WindowBatch[W: Sized]:
    """The windows of several texts as one flat list, for the humor networks.

    Args:
        texts: The windows of each text.
        device: The device for `segment_ids` and `lengths`.
    """

    def __init__(self, texts: Sequence[Sequence[W]], device: torch.device) -> None:
        self.items = [window for windows in texts for window in windows]
        segment_ids = [index for index, windows in enumerate(texts) for _ in windows]
        self.segment_ids = torch.tensor(segment_ids, device=device)
        self.lengths = torch.tensor([len(window) for window in self.items], device=device)

    def pool_outputs(self, outputs: Tensor) -> Tensor:
        """Return the length-weighted mean of each text's humor outputs, and the others' maxima.

        Args:
            outputs: (W, outputs) for humor, rating, controversy, offense and any categories.
        """
        lengths = self.lengths.to(outputs)
        weights = lengths / _compute_segment_sum(lengths, self.segment_ids)[self.segment_ids]
        means = _compute_segment_sum(weights[:, None] * outputs[:, :3], self.segment_ids)
        maxima = [_compute_segment_max(column, self.segment_ids) for column in outputs[:, 3:].T]
        return torch.column_stack([means, *maxima])


def pool_stance_windows(
    windows: StanceOutput, segment_ids: Tensor, lengths: Tensor, no_stance_index: int | None
) -> StanceOutput:
    """Return one output for each pair. A pair with a single window keeps that window's output.

    P(any stance) is the maximum over the windows, so unrelated windows do not lower the result.
    That probability is distributed over the stances by a soft vote, in which a window's weight is
    the fourth power of its P(any stance). Without a no-stance label, the result is the mean.

    With a relevance head, each vote is also weighted by the window's length. Each unrelated window
    is another opportunity for a false positive, so the odds of the maximum are then divided by
    (1 + the expected number of other unrelated windows) ^ 1/2.

    The pooled hidden state is the mean of the windows' hidden states, weighted by their votes.

    Args:
        windows: The outputs for W windows.
        segment_ids: (W,) the index of each window's pair.
        lengths: (W,) the token count of each window.
        no_stance_index: The index of the no-stance label, or None.
    """
    label_probabilities = windows.probabilities.clamp(min=1e-12)
    if no_stance_index is not None:
        label_probabilities[:, no_stance_index] = 0
    confidences = label_probabilities.sum(1).clamp(max=1)
    weights = confidences ** (_VOTE_EXPONENT - 1)
    max_confidence = _compute_segment_max(confidences, segment_ids)
    relevance = None
    if windows.relevance is not None:
        weights = weights * lengths
        relevance = _compute_segment_max(windows.relevance, segment_ids)
        unrelated_count = _compute_segment_sum(1 - windows.relevance, segment_ids) - (1 - relevance)
        odds_divisor = (1 + unrelated_count) ** _ODDS_DIVISOR_EXPONENT
        max_confidence = _divide_odds(max_confidence, odds_divisor)
        relevance = _divide_odds(relevance, odds_divisor)
    votes = _compute_segment_sum(label_probabilities * weights[:, None], segment_ids)
    pooled = votes / votes.sum(1, keepdim=True) * max_confidence[:, None]
    if no_stance_index is not None:
        pooled[:, no_stance_index] = 1 - max_confidence
    if windows.hidden is None:
        return StanceOutput(pooled, relevance)
    vote_fractions = weights * confidences / votes.sum(1)[segment_ids]
    hidden = _compute_segment_sum(windows.hidden * vote_fractions[:, None].float(), segment_ids)
    return StanceOutput(pooled, relevance, hidden)


def _compute_segment_sum(values: Tensor, segment_ids: Tensor) -> Tensor:
    """Reduce (W, ...) values to (segments, ...) sums."""
    return _allocate_segments(values, segment_ids).index_add(0, segment_ids, values)


def _compute_segment_max(values: Tensor, segment_ids: Tensor) -> Tensor:
    """Reduce (W,) values to (segments,) maxima."""
    segments = _allocate_segments(values, segment_ids)
    return segments.scatter_reduce(0, segment_ids, values, "amax", include_self=False)


def _allocate_segments(values: Tensor, segment_ids: Tensor) -> Tensor:
    return values.new_zeros(int(segment_ids.max()) + 1, *values.shape[1:])


def _divide_odds(probability: Tensor, divisor: Tensor) -> Tensor:
    return probability / (probability + (1 - probability) * divisor)
