"""Align the annotators' labels with the rows of the results."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pandas as pd

from spacy_stance.annotations.agreement import Agreement, compute_agreement
from spacy_stance.annotations.annotation_files import AnnotationFiles
from spacy_stance.annotations.filtering import filter_rows
from spacy_stance.annotations.items import UNRELATED, AnnotatedItem, to_model_label
from spacy_stance.annotations.labelled import (
    LabelledRows,
    compute_definite_fractions,
    has_relevance_labels,
)
from spacy_stance.annotations.matching import match_supported_rows
from spacy_stance.annotations.sample_design import (
    RANDOM_HINT,
    SampleDesign,
    make_nonrandom_design,
    recover_design,
)
from spacy_stance.annotations.strata import infer_stratum_columns
from spacy_stance.errors import DataError
from spacy_stance.estimation.stratified_sampling import is_subset_oversampled
from spacy_stance.records import Stance, StanceRow
from spacy_stance.results.predictions import PredictionArrays, load_predictions
from spacy_stance.results.reader import ResultsTable
from spacy_stance.tables.nested import find_field
from spacy_stance.text_keys import contains_text

MISSING_CONTEXT_WARNING = (
    "The labelled rows have no contexts, so a text that occurs with several may be matched to "
    "the wrong one. Set `about_column` to the labelled file's column of contexts."
)
TRAINING_SAMPLE_WARNING = (
    "The model was tuned on this sample, so its scores would bias the shares, which are estimated "
    "from the labels alone. To use the model too, label a new sample with another seed."
)


@dataclass(frozen=True)
class GoldLabels:
    """Gold labels aligned with the predicted rows. An unlabelled row is a zero vector.

    Attributes:
        labels: (rows, labels) One-hot labels. Labels that tie in the annotators' vote get equal
            fractions.
        on_topic_labels: `labels` without `unrelated`, or zeros if no annotator used that label.
        design: The sampling design.
        items: The rows of the labelled files, by their index in the results.
        labelled: The rows with an unambiguous gold label and no training text, for evaluation.
        stances: The model's prediction for each row of `labelled`.
        agreement: The inter-annotator agreement, or None without a labelled file.
        warnings: Messages about assumptions and excluded rows.
        is_training_sample: Whether the model was tuned on this sample, so that its scores are not
            independent of which rows are sampled.
    """

    labels: np.ndarray
    on_topic_labels: np.ndarray
    design: SampleDesign
    items: dict[int, AnnotatedItem] = field(default_factory=dict)
    labelled: LabelledRows | None = None
    stances: list[Stance] = field(default_factory=list)
    agreement: Agreement | None = None
    warnings: list[str] = field(default_factory=list)
    is_training_sample: bool = False

    @property
    def label_count(self) -> int:
        """The number of rows that have a label."""
        return int(np.count_nonzero(self.labels.any(axis=1)))

    @property
    def is_unknown(self) -> np.ndarray:
        """(rows,) Whether the row is in the sample, but is `unsure` or was skipped."""
        return self.design.is_sampled & ~self.labels.any(axis=1)

    @property
    def is_stratified(self) -> bool:
        """Whether the sample records a stratum for its rows."""
        return any(item.stratum for item in self.items.values())


def load_labelled_results(
    results: ResultsTable,
    files: AnnotationFiles | None,
    column_names: Collection[str] = (),
    assume_random: bool = False,
) -> tuple[PredictionArrays, GoldLabels]:
    """Load the predictions in `results`, and align the labels in `files` with them.

    Args:
        results: The results table.
        files: The labelled files, if there are any.
        column_names: The other columns of the results to load.
        assume_random: Treat the annotated rows as a random sample.
    """
    if files is None:
        predictions = load_predictions(results, column_names)
        labels = np.zeros_like(predictions.scores)
        design = make_nonrandom_design(np.zeros(len(predictions), bool))
        return predictions, GoldLabels(labels, labels, design)
    agreement = compute_agreement(files)
    rows = _list_annotation_rows(files, results.labels, agreement.notes)
    stratify = _get_recorded_columns(results, rows.items)
    names = [*column_names, *(stratify or ())]
    predictions = load_predictions(results, names, _list_row_numbers(rows.items))
    # Sample rows were retained during loading. Other labelled rows are matched by text.
    candidates = replace(results, subset=predictions.retained_rows) if rows.result_rows else results
    rows, matches = match_supported_rows(candidates, rows)
    if not any(item.is_labelled for item in rows.items):
        raise DataError(" ".join([f"No label in {rows.path} can test this model.", *rows.warnings]))
    if stratify is None and (codes := [item.stratum.code for item in rows.items if item.stratum]):
        stratify = infer_stratum_columns(results, matches, codes, list(column_names))
        if not set(stratify or ()) <= set(names):
            predictions = load_predictions(results, [*names, *(stratify or ())])
    indices = predictions.row_numbers.get_indexer(pd.Index([match.row.number for match in matches]))
    design = recover_design(predictions, files.items, rows.items, indices, stratify, assume_random)

    labels, on_topic_labels = np.zeros((2, *predictions.scores.shape))
    has_relevance = has_relevance_labels(files.items, results.labels)
    for index, item in zip(indices, rows.items, strict=True):
        annotations = item.consensus_labels
        for annotation in annotations:
            if (label := to_model_label(annotation, results.labels)) in results.labels:
                cell = index, results.labels.index(label)
                labels[cell] += 1 / len(annotations)
                on_topic_labels[cell] += (has_relevance and annotation != UNRELATED) / len(
                    annotations
                )
    # A spreadsheet may have changed the labelled text, which is the one that was hashed.
    hashes = set(results.metadata.tuned_on)
    predictions.is_training_text[indices] |= np.array(
        [contains_text(hashes, row.text) for row in rows.rows]
    )
    is_training_row = predictions.is_training_text[indices]
    is_scorable = ((np.count_nonzero(labels[indices], axis=1) == 1) & ~is_training_row).tolist()
    # Scores are listed by target, which the labelled file may spell in another case.
    targets = predictions.targets[indices]
    renamed = [replace(row, target=target) for row, target in zip(rows.rows, targets, strict=True)]
    has_known_weights = design.is_random or bool(design.is_sampled.all())
    scorable = replace(rows, rows=renamed, has_known_weights=has_known_weights)
    gold = GoldLabels(
        labels,
        on_topic_labels,
        design,
        items=dict(zip(indices.tolist(), rows.items, strict=True)),
        labelled=filter_rows(scorable, is_scorable) if any(is_scorable) else None,
        stances=[match.stance for match in compress(matches, is_scorable)],
        agreement=agreement,
        warnings=[*rows.warnings, *design.warnings],
        is_training_sample=is_subset_oversampled(
            predictions.is_training_text, design.is_sampled, design.probabilities
        ),
    )
    if training_count := np.count_nonzero(is_training_row):
        gold.warnings.append(
            f"The validation excludes {training_count:,} row(s) that the model was tuned on."
        )
    if gold.is_training_sample:
        gold.warnings.append(TRAINING_SAMPLE_WARNING)
    if (
        not rows.result_rows
        and results.context_source.column is not None
        and not any(rows.contexts)
    ):
        gold.warnings.append(MISSING_CONTEXT_WARNING)
    gold.warnings.extend(_describe_unknown_labels(gold))
    return predictions, gold


def _list_annotation_rows(
    files: AnnotationFiles, labels: Sequence[str], warnings: list[str]
) -> LabelledRows:
    """Return the annotated rows of `files`, plus a sample's blank rows with an empty label."""
    items = [item for item in files.items if item.is_labelled or item.result_row is not None]
    annotations = [next(iter(item.consensus_labels), "") for item in items]
    return LabelledRows(
        files.paths[0],
        rows=[
            StanceRow(item.text, item.target, to_model_label(annotation, labels))
            for item, annotation in zip(items, annotations, strict=True)
        ],
        row_numbers=[item.row_number for item in items],
        result_rows=[item.result_row for item in items if item.result_row is not None],
        warnings=list(warnings),
        contexts=[item.context for item in items],
        items=items,
        definite_fractions=compute_definite_fractions(items, labels),
    )


def _list_row_numbers(items: list[AnnotatedItem]) -> list[int]:
    """Return the positions and input row numbers that `items` refer to."""
    positions = [item.result_row for item in items if item.result_row]
    input_rows = [item.provenance.input_row for item in items if item.provenance]
    return [
        *(int(position[:15]) for position in positions if position.isdecimal()),
        *filter(None, input_rows),
    ]


def _get_recorded_columns(
    results: ResultsTable, items: list[AnnotatedItem]
) -> tuple[str, ...] | None:
    """Return the columns that define the strata, or None if they have to be inferred."""
    provenance = next((item.provenance for item in items if item.provenance), None)
    if provenance is None:
        return None if items[0].stratum else ()
    try:
        return tuple(find_field(results.table, name, "").name for name in provenance.stratify)
    except DataError:  # A column was renamed or removed.
        return None


def _describe_unknown_labels(gold: GoldLabels) -> list[str]:
    unknown = np.flatnonzero(gold.is_unknown).tolist()
    unsure_count = sum(i in gold.items and gold.items[i].is_labelled for i in unknown)
    consequence = "The shares' intervals allow for any label on them, and are wider for it."
    warnings = []
    if unsure_count:
        warnings.append(f"{unsure_count:,} row(s) are labelled `unsure`. {consequence}")
    if skipped_count := len(unknown) - unsure_count:
        warnings.append(
            f"{skipped_count:,} sampled row(s) were left blank or deleted. {consequence} "
            f"Label them. {RANDOM_HINT}"
        )
    return warnings
