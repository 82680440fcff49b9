"""Draw a stratified random sample of results for annotation, or extend a labelled one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spacy_stance.annotations.agreement import tabulate_items
from spacy_stance.annotations.annotation_files import AnnotationFiles
from spacy_stance.annotations.gold import load_labelled_results
from spacy_stance.annotations.items import (
    AnnotatedItem,
    SampleProvenance,
    Stratum,
)
from spacy_stance.annotations.strata import assign_strata
from spacy_stance.errors import DataError, InputError
from spacy_stance.estimation.stratified_sampling import (
    MIN_STRATUM_SAMPLE,
    compute_draw_order,
    extend_sample,
)
from spacy_stance.results.predictions import PredictionArrays, load_predictions
from spacy_stance.results.reader import ResultsTable
from spacy_stance.tables.table import ADJUDICATED_COLUMN

MIN_PER_STRATUM = 5
PREDICTION_COLUMNS = ("target", "stance")


def sample_items(
    results: ResultsTable, count: int, columns: tuple[str, ...], seed: int
) -> list[AnnotatedItem]:
    """Return a random sample of the predicted rows, in draw order.

    Args:
        results: The results table.
        count: The sample size.
        columns: The columns that define the strata, which get equal allocations.
        seed: The random seed.
    """
    predictions = load_predictions(results, columns)
    strata = assign_strata(predictions, columns)
    min_sizes = np.minimum(np.bincount(strata.codes), MIN_PER_STRATUM)
    if columns:
        _check_sample_size(count, min_sizes)
    order = predictions.get_canonical_order()
    draw_order = compute_draw_order(strata.codes[order], seed)
    indices = order[draw_order[:count]]
    return _build_items(results, predictions, indices, strata, SampleProvenance(0, seed, columns))


def extend_items(
    results: ResultsTable, files: AnnotationFiles, count: int, columns: tuple[str, ...]
) -> tuple[list[AnnotatedItem], int]:
    """Return the items of the extended sample, and the number of new items.

    Args:
        results: The results that the sample was drawn from.
        files: The labelled sample.
        count: The number of rows to add, by Neyman allocation.
        columns: Columns to stratify by, in addition to the sample's stratification columns.
    """
    predictions, gold = load_labelled_results(results, files, [*columns, *PREDICTION_COLUMNS])
    design, path = gold.design, files.paths[0]
    if not design.is_random or not all(item.provenance for item in files.items):
        raise DataError(
            f"{path} cannot be extended, because it does not record how it was drawn from these "
            "results. Give a file that `sample` wrote, with all its rows and columns."
        )
    recorded_strata = assign_strata(predictions, design.stratify)
    sizes = Counter(recorded_strata)
    has_unmatched_items = len(gold.items) < len(files.items)
    if (
        gold.is_training_sample
        or has_unmatched_items
        or any(
            item.stratum and item.stratum != (recorded_strata[index], sizes[recorded_strata[index]])
            for index, item in gold.items.items()
        )
    ):
        raise DataError(
            f"{path} was drawn before the model was changed. "
            "Extend it with the results that it was drawn from."
        )
    # A random sample of a stratum is also a random sample of each substratum.
    columns = tuple(dict.fromkeys([*design.stratify, *columns, *PREDICTION_COLUMNS]))
    strata = assign_strata(predictions, columns)
    domains = assign_strata(predictions, [name for name in columns if name != "stance"])
    min_sizes = np.minimum(np.bincount(strata.codes), MIN_STRATUM_SAMPLE)
    _check_sample_size(
        count, np.maximum(min_sizes - np.bincount(strata.codes, design.is_sampled), 0)
    )

    provenances = {index: item.provenance for index, item in gold.items.items() if item.provenance}
    seed = next(iter(provenances.values())).seed
    order = predictions.get_canonical_order()
    stratum_codes, domain_codes = strata.codes[order], domains.codes[order]
    labels, is_sampled = gold.labels[order], design.is_sampled[order]
    added = order[extend_sample(stratum_codes, domain_codes, labels, is_sampled, seed, count)]
    existing = np.flatnonzero(design.is_sampled).tolist()
    existing.sort(key=lambda index: provenances[index].index if index in provenances else -1)
    indices = np.array([*existing, *added], dtype=int)
    items = _build_items(results, predictions, indices, strata, SampleProvenance(0, seed, columns))
    for item, index in zip(items, existing, strict=False):
        if annotated := gold.items.get(index):
            item.answers, item.adjudicated_label = annotated.answers, annotated.adjudicated_label
    return items, len(added)


def _check_sample_size(count: int, min_sizes: np.ndarray) -> None:
    if count < min_sizes.sum():
        raise InputError(
            f"`stratify` makes {len(min_sizes):,} strata, which need {int(min_sizes.sum()):,} "
            f"rows, and `n` is {count:,}. Raise `n`, or use columns with fewer values."
        )


def _build_items(
    results: ResultsTable,
    predictions: PredictionArrays,
    indices: np.ndarray,
    strata: pd.Categorical,
    provenance: SampleProvenance,
) -> list[AnnotatedItem]:
    """Return an item for each row at `indices`, which are in draw order."""
    sizes = np.bincount(strata.codes)[strata.codes]
    has_input_rows = results.input_row_index is not None
    items = []
    for draw_index, index in enumerate(indices.tolist()):
        text, target = predictions.texts.array[index], predictions.targets[index]
        context, row_number = predictions.contexts.array[index], int(predictions.row_numbers[index])
        item = AnnotatedItem(text, target, context or None, results.table.path, row_number)
        item.result_row = str(predictions.positions[index])
        item.stratum = Stratum(strata[index], int(sizes[index])) if provenance.stratify else None
        input_row = int(predictions.input_rows[index]) if has_input_rows else None
        item.provenance = replace(provenance, index=draw_index, input_row=input_row)
        items.append(item)
    return items


def tabulate_sample(items: list[AnnotatedItem]) -> dict[str, Sequence[object]]:
    """Return the columns of a sample of `items`. Each annotator has one label column."""
    annotators = list(dict.fromkeys(annotator for item in items for annotator in item.answers))
    columns = {}
    if len(annotators) > 1 or any(item.adjudicated_label for item in items):
        columns = {
            f"coder_{annotator}": [item.answers.get(annotator) for item in items]
            for annotator in annotators
        }
        columns[ADJUDICATED_COLUMN] = [item.adjudicated_label for item in items]
    labels = [None if columns else next(iter(item.answers.values()), None) for item in items]
    return tabulate_items(items, columns | {"label": labels})
