"""Estimate every share, difference and margin from results and their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import groupby
from typing import TYPE_CHECKING

from spacy_stance.annotations.annotation_files import AnnotationFiles, LabelSources
from spacy_stance.annotations.gold import GoldLabels, load_labelled_results
from spacy_stance.errors import DataError, InputError
from spacy_stance.estimation.prevalence import MIN_LABELS
from spacy_stance.jobs.columns import RELEVANCE
from spacy_stance.jobs.model import MULTILINGUAL_HINT
from spacy_stance.results.predictions import PredictionArrays
from spacy_stance.results.reader import ResultsTable
from spacy_stance.study.differences import Difference, compute_differences
from spacy_stance.study.groups import (
    ALL,
    ON_TOPIC,
    WITH_STANCE,
    AnalysisOptions,
    Grouping,
    StudyColumns,
    parse_study_columns,
)
from spacy_stance.study.precision import (
    DifferencePower,
    TargetPrecision,
    estimate_target_precision,
    run_power_analysis,
)
from spacy_stance.study.shares import (
    RAW,
    GroupShares,
    Share,
    count_classes,
    estimate_shares,
    is_claim_list,
    make_survey_design,
    rank_claim_shares,
)
from spacy_stance.tables import LabelledForm

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

NO_UNRELATED_WARNING = (
    "No row is labelled `unrelated`, so the shares on topic are raw model counts. "
    "To correct them, have the annotators distinguish `unrelated` from `neutral`."
)
LABEL_FILE_OPTIONS = ("label_column", "label_map", "about_column", "encoding")


@dataclass
class Study:
    """All estimates from one table of results and its labels.

    Attributes:
        results: The results table.
        predictions: The predictions in `results`.
        columns: The grouping columns, weights and clusters of `results`.
        gold: The labels, aligned with `predictions`.
        shares: The shares of every target and group.
        differences: The differences between groups and between periods.
        on_topic: Each target's on-topic shares, even if the options do not request them.
        claims: If the targets are claims, each claim's shares among the non-neutral texts.
        precision: The precision of each target that has an estimate.
        power: The power analysis for each target and grouping column.
        warnings: Messages about assumptions and excluded rows.
    """

    results: ResultsTable
    predictions: PredictionArrays
    columns: StudyColumns
    gold: GoldLabels
    shares: list[Share] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    on_topic: list[Share] = field(default_factory=list)
    claims: list[list[Share]] = field(default_factory=list)
    precision: list[TargetPrecision] = field(default_factory=list)
    power: list[DifferencePower] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def check_label_options(
    labels: LabelSources | None, form: LabelledForm | None, options: AnalysisOptions
) -> None:
    """Raise an `InputError` if `labels` is None but `form` or `options` sets a label option."""
    names = [name for name in LABEL_FILE_OPTIONS if form and getattr(form, name)]
    names += ["assume_random"] if options.assume_random else []
    if labels is None and names:
        raise InputError(
            f"`{names[0]}` describes the labelled file, but `labels` is not given. "
            "If the labels are a column of the results, give the results as `labels` too."
        )


def run_study(
    results: ResultsTable, files: AnnotationFiles | None, options: AnalysisOptions
) -> Study:
    """Compute the estimates that `options` requests.

    Args:
        results: The results table.
        files: The labelled files, or None for raw model counts.
        options: The grouping and survey design options.
    """
    predictions, gold = load_labelled_results(
        results, files, options.column_names, options.assume_random
    )
    columns = parse_study_columns(predictions.columns, predictions.row_numbers, options)
    counts = count_classes(predictions, results.labels, gold)
    if options.on_topic and ON_TOPIC not in counts:
        raise DataError(
            f"Not every prediction in {results.table.path} has a '{RELEVANCE}'. "
            "Run `predict` again with a pretrained model, or omit `on_topic`."
        )
    design = make_survey_design(gold, columns, options.is_population_estimate)
    groups = [
        list(columns.iter_groups(grouping, predictions.targets)) for grouping in columns.groupings
    ]
    study = Study(results, predictions, columns, gold)

    def estimate_totals(among: str) -> list[GroupShares]:
        estimates = (
            estimate_shares(counts[among], design, Grouping(), group) for group in groups[0]
        )
        return list(filter(None, estimates))

    totals = {among: estimate_totals(among) for among in (ALL, ON_TOPIC) if among in counts}
    for among in [ALL, ON_TOPIC] if options.on_topic else [ALL]:
        study.shares += [share for total in totals[among] for share in total.shares]
        for grouping, grouping_groups in zip(columns.groupings[1:], groups[1:], strict=True):
            for _, members in groupby(grouping_groups, lambda group: group.target):
                estimates = [
                    estimate
                    for group in members
                    if (estimate := estimate_shares(counts[among], design, grouping, group))
                ]
                study.shares += [
                    share for group_shares in estimates for share in group_shares.shares
                ]
                study.differences += compute_differences(grouping, estimates)
                if among == options.among and grouping.periods is None:
                    study.power += run_power_analysis(estimates, options.difference)
    study.on_topic = [share for total in totals.get(ON_TOPIC, []) for share in total.shares]
    study.precision += estimate_target_precision(
        totals[options.among], counts[options.among], design, options.margin
    )
    if WITH_STANCE in counts and is_claim_list([group.target for group in groups[0]]):
        study.claims = rank_claim_shares(totals[ALL], estimate_totals(WITH_STANCE))
    study.warnings = [*results.table.warnings, *_list_warnings(study, options)]
    return study


def tabulate_records[T: DataclassInstance](
    record_type: type[T], records: Sequence[T]
) -> tuple[list[str], list[list[object]]]:
    """Return the field names of the dataclass `record_type`, and a row for each of `records`."""
    names = [record_field.name for record_field in fields(record_type)]
    return names, [[getattr(record, name) for name in names] for record in records]


def _list_warnings(study: Study, options: AnalysisOptions) -> list[str]:
    gold, metadata = study.gold, study.results.metadata
    warnings = []
    # Only the metadata file records the reason for a missing prediction.
    if metadata.other_language:
        warnings.append(
            f"{metadata.other_language:,} input row(s) are in another language, and count in no "
            f"share: the model reads only English. {MULTILINGUAL_HINT}"
        )
    elif not metadata.exists and (count := study.predictions.unpredicted_count):
        warnings.append(f"{count:,} row(s) have no answer, and count in no share.")
    warnings += gold.warnings
    uncovered = {
        (share.target, share.by, share.value, share.period)
        for share in study.shares
        if share.method == RAW and share.labelled >= MIN_LABELS
    }
    if uncovered and gold.design.is_random:
        warnings.append(
            f"{len(uncovered):,} group(s) have no estimate, because too many of their rows lie in "
            "strata where they have no label. Label more, or add rows with `sample` and `extend`."
        )
    if options.on_topic and gold.items and not gold.on_topic_labels.any():
        warnings.append(NO_UNRELATED_WARNING)
    if count := (study.columns.weights == 0).sum():
        warnings.append(f"{count:,} row(s) have a weight of 0, and count in no share.")
    return [*warnings, *study.columns.warnings]
