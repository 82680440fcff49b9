"""A logistic regression that corrects a stance network's logits, fitted to a user's labels.

    p' = softmax(log p + g (W x + b + b_target))

x is the pair's hidden state, projected onto its leading principal components. The gate g tends to 0
for a text that is unrelated to the target, so the correction adds no stance to such a text.

The weights are cross-fitted, with one set for each fold of the labelled texts. A labelled text is
corrected by the set that was fitted without it, and any other text by the mean of all sets. The
same labels therefore remain valid for evaluation and for prevalence estimation.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from spacy_stance.text_keys import compute_digest, normalize_text_key

FOLD_COUNT = 5
FULL_CORRECTION_RELEVANCE = 0.25
"""The minimum relevance at which the gate g is 1, so that the correction is applied in full."""
_MIN_PROBABILITY = 1e-12


class PairPredictions(NamedTuple):
    """N text-target pairs with a stance network's outputs.

    Attributes:
        texts: The text of each pair.
        targets: The target of each pair.
        probabilities: (N, labels) label probabilities.
        relevance: (N,) probabilities of being on topic, or None without a relevance head.
        hidden: (N, hidden size) hidden states, or (N, 0) if no correction needs them.
    """

    texts: Sequence[str]
    targets: Sequence[str]
    probabilities: np.ndarray
    relevance: np.ndarray | None
    hidden: np.ndarray

    @classmethod
    def from_batches(cls, batches: Sequence[PairPredictions]) -> PairPredictions:
        """Concatenate the predictions of several batches.

        Args:
            batches: The batches, in order.
        """
        relevance = [batch.relevance for batch in batches if batch.relevance is not None]
        return cls(
            [text for batch in batches for text in batch.texts],
            [target for batch in batches for target in batch.targets],
            np.concatenate([batch.probabilities for batch in batches]),
            np.concatenate(relevance) if relevance else None,
            np.concatenate([batch.hidden for batch in batches]),
        )

    @property
    def logits(self) -> np.ndarray:
        """The (N, labels) log-probabilities log p."""
        return np.log(self.probabilities.clip(min=_MIN_PROBABILITY))

    @property
    def gate(self) -> np.ndarray:
        """The (N,) gate g = min(1, relevance / FULL_CORRECTION_RELEVANCE)."""
        if self.relevance is None:
            return np.ones(len(self.texts))
        return np.minimum(1, self.relevance / FULL_CORRECTION_RELEVANCE)


class LogitCorrection(nn.Module):
    """The correction's weights for each fold. Index `FOLD_COUNT` holds the mean over the folds.

    Args:
        settings: The hidden size `width`, and the counts of `components`, `labels`, labelled
            `texts` and labelled `targets`.
    """

    # The buffer names are the tensor names in saved models.
    centre: Tensor
    projection: Tensor
    weights: Tensor
    target_biases: Tensor
    reach: Tensor
    """The factor, from 0 to 1, that scales the correction for a target without labels."""
    text_keys: Tensor
    text_folds: Tensor
    target_keys: Tensor

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        self.settings = settings
        hidden_size = settings["width"]
        component_count = settings["components"]
        label_count = settings["labels"]
        text_count = settings["texts"]
        target_count = settings["targets"]
        set_count = FOLD_COUNT + 1
        self.register_buffer("centre", torch.zeros(hidden_size))
        self.register_buffer("projection", torch.zeros(hidden_size, component_count))
        self.register_buffer("weights", torch.zeros(set_count, component_count + 1, label_count))
        self.register_buffer("target_biases", torch.zeros(set_count, target_count, label_count))
        self.register_buffer("reach", torch.tensor(0.0))
        self.register_buffer("text_keys", torch.zeros(text_count, dtype=torch.int64))
        self.register_buffer("text_folds", torch.zeros(text_count, dtype=torch.int64))
        self.register_buffer("target_keys", torch.zeros(target_count, dtype=torch.int64))

    def compute_features(self, hidden_states: np.ndarray) -> np.ndarray:
        """Return (N, components + 1) features: x, followed by a constant 1 for the bias b.

        Args:
            hidden_states: (N, hidden size) hidden states.
        """
        x = (hidden_states - _to_numpy(self.centre)) @ _to_numpy(self.projection)
        return np.column_stack([x, np.ones(len(x))])

    def get_fold_indices(self, texts: Sequence[str]) -> np.ndarray:
        """Return the fold index of each text, or `FOLD_COUNT` for a text without labels.

        Args:
            texts: The texts to look up.
        """
        keys = [compute_text_key(text) for text in texts]
        indices, is_labelled = _find_keys(self.text_keys, keys)
        return np.where(is_labelled, _to_numpy(self.text_folds)[indices], FOLD_COUNT)

    def get_target_indices(self, targets: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return each target's index in `target_biases`, and a mask of the valid indices.

        Args:
            targets: The targets to look up.
        """
        return _find_keys(self.target_keys, [compute_target_key(target) for target in targets])

    def forward(self, pairs: PairPredictions, no_stance_index: int | None) -> PairPredictions:
        """Return `pairs` with corrected probabilities.

        The returned relevance is the maximum of `pairs.relevance` and P(any stance).

        Args:
            pairs: The predictions to correct, with hidden states.
            no_stance_index: The index of the no-stance label, or None.
        """
        folds = self.get_fold_indices(pairs.texts)
        target_indices, is_labelled = self.get_target_indices(pairs.targets)
        shifts_by_fold = self.compute_features(pairs.hidden) @ _to_numpy(self.weights)
        shared_shift = shifts_by_fold[folds, np.arange(len(folds))]
        target_shift = shared_shift + _to_numpy(self.target_biases)[folds, target_indices]
        shift = np.where(is_labelled[:, None], target_shift, shared_shift * self.reach.item())
        logits = torch.from_numpy(pairs.logits + pairs.gate[:, None] * shift)
        probabilities = logits.softmax(1).numpy()
        relevance = pairs.relevance
        if relevance is not None:
            stance_probability = 1 - probabilities[:, no_stance_index]
            relevance = np.maximum(relevance, stance_probability)
        return pairs._replace(probabilities=probabilities, relevance=relevance)


def compute_text_key(text: str) -> int:
    """Return a hash of the letters and digits in `text`.

    Editing and saving a file in a spreadsheet application preserves these characters.

    Args:
        text: The text to hash.
    """
    return _hash_to_int64(normalize_text_key(text))


def compute_target_key(target: str) -> int:
    """Return a hash of a target that ignores case and repeated whitespace.

    Args:
        target: The target to hash.
    """
    return _hash_to_int64(" ".join(target.casefold().split()))


def _hash_to_int64(text: str) -> int:
    return int.from_bytes(compute_digest(text)[:8], signed=True)


def _to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy()


def _find_keys(sorted_keys: Tensor, keys: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each key in `sorted_keys`, and a mask of the keys that are present."""
    stored_keys = _to_numpy(sorted_keys)
    indices = np.searchsorted(stored_keys, keys).clip(max=len(stored_keys) - 1)
    return indices, stored_keys[indices] == keys
