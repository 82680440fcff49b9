"""Aggregate humor and offense scores, overall and by group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spacy_stance.records import CATEGORIES, CATEGORY_THRESHOLD, HUMOR_THRESHOLD, MAX_RATING
from spacy_stance.results.ratings import iter_post_ratings
from spacy_stance.study.groups import AnalysisOptions, Grouping, StudyColumns, load_study_columns
from spacy_stance.tables import Table


@dataclass(frozen=True)
class Rating:
    """The model's raw scores for a group. `humor_rating` is the mean over humorous texts.

    The share of each abuse category is None if the results have no categories.
    """

    by: str
    value: str
    period: str
    rows: int
    joke_share: float
    humor_rating: float | None
    offense: float
    offensive_share: float
    hate_share: float | None = None
    threat_share: float | None = None
    insult_share: float | None = None
    profanity_share: float | None = None

    @property
    def category_shares(self) -> dict[str, float]:
        """The proportion of texts in each of `CATEGORIES`. Empty without categories."""
        shares = {name: getattr(self, f"{name}_share") for name in CATEGORIES}
        return {name: share for name, share in shares.items() if share is not None}


@dataclass(frozen=True)
class RatingSummary:
    """The aggregated scores of a table.

    Attributes:
        groups: The scores of the whole table, and of each group.
        histogram: The proportion of texts in each offense bin of width 0.5.
        threshold: The minimum offense rating at which a text is classified as offensive.
        unrated: The number of texts that have no scores.
        columns: The grouping columns and weights.
    """

    groups: list[Rating]
    histogram: list[float]
    threshold: float
    unrated: int
    columns: StudyColumns


def summarize_ratings(
    table: Table, text_index: int, options: AnalysisOptions, threshold: float
) -> RatingSummary | None:
    """Return the aggregated scores, or None if no row is rated.

    Args:
        table: The output of `rate`, or of `predict` with `humor=True`.
        text_index: The index of the text column.
        options: The grouping and weighting options.
        threshold: The minimum offense rating at which a text is classified as offensive.
    """
    scores = {}
    unrated_count = 0
    for rated in iter_post_ratings(table, text_index):
        if rated:
            scores[rated.row.number] = rated.scores
        else:
            unrated_count += 1
    if not scores:
        return None
    columns = load_study_columns(table, pd.Index(list(scores)), options)
    probability, rating, offense, *categories = np.array(list(scores.values())).T
    is_joke = probability > HUMOR_THRESHOLD
    category_flags = {
        f"{name}_share": probabilities > CATEGORY_THRESHOLD
        for name, probabilities in zip(CATEGORIES, categories, strict=False)
    }

    def summarize_group(grouping: Grouping, value: str, period: str, rows: np.ndarray) -> Rating:
        weights = columns.weights[rows]
        joke_weights = weights * is_joke[rows]

        def compute_mean(values: np.ndarray, weights: np.ndarray = weights) -> float:
            return float(np.average(values[rows], weights=weights))

        return Rating(
            by=grouping.name,
            value=period if grouping.values is None else value,
            period=period,
            rows=len(rows),
            joke_share=compute_mean(is_joke),
            humor_rating=compute_mean(rating, joke_weights) if joke_weights.any() else None,
            offense=compute_mean(offense),
            offensive_share=compute_mean(offense >= threshold),
            **{name: compute_mean(flags) for name, flags in category_flags.items()},
        )

    empty_targets = np.full(len(scores), "")
    groups = [
        summarize_group(grouping, *group[1:])
        for grouping in columns.groupings
        for group in columns.iter_groups(grouping, empty_targets)
    ]
    clipped = offense.clip(0, MAX_RATING)
    counts, _ = np.histogram(clipped, 2 * MAX_RATING, (0, MAX_RATING), weights=columns.weights)
    return RatingSummary(
        groups, (counts / counts.sum()).tolist(), threshold, unrated_count, columns
    )
