"""Selects the hyperparameters of fine-tuning from the size of the training set."""

import math
from dataclasses import dataclass
from typing import Any

SMALL_ROW_COUNT = 300
"""The threshold below which the learning rate is proportional to the square root of `row_count`."""
LARGE_ROW_COUNT = 2000
"""The minimum `row_count` for larger batches, more trainable layers and fewer epochs."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The hyperparameters of one fine-tuning run.

    Attributes:
        epoch_count: The number of passes over the training set.
        learning_rate: The encoder's peak learning rate. It warms up, and then decays linearly.
        batch_tokens: The approximate number of words in a batch.
        frozen_fraction: The fraction of the encoder's layers that are frozen, starting at layer 0.
        replay: Whether the starting model's predictions are added to the training set.
        seed: The seed of the batch order and of every random sample.
    """

    epoch_count: int
    learning_rate: float
    batch_tokens: int
    frozen_fraction: float
    replay: bool
    seed: int

    def build_training_config(self) -> dict[str, Any]:
        """Return the `[training]` settings. The run is evaluated once, after its last step."""
        return {
            "seed": self.seed,
            "dropout": 0.0,
            "max_epochs": self.epoch_count,
            "max_steps": 0,
            "patience": 0,
            "accumulate_gradient": 1,
            "eval_frequency": 10**9,
            "annotating_components": [],
            "batcher": {
                "@batchers": "spacy_stance.batch_by_tokens.v1",
                "tokens": self.batch_tokens,
            },
            "logger": {"@loggers": "spacy_stance.TermLogger.v1"},
            "optimizer": {
                "@optimizers": "Adam.v1",
                "L2": 0.0,
                "grad_clip": 1.0,
                "use_averages": False,
                "learn_rate": {
                    "@schedules": "warmup_linear.v1",
                    "initial_rate": self.learning_rate,
                    "warmup_steps": 10,
                    "total_steps": 100,
                },
            },
        }


def choose_recipe(
    row_count: int, hidden_size: int, seed: int, *, new_labels: bool = False
) -> Recipe:
    """Return the recipe for a training set.

    Args:
        row_count: The number of training rows.
        hidden_size: The encoder's hidden size. The learning rate scales as 1 / `hidden_size`.
        seed: The random seed.
        new_labels: Whether the label set is new. The starting model's predictions are then not
            replayed, and the epoch count is doubled.
    """
    is_large = row_count >= LARGE_ROW_COUNT
    size_factor = math.sqrt(min(1.0, row_count / SMALL_ROW_COUNT))
    return Recipe(
        epoch_count=(2 if is_large else 3) * (2 if new_labels else 1),
        learning_rate=5e-4 * size_factor * 384 / hidden_size,
        batch_tokens=640 if is_large else 320,
        frozen_fraction=1 / 3 if is_large else 1 / 2,
        replay=not new_labels,
        seed=seed,
    )
