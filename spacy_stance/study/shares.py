"""Raw and corrected stance prevalences in groups of rows, and the ranking of claims by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spacy_stance.annotations.gold import GoldLabels
from spacy_stance.estimation.prevalence import (
    MIN_LABELS,
    PrevalenceFit,
    SurveyDesign,
    estimate_prevalence,
)
from spacy_stance.records import NEUTRAL
from spacy_stance.results.predictions import PredictionArrays
from spacy_stance.study.groups import ALL, ON_TOPIC, WITH_STANCE, Group, Grouping, StudyColumns

RAW, CORRECTED = "raw model count", "prediction-powered"
MIN_RELEVANCE = 0.5
"""The minimum relevance at which a text is classified as on topic for raw shares."""
MIN_CLAIM_WORDS = 4
SENTENCE_ENDINGS = (".", "!", "?", "。")


@dataclass(frozen=True)
class Share:
    """One stance's share of the rows of `target` that have `value` in the column `by`.

    `by` is empty for the whole target. `share` equals `raw_share` unless `method` is CORRECTED.
    `among` is ALL, ON_TOPIC or WITH_STANCE.
    """

    target: str
    by: str
    value: str
    stance: str
    rows: int
    labelled: int
    raw_share: float
    method: str
    share: float
    low: float | None = None
    high: float | None = None
    period: str = ""
    among: str = ALL


@dataclass(frozen=True)
class GroupShares:
    """A group's share of each stance. Only corrected shares have a `fit`."""

    group: Group
    shares: list[Share]
    fit: PrevalenceFit | None


@dataclass(frozen=True)
class ClassCounts:
    """Each row's contribution to each class, for one denominator.

    The arrays have the shape (rows, stances). A row sums to its probability of being in `among`.

    Attributes:
        among: The denominator: ALL, ON_TOPIC or WITH_STANCE.
        stances: The class names.
        predicted: The one-hot predictions.
        scores: The predicted probabilities, or a constant if the model was tuned on the sample.
        labels: The one-hot gold labels.
    """

    among: str
    stances: list[str]
    predicted: np.ndarray
    scores: np.ndarray
    labels: np.ndarray


def count_classes(
    predictions: PredictionArrays, stances: list[str], gold: GoldLabels
) -> dict[str, ClassCounts]:
    """Return the class counts for each denominator that `predictions` supports, by name.

    Args:
        predictions: The model's predictions.
        stances: The model's labels.
        gold: The gold labels, aligned with `predictions`.
    """
    predicted, scores = np.eye(len(stances))[predictions.stances], predictions.scores
    if gold.is_training_sample:
        # Memorized scores fit the sampled rows better than the others, which would bias PPI.
        # Constant scores reduce it to the label-only estimator.
        scores = np.ones_like(scores)
    counts = {ALL: ClassCounts(ALL, stances, predicted, scores, gold.labels)}
    if NEUTRAL not in stances or len(stances) < 2:
        return counts
    is_neutral = np.array(stances) == NEUTRAL
    sides = [stance for stance in stances if stance != NEUTRAL]
    arrays = (array[:, ~is_neutral] for array in (predicted, scores, gold.labels))
    counts[WITH_STANCE] = ClassCounts(WITH_STANCE, sides, *arrays)
    relevance = predictions.relevance[:, None]
    if not np.isnan(relevance).any():
        predicted = predicted * (1 - is_neutral * (relevance < MIN_RELEVANCE))
        if not gold.is_training_sample:
            scores = np.maximum(scores - is_neutral * (1 - relevance), 0)
        counts[ON_TOPIC] = ClassCounts(ON_TOPIC, stances, predicted, scores, gold.on_topic_labels)
    return counts


def make_survey_design(gold: GoldLabels, columns: StudyColumns, population: bool) -> SurveyDesign:
    """Combine the design of the labelled sample with the survey weights and clusters.

    Args:
        gold: The gold labels, with their sampling design.
        columns: The weights and clusters.
        population: Whether the rows are a sample of a population.
    """
    sample = gold.design
    return SurveyDesign(
        sample.is_sampled,
        gold.is_unknown,
        sample.strata,
        sample.probabilities,
        columns.weights,
        columns.clusters,
        population,
    )


def estimate_shares(
    counts: ClassCounts, design: SurveyDesign, grouping: Grouping, group: Group
) -> GroupShares | None:
    """Return a group's shares, or None if no row of `group` is in the denominator.

    Args:
        counts: The class counts of all rows.
        design: The design of all rows.
        grouping: The grouping that contains `group`.
        group: The group's key and row indices.
    """
    rows = group.rows
    predicted = counts.predicted[rows]
    row_count = int(predicted.sum())
    is_sampled = design.is_sampled[rows]
    sampled_rows = rows[is_sampled]
    sampled_labels = counts.labels[sampled_rows]
    has_label = sampled_labels.any(axis=1)
    label_count = int(has_label.sum())
    fit = None
    if label_count >= MIN_LABELS:
        fit = estimate_prevalence(
            counts.scores[rows], counts.labels[rows], design.select_rows(rows)
        )
    if not row_count and not fit:
        return None
    totals = design.weights[rows] @ predicted
    raw_shares = totals / (totals.sum() or 1)
    estimates = np.array(fit.estimate if fit else [raw_shares]).T.tolist()
    key = group.target, grouping.name, group.period if grouping.values is None else group.value
    sizes, method = (row_count, label_count), CORRECTED if fit else RAW
    fields: dict[str, Any] = {"period": group.period, "among": counts.among}
    shares = [
        Share(*key, stance, *sizes, raw_share, method, *estimate, **fields)
        for stance, raw_share, estimate in zip(
            counts.stances, raw_shares.tolist(), estimates, strict=True
        )
    ]
    return GroupShares(group, shares, fit)


def convert_to_raw_share(share: Share) -> Share:
    """Return `share` with the raw model count as its estimate, and with no interval."""
    return replace(share, method=RAW, share=share.raw_share, low=None, high=None)


def get_non_neutral_indices(stances: list[str]) -> list[int]:
    """Return the indices of the non-neutral labels in `stances`, or [0] if there are none."""
    return [index for index, stance in enumerate(stances) if stance != NEUTRAL] or [0]


def is_claim_list(targets: Sequence[str]) -> bool:
    """Return whether there are several targets, and most of them are sentences."""
    sentence_count = sum(
        len(target.split()) >= MIN_CLAIM_WORDS or target.endswith(SENTENCE_ENDINGS)
        for target in targets
    )
    return len(targets) > 1 and 2 * sentence_count > len(targets)


def rank_claim_shares(
    totals: Sequence[GroupShares], non_neutral: Sequence[GroupShares]
) -> list[list[Share]]:
    """Return each claim's shares among its non-neutral texts, in descending order of `rows`.

    `rows` is the number of non-neutral texts, since most texts are neutral on any single claim. All
    shares are corrected if every claim has estimates. Otherwise all are raw, so that they are
    comparable.

    Args:
        totals: Each claim's shares among all texts.
        non_neutral: Each claim's shares among the non-neutral texts, if it has any.
    """
    is_corrected = len(non_neutral) == len(totals) and all(
        group_shares.fit for group_shares in [*totals, *non_neutral]
    )
    totals_by_target = {total.group.target: total.shares for total in totals}
    claims = []
    for group_shares in non_neutral:
        shares, total = group_shares.shares, totals_by_target[group_shares.group.target]
        if not is_corrected:
            shares, total = (
                list(map(convert_to_raw_share, shares)),
                list(map(convert_to_raw_share, total)),
            )
        fraction = sum(share.share for share in total if share.stance != NEUTRAL)
        if fraction:
            claims.append(
                [replace(share, rows=round(fraction * total[0].rows)) for share in shares]
            )
    return sorted(claims, key=lambda shares: (-shares[0].rows, shares[0].target))
