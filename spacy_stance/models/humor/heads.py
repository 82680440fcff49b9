"""Calibrated AMTL-Humor heads, and an ensemble of one or more of them.

A head has four outputs, in the order of `TASKS`: the humor logit, the rating, the controversy
logit and the offense. An abuse branch appends a logit for each of `CATEGORIES`.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from spacy_stance.encoder.engines.hardware import has_bf16
from spacy_stance.encoder.engines.process_settings import limit_threads_after_fork
from spacy_stance.errors import ModelError
from spacy_stance.models.humor.vector_cache import VectorBatches
from spacy_stance.models.objectives import TensorDict
from spacy_stance.models.pooling import WindowBatch
from spacy_stance.nn.amtl import (
    TASKS,
    AMTLHead,
    AMTLHeadConfig,
    aggregate_ensemble,
    convert_to_scores,
)
from spacy_stance.records import Precision

_RATING_INDEX = 1
_CONTROVERSY_INDEX = 2
_BINARY_TASK_INDICES = [0, _CONTROVERSY_INDEX]
_MIN_EXAMPLES_PER_CLASS = 10


class CalibratedHead(AMTLHead):
    """A head whose output x for each task is calibrated as slope · x + offset.

    Args:
        hidden_size: The size of the token vectors.
        config: The head's settings.
    """

    slope: Tensor
    offset: Tensor

    def __init__(self, hidden_size: int, config: AMTLHeadConfig) -> None:
        super().__init__(hidden_size, config)
        self.register_buffer("slope", torch.ones(len(TASKS)))
        self.register_buffer("offset", torch.zeros(len(TASKS)))

    def apply_to_vectors(self, vectors: Sequence[Tensor], precision: Precision) -> TensorDict:
        """Pad token vectors into a batch, and return the head's uncalibrated outputs.

        Args:
            vectors: The (tokens, hidden size) vectors of each window.
            precision: The network's precision. Unless it is "fp32", the head runs in bf16 where
                supported.
        """
        padded = pad_sequence(list(vectors), batch_first=True)
        lengths = torch.tensor([len(window) for window in vectors], device=padded.device)
        mask = torch.arange(padded.shape[1], device=padded.device) < lengths[:, None]
        return self(padded, mask, bf16=precision != "fp32" and has_bf16(padded.device))

    def compute_scores(self, outputs: Tensor) -> Tensor:
        """Return (texts, outputs) scores: probabilities, and ratings from 0 to 5.

        Args:
            outputs: (texts, outputs) uncalibrated outputs.
        """
        tasks = self.slope * self._merge_humor_branches(outputs) + self.offset
        return convert_to_scores(torch.cat([tasks, outputs[:, len(TASKS) :]], dim=1))

    def fit_calibration(self, outputs: Tensor, gold: Tensor) -> None:
        """Fit Platt scaling for each binary task, and ridge regression for the rating.

        A task with too few labels is skipped. Offense is not calibrated, so that an inoffensive
        text keeps a score of 0. Neither are the categories.

        Args:
            outputs: (texts, outputs) uncalibrated outputs.
            gold: (texts, 4) gold labels, with NaN where a label is missing.
        """
        from sklearn.linear_model import LogisticRegression, Ridge

        merged_outputs = self._merge_humor_branches(outputs).cpu()
        for task in (*_BINARY_TASK_INDICES, _RATING_INDEX):
            is_labelled = ~gold[:, task].isnan()
            x = merged_outputs[is_labelled, task, None].numpy()
            y = gold[is_labelled, task].numpy()
            minority_count = min(sum(y >= 0.5), sum(y < 0.5))
            if task == _RATING_INDEX and len(y) >= 2 * _MIN_EXAMPLES_PER_CLASS:
                regression = Ridge().fit(x, y)
            elif task != _RATING_INDEX and minority_count >= _MIN_EXAMPLES_PER_CLASS:
                regression = LogisticRegression().fit(x, y >= 0.5)
            else:
                continue
            self.slope[task] = regression.coef_.item()
            self.offset[task] = regression.intercept_.item()

    def reset_calibration(self) -> None:
        """Reset the calibration to the identity."""
        self.slope.fill_(1.0)
        self.offset.zero_()

    def _merge_humor_branches(self, outputs: Tensor) -> Tensor:
        """Return the four tasks' outputs.

        With `humor_twice`, the two humor logits are averaged, and the controversy logit is 0.
        """
        outputs = outputs[:, : len(TASKS)]
        if not self.config.humor_twice:
            return outputs
        first_humor, rating, second_humor, offense = outputs.T
        humor = (first_humor + second_humor) / 2
        return torch.stack([humor, rating, torch.zeros_like(humor), offense], dim=1)


class HeadEnsemble(nn.ModuleList):
    """The heads of a rater, which all read the same token vectors."""

    @classmethod
    def from_settings(cls, hidden_size: int, head_settings: Sequence[dict[str, Any]]) -> Self:
        """Return an ensemble of untrained heads.

        Args:
            hidden_size: The size of the token vectors.
            head_settings: The fields of `AMTLHeadConfig` for each head.
        """
        configs = (AMTLHeadConfig(**settings) for settings in head_settings)
        return cls(CalibratedHead(hidden_size, config) for config in configs)

    def __iter__(self) -> Iterator[CalibratedHead]:
        return cast(Iterator[CalibratedHead], super().__iter__())

    def forward(
        self, windows: WindowBatch, vectors: Sequence[Tensor], precision: Precision
    ) -> TensorDict:
        """Return one head's training outputs by name.

        `predictions` has one entry per text, and every other output has one entry per window.

        Args:
            windows: The windows of the texts.
            vectors: The (tokens, hidden size) vectors of each window.
            precision: The network's precision.
        """
        if len(self) > 1:
            raise ModelError("An ensemble cannot be trained. Train its members, and assemble it.")
        [head] = self
        outputs = head.apply_to_vectors(vectors, precision)
        return outputs | {"predictions": windows.pool_outputs(outputs["predictions"])}

    @torch.no_grad()
    @limit_threads_after_fork()
    def predict_uncalibrated_outputs(
        self, windows: WindowBatch, batches: VectorBatches, precision: Precision
    ) -> Tensor:
        """Return (heads, texts, outputs) uncalibrated outputs.

        Args:
            windows: The windows of the texts.
            batches: The window indices and token vectors of each batch, in any order.
            precision: The network's precision.
        """
        window_order = []
        batch_outputs = []
        for indices, vectors in batches:
            window_order += indices
            outputs = [head.apply_to_vectors(vectors, precision)["predictions"] for head in self]
            batch_outputs.append(torch.stack(outputs))
        sorted_outputs = torch.cat(batch_outputs, dim=1)[:, torch.tensor(window_order).argsort()]
        return torch.stack([windows.pool_outputs(head_outputs) for head_outputs in sorted_outputs])

    def pool_scores(self, outputs: Tensor) -> Tensor:
        """Return (texts, outputs) scores, calibrated for each head and aggregated over the heads.

        A head with `humor_twice` is excluded from the controversy score, unless every head has that
        setting.

        Args:
            outputs: (heads, texts, outputs) uncalibrated outputs.
        """
        pairs = zip(self, outputs, strict=True)
        scores = torch.stack([head.compute_scores(head_outputs) for head, head_outputs in pairs])
        lacks_controversy = [head.config.humor_twice for head in self]
        if not all(lacks_controversy):
            scores[lacks_controversy, :, _CONTROVERSY_INDEX] = torch.nan
        return aggregate_ensemble(scores)
