"""Compute inter-annotator agreement, and tabulate annotations for adjudication."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from spacy_stance.annotations.annotation_files import AnnotationFiles
from spacy_stance.annotations.items import (
    PROVENANCE_COLUMN,
    STRATUM_COLUMN,
    STRATUM_SIZE_COLUMN,
    UNSURE,
    AnnotatedItem,
)
from spacy_stance.errors import DataError
from spacy_stance.estimation.krippendorff import compute_krippendorff_alpha
from spacy_stance.tables.table import ADJUDICATED_COLUMN, CONTEXT_COLUMN, RESULT_ROW_COLUMN

MAX_ANNOTATOR_COLUMNS = 1000


@dataclass(frozen=True)
class Agreement:
    """Inter-annotator agreement statistics.

    Attributes:
        coders: The number of rows that each annotator labelled.
        rows: The number of distinct rows with at least one label.
        shared: The number of rows with several annotations.
        alpha: Krippendorff's alpha on the `shared` rows, or None if only one distinct label occurs.
        disagreements: The rows whose annotations differ.
        unsettled: The number of `disagreements` that have no adjudicated label.
        ties: The number of rows with neither a majority label nor an adjudicated one.
        unsure: The number of rows whose consensus label is `unsure`.
        notes: Warnings about assumptions and excluded rows.
    """

    coders: dict[str, int]
    rows: int
    shared: int
    alpha: float | None
    disagreements: list[AnnotatedItem]
    unsettled: int
    ties: int
    unsure: int
    notes: list[str]


def compute_agreement(files: AnnotationFiles) -> Agreement:
    """Return the agreement statistics of the annotations in `files`."""
    items = [item for item in files.items if item.is_labelled]
    disagreements = [item for item in items if item.is_disputed]
    warnings = list(files.warnings)
    if files.empty_text_count:
        warnings.append(f"Left out {files.empty_text_count:,} row(s) with no text.")
    return Agreement(
        coders=dict(Counter(annotator for item in items for annotator in item.answers)),
        rows=len(items),
        shared=sum(len(item.answers) > 1 for item in items),
        alpha=compute_krippendorff_alpha(item.answers.values() for item in items),
        disagreements=disagreements,
        unsettled=sum(not item.adjudicated_label for item in disagreements),
        ties=sum(len(item.consensus_labels) > 1 for item in items),
        unsure=sum(item.consensus_labels == [UNSURE] for item in items),
        notes=warnings,
    )


def tabulate_annotations(
    items: list[AnnotatedItem], annotators: Collection[str]
) -> dict[str, Sequence[object]]:
    """Return the columns of an adjudication table. Ties come first, then other disagreements.

    Args:
        items: The annotated items.
        annotators: The annotators' names, each of which gets a column.
    """
    if len(annotators) > MAX_ANNOTATOR_COLUMNS:
        raise DataError(
            f"`output` can hold {MAX_ANNOTATOR_COLUMNS:,} annotators, got {len(annotators):,}. "
            "Omit `output`, or remove the column of annotator names."
        )
    items = sorted(
        items,
        key=lambda item: (
            len(item.consensus_labels) < 2,
            not item.is_disputed or bool(item.adjudicated_label),
        ),
    )
    columns = {
        f"label_{annotator}": [item.answers.get(annotator) for item in items]
        for annotator in annotators
    }
    return tabulate_items(
        items, columns | {ADJUDICATED_COLUMN: [item.adjudicated_label for item in items]}
    )


def tabulate_items(
    items: list[AnnotatedItem], label_columns: Mapping[str, Sequence[object]]
) -> dict[str, Sequence[object]]:
    """Return the columns of an annotation table, omitting empty optional columns.

    Args:
        items: The rows.
        label_columns: The label columns by name, which follow the text and the target.
    """
    result_rows = [item.result_row for item in items]
    columns: dict[str, Sequence[object]] = {
        RESULT_ROW_COLUMN: [
            int(number) if number and number.isdecimal() else number for number in result_rows
        ],
        CONTEXT_COLUMN: [item.context for item in items],
        "text": [item.text for item in items],
        "target": [item.target for item in items],
        **label_columns,
        STRATUM_COLUMN: [item.stratum and item.stratum.code for item in items],
        STRATUM_SIZE_COLUMN: [item.stratum and item.stratum.size for item in items],
        PROVENANCE_COLUMN: [item.provenance and item.provenance.to_json() for item in items],
    }
    required = {"text", *label_columns}
    return {name: cells for name, cells in columns.items() if any(cells) or name in required}
