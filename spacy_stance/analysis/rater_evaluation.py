"""Score a rater on rows that are labelled for offense or humor."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from spacy_stance.annotations.binary_labels import (
    DEFAULT_CUTOFF,
    CategoryLabels,
    read_binary_labels,
    read_category_labels,
)
from spacy_stance.annotations.origin import is_stratified_sample
from spacy_stance.errors import DataError, InputError
from spacy_stance.estimation.intervals import Interval
from spacy_stance.estimation.thresholds import Threshold, ThresholdCurve
from spacy_stance.jobs.columns import CATEGORY_COLUMNS
from spacy_stance.jobs.metadata import read_verified_metadata
from spacy_stance.jobs.model import load_model
from spacy_stance.jobs.predictor import NO_TARGET, PredictionRequest, Predictor
from spacy_stance.records import CATEGORIES, DEFAULT_RATER
from spacy_stance.results.ratings import RATING_COLUMNS, has_ratings, iter_row_ratings
from spacy_stance.tables import LabelledForm, Table
from spacy_stance.text.chunks import iter_chunks
from spacy_stance.text_keys import contains_text

NO_INTERVALS_WARNING = "Unweighted scores on a stratified sample have no valid intervals."
SCORE_COLUMNS = {"offense": "humor_offense", "humor": "humor_probability"}
DEFAULT_THRESHOLDS = {
    "offense": [0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0],
    "humor": [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99],
}

type ScoreColumns = dict[str, np.ndarray]
"""Each labelled row's score, or NaN for an unrated row, by the name of the output column."""


@dataclass(frozen=True)
class CategoryEvaluation:
    """A rater's score on one abuse category.

    Attributes:
        label_column: The column of the labels.
        rows: The number of scored rows that have a label for the category.
        yes_rows: The number of those rows with a positive label.
        auroc: The area under the ROC curve, or None unless both classes occur.
    """

    label_column: str
    rows: int
    yes_rows: int
    auroc: Interval | None


@dataclass(frozen=True)
class RaterEvaluation:
    """A rater's scores on labelled rows.

    Attributes:
        task: `offense` or `humor`.
        model: The rater's name or directory, if it is known.
        score: The output column of `rate` that the thresholds apply to.
        rows: The number of scored rows.
        yes_rows: The number of scored rows with a positive label.
        left_out: The number of excluded rows, by reason: `without_text`, `without_label`,
            `other_language` and `tuned_on`.
        auroc: The area under the ROC curve.
        thresholds: The precision and recall at the default thresholds.
        chosen: The requested thresholds, by criterion: `precision`, `sure_precision` (the lower
            confidence bound of the precision) and `budget`. A value is None if no threshold meets
            the requirement.
        notes: Warnings about assumptions and excluded rows.
        results: The path of the table, if its saved ratings were scored.
        categories: For offense, the score on each abuse category that the table has labels for.
    """

    task: str
    model: str | None
    score: str
    rows: int
    yes_rows: int
    left_out: dict[str, int]
    auroc: Interval
    thresholds: list[Threshold]
    chosen: dict[str, Threshold | None]
    notes: list[str]
    results: str | None = None
    categories: dict[str, CategoryEvaluation] = field(default_factory=dict)


def evaluate_rater(
    table: Table,
    task: str,
    model: str | Path | None,
    form: LabelledForm,
    device: str,
    *,
    precision: float | None,
    budget: float | None,
    cutoff: float | None,
    language: str | None = None,
) -> RaterEvaluation:
    """Score the saved ratings in a table, or else a rater's predictions for the table's texts.

    Args:
        table: The labelled table.
        task: `offense` or `humor`.
        model: The rater's name or directory, or None for the saved ratings or the default rater.
        form: The table's column options.
        device: The compute device.
        precision: The precision to find a threshold for.
        budget: The maximum proportion or number of flagged rows to find a threshold for.
        cutoff: The minimum rating that is a positive label.
        language: The language code of all texts, or None to detect it.
    """
    _check_threshold_options(precision, budget)
    labels = read_binary_labels(table, task, form, DEFAULT_CUTOFF if cutoff is None else cutoff)
    is_positive = np.array(labels.is_positive)
    _check_both_classes_present(is_positive, f"labelled row of {table.path}")
    is_saved = model is None and has_ratings(table)
    if is_saved:
        name = _get_recorded_rater_name(table)
        training_hashes = set(read_verified_metadata(table).tuned_on)
        score_columns = _read_saved_scores(table, labels.row_numbers)
    else:
        rater = load_model(model or DEFAULT_RATER, stance=False, device=device, language=language)
        name = rater.name
        training_hashes = set(rater.training_text_hashes)
        score_columns = _predict_scores(rater, labels.texts)
    scores = score_columns[SCORE_COLUMNS[task]]
    is_training_row = np.array([contains_text(training_hashes, text) for text in labels.texts])
    if is_training_row.all():
        raise DataError(f"The model was tuned on every row of {table.path}. Label a new sample.")
    is_rated = ~np.isnan(scores) & ~is_training_row
    if not is_rated.any():
        raise DataError(f"No row of {table.path} is in a language that the rater reads.")
    _check_both_classes_present(is_positive[is_rated], f"rated row of {table.path}")
    curve = ThresholdCurve(scores[is_rated], is_positive[is_rated])
    row_count = int(is_rated.sum())
    chosen = {}
    if precision is not None:
        chosen["precision"] = curve.find_threshold_for_precision(precision)
        chosen["sure_precision"] = curve.find_threshold_for_precision(
            precision, use_lower_bound=True
        )
    if budget is not None:
        max_flagged = budget if budget >= 1 else round(budget * row_count, 6)
        chosen["budget"] = curve.find_threshold_for_budget(math.floor(max_flagged))
    excluded_counts = {
        "without_text": labels.empty_text_count,
        "without_label": labels.unlabelled_count,
        "other_language": int((~is_rated & ~is_training_row).sum()),
        "tuned_on": int(is_training_row.sum()),
    }
    category_labels = CategoryLabels()
    if task == "offense":
        category_labels = read_category_labels(table, form, labels)
    categories = _evaluate_categories(category_labels, score_columns, labels.row_numbers, is_rated)
    notes = [*labels.warnings, *_describe_exclusions(excluded_counts), *category_labels.warnings]
    if category_labels.columns and not categories:
        notes.append("The ratings have no abuse categories, so only offense is scored.")
    evaluation = RaterEvaluation(
        task=task,
        model=name,
        score=SCORE_COLUMNS[task],
        rows=row_count,
        yes_rows=int(is_positive[is_rated].sum()),
        left_out=excluded_counts,
        auroc=curve.compute_auroc(),
        thresholds=[curve.evaluate_threshold(threshold) for threshold in DEFAULT_THRESHOLDS[task]],
        chosen=chosen,
        notes=notes,
        results=str(table.path) if is_saved else None,
        categories=categories,
    )
    return _remove_intervals(evaluation) if is_stratified_sample(table) else evaluation


def _evaluate_categories(
    labels: CategoryLabels, scores: ScoreColumns, row_numbers: Sequence[int], is_rated: np.ndarray
) -> dict[str, CategoryEvaluation]:
    """Score each category that has both `labels` and `scores`, on its rated and labelled rows."""
    evaluations = {}
    for name, score_column in zip(CATEGORIES, CATEGORY_COLUMNS, strict=True):
        if name not in labels.columns or score_column not in scores:
            continue
        gold = np.array([labels.is_positive[name].get(n, np.nan) for n in row_numbers], float)
        mask = is_rated & ~np.isnan(gold)
        is_positive = gold[mask] == 1
        auroc = None
        if is_positive.any() and not is_positive.all():
            auroc = ThresholdCurve(scores[score_column][mask], is_positive).compute_auroc()
        evaluations[name] = CategoryEvaluation(
            labels.columns[name], len(is_positive), int(is_positive.sum()), auroc
        )
    return evaluations


def _remove_intervals(evaluation: RaterEvaluation) -> RaterEvaluation:
    """Return `evaluation` without confidence intervals or the `sure_precision` threshold."""

    def remove_bounds(threshold: Threshold) -> Threshold:
        precision = threshold.precision and Interval(threshold.precision.value)
        return replace(threshold, precision=precision, recall=Interval(threshold.recall.value))

    return replace(
        evaluation,
        auroc=Interval(evaluation.auroc.value),
        thresholds=list(map(remove_bounds, evaluation.thresholds)),
        chosen={
            goal: None
            if threshold is None or goal == "sure_precision"
            else remove_bounds(threshold)
            for goal, threshold in evaluation.chosen.items()
        },
        categories={
            name: replace(category, auroc=category.auroc and Interval(category.auroc.value))
            for name, category in evaluation.categories.items()
        },
        notes=[*evaluation.notes, NO_INTERVALS_WARNING],
    )


def _get_recorded_rater_name(table: Table) -> str | None:
    """Return the rater name in the metadata of `table`, or None for the output of `predict`."""
    metadata = read_verified_metadata(table)
    return None if metadata.labels else metadata.model


def _read_saved_scores(table: Table, row_numbers: list[int]) -> ScoreColumns:
    """Return the saved scores of `row_numbers`, with the categories if `table` has them."""
    columns: dict[str, dict[int, float]] = defaultdict(dict, {name: {} for name in RATING_COLUMNS})
    for row, rated in iter_row_ratings(table):
        if rated:
            for name, score in zip(
                [*RATING_COLUMNS, *CATEGORY_COLUMNS], rated.scores, strict=False
            ):
                columns[name][row.number] = score
    return {
        name: np.array([scores.get(number, np.nan) for number in row_numbers])
        for name, scores in columns.items()
    }


def _predict_scores(model: Predictor, texts: list[str]) -> ScoreColumns:
    """Return the scores of `texts`, which are NaN for a text in an unsupported language."""
    scores = np.full((len(texts), len(model.humor_columns)), np.nan)
    requests = (PredictionRequest(index, text, [NO_TARGET]) for index, text in enumerate(texts))
    for chunk in iter_chunks(requests):
        for result in model.predict(chunk):
            scores[result.id] = np.array(result.humor_cells, float)  # None becomes NaN
    return dict(zip(model.humor_columns, scores.T, strict=True))


def _check_threshold_options(precision: float | None, budget: float | None) -> None:
    if precision is not None and not 0 < precision <= 1:
        raise InputError(f"`precision` is {precision:g}. Give a share, such as 0.9.")
    if budget is not None and not (0 < budget < 1 or (budget >= 1 and budget % 1 == 0)):
        raise InputError(
            f"`budget` is {budget:g}. Give a share under 1, such as 0.05, or a number of rows."
        )


def _check_both_classes_present(is_positive: np.ndarray, description: str) -> None:
    if is_positive.all() or not is_positive.any():
        label = "yes" if is_positive.all() else "no"
        raise DataError(
            f"Every {description} counts as {label}, and scores need both. "
            "Label more rows, or say what the labels mean with `cutoff` or `label_map`."
        )


def _describe_exclusions(excluded_counts: dict[str, int]) -> list[str]:
    reasons = {
        "without_text": "with no text",
        "without_label": "with no label",
        "other_language": "in a language that the rater cannot read",
        "tuned_on": "that the model was tuned on",
    }
    return [
        f"Left out {count:,} row(s) {reasons[key]}."
        for key, count in excluded_counts.items()
        if count
    ]
