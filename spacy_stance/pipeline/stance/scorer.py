"""Score predicted stances against gold stances."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from spacy.training import Example

from spacy_stance.metrics import compute_f1_by_label
from spacy_stance.pipeline.stance.gold import get_gold_votes


def score_stances(examples: Iterable[Example], **_: object) -> dict[str, Any]:
    """Return the macro-F1 over the gold labels, the per-label F1, and the accuracy.

    Args:
        examples: Examples with predictions and gold stances. Each vote is one weighted row.
    """
    rows = [
        (label, example.predicted._.stances[target]["label"], weight)
        for example in examples
        for target, votes in get_gold_votes(example.reference).items()
        for label, weight in votes.items()
    ]
    if not rows:
        return dict.fromkeys(("stance_macro_f", "stance_accuracy", "stance_f_per_label"))
    gold, predicted, weights = zip(*rows, strict=True)
    f1 = compute_f1_by_label(gold, predicted, sorted(set(gold)), weights)
    is_correct = np.equal(gold, predicted)
    return {
        "stance_macro_f": sum(f1.values()) / len(f1),
        "stance_accuracy": float(np.average(is_correct, weights=weights)),
        "stance_f_per_label": f1,
    }
