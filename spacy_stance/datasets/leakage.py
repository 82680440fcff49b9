"""Measures label leakage with a target-only baseline: a classifier without text features."""

from collections.abc import Sequence

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score

from spacy_stance.records import FAVOR, NEUTRAL, StanceRow


def measure_target_leakage(rows: Sequence[StanceRow]) -> dict[str, float]:
    """Return the cross-validated balanced accuracy of two target-only classifiers on `rows`.

    One classifier separates favor from against, and the other separates neutral from non-neutral.
    Both score 0.5 if the labels are independent of the targets.
    """
    polar_rows = [row for row in rows if row.label != NEUTRAL]
    return {
        "which side": _score_target_only_classifier(polar_rows, FAVOR),
        "whether neutral": _score_target_only_classifier(rows, NEUTRAL),
    }


def _score_target_only_classifier(rows: Sequence[StanceRow], positive_label: str) -> float:
    features = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(row.target for row in rows)
    scores = cross_val_score(
        LogisticRegression(class_weight="balanced", max_iter=300),
        features,
        [row.label == positive_label for row in rows],
        groups=[row.text for row in rows],
        cv=GroupKFold(3),
        scoring="balanced_accuracy",
    )
    return float(scores.mean())
