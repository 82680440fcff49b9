"""Score humor predictions against gold labels, with the HaHackathon metrics."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from spacy.training import Example

from spacy_stance.pipeline.humor.extensions import LABEL_MAXIMA, get_gold_labels
from spacy_stance.records import Humor


def score_humor(examples: Iterable[Example], **_: object) -> dict[str, float | None]:
    """Return the result of `compute_humor_metrics` for spaCy examples.

    Args:
        examples: Examples with predictions and gold labels.
    """
    examples = list(examples)
    gold = [get_gold_labels(example.reference) for example in examples]
    return compute_humor_metrics(gold, [example.predicted._.humor for example in examples])


def compute_humor_metrics(gold: ArrayLike, predictions: Sequence[Humor]) -> dict[str, float | None]:
    """Return each task's metrics on its labelled rows, or None for a task with too few labels.

    Args:
        gold: The (texts, 4) labels in the order of `LABEL_MAXIMA`, with NaN for missing ones.
        predictions: The prediction for each text.
    """
    from sklearn import metrics  # slow to import, and not needed for prediction

    is_humor, rating, controversy, offense = np.reshape(gold, (-1, len(LABEL_MAXIMA))).T

    def compute_metric(
        metric: Callable[..., float], labels: np.ndarray, field: str, min_distinct: int = 1
    ) -> float | None:
        is_labelled = ~np.isnan(labels)
        if len(set(labels[is_labelled])) < min_distinct:
            return None
        predicted = np.array([getattr(humor, field) for humor in predictions], dtype=float)
        return float(metric(labels[is_labelled], predicted[is_labelled]))

    f1 = partial(metrics.f1_score, zero_division=0)
    rmse = metrics.root_mean_squared_error
    return {
        "humor_f": compute_metric(f1, is_humor.round(), "is_humor"),
        "humor_accuracy": compute_metric(metrics.accuracy_score, is_humor.round(), "is_humor"),
        "humor_rating_rmse": compute_metric(rmse, rating, "rating"),
        "humor_controversy_auc": compute_metric(
            metrics.roc_auc_score, controversy.round(), "controversy", min_distinct=2
        ),
        "humor_offense_rmse": compute_metric(rmse, offense, "offense"),
    }
