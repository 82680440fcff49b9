"""Recover the sampling design of labelled rows, which determines the valid intervals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from spacy_stance.annotations.items import (
    PROVENANCE_COLUMN,
    STRATUM_COLUMN,
    AnnotatedItem,
    SampleProvenance,
)
from spacy_stance.annotations.strata import assign_strata
from spacy_stance.errors import DataError
from spacy_stance.estimation import stratified_sampling
from spacy_stance.results.predictions import PredictionArrays

RANDOM_HINT = "If the labelled rows were chosen at random, pass `assume_random=True`."
NO_ESTIMATES = "so the labels correct only a group that is almost wholly labelled."
NOT_A_SAMPLE = (
    f"The labelled file was not drawn by `spacy-stance sample`, {NO_ESTIMATES} {RANDOM_HINT}"
)
UNKNOWN_DESIGN = (
    f"The labelled file does not say how it was drawn, {NO_ESTIMATES} "
    f"Put back its hidden columns, '{PROVENANCE_COLUMN}' and any '{STRATUM_COLUMN}'. {RANDOM_HINT}"
)
DELETED_STRATA = (
    f"The sample was stratified, but its '{STRATUM_COLUMN}' columns are missing, {NO_ESTIMATES} "
    "Copy them back from the file that `sample` wrote."
)
DELETED_ROWS = (
    f"Rows were deleted from the sample and cannot be identified in these results, {NO_ESTIMATES} "
    f"Put them back. {RANDOM_HINT}"
)


@dataclass(frozen=True)
class SampleDesign:
    """The sampling design over the rows of the results. Arrays have the shape (rows,).

    Attributes:
        is_sampled: Whether the row is annotated, or precedes an annotated row in draw order.
        strata: The row's stratum index.
        probabilities: The row's inclusion probability, or 0 if unknown.
        is_random: Whether the sample is known, or assumed, to be random.
        stratify: The columns that define the strata.
        warnings: The reasons, if any, that confidence intervals are unavailable.
    """

    is_sampled: np.ndarray
    strata: np.ndarray
    probabilities: np.ndarray
    is_random: bool = False
    stratify: tuple[str, ...] = ()
    warnings: list[str] = field(default_factory=list)

    @property
    def has_known_weights(self) -> bool:
        """False for a sample that is, or may be, stratified but has no stratum columns."""
        return {UNKNOWN_DESIGN, DELETED_STRATA}.isdisjoint(self.warnings)


def make_nonrandom_design(is_annotated: np.ndarray, *warnings: str) -> SampleDesign:
    """Return a non-probability design, which supports no inference to unannotated rows.

    Args:
        is_annotated: (rows,) Whether each row has an annotation.
        *warnings: Messages to report unless every row is annotated.
    """
    strata = is_annotated.astype(int)
    reported = [] if is_annotated.all() else list(warnings)
    return SampleDesign(is_annotated, strata, strata.astype(float), warnings=reported)


def recover_design(
    predictions: PredictionArrays,
    all_items: Sequence[AnnotatedItem],
    items: Sequence[AnnotatedItem],
    indices: np.ndarray,
    stratify: tuple[str, ...] | None,
    assume_random: bool,
) -> SampleDesign:
    """Return the sampling design.

    For a version 0.4.0 sample, also set each item's `provenance` if the seed is found.

    Args:
        predictions: The rows of the results, with the columns `stratify` loaded.
        all_items: Every row of the labelled files.
        items: The subset of `all_items` that was matched to the results.
        indices: The index in `predictions` of each of `items`.
        stratify: The columns that define the strata, or None if they are unknown.
        assume_random: Treat the annotated rows as a random sample within any strata.
    """
    is_annotated = np.zeros(len(predictions), bool)
    is_annotated[indices] = [item.is_labelled for item in items]
    first_item = items[0]
    if first_item.result_row is None and not assume_random:
        return make_nonrandom_design(is_annotated, NOT_A_SAMPLE)
    if stratify and first_item.stratum is None:
        return make_nonrandom_design(is_annotated, DELETED_STRATA)
    if stratify is None and not assume_random:
        return make_nonrandom_design(is_annotated, UNKNOWN_DESIGN)

    codes = assign_strata(predictions, stratify or ())
    is_sampled = is_annotated.copy()
    if not assume_random:
        if not all(item.provenance for item in all_items):
            _infer_provenance(predictions, codes.codes, all_items, stratify or ())
        if first_item.provenance is None and first_item.stratum is None:
            return make_nonrandom_design(is_annotated, UNKNOWN_DESIGN)
        is_skipped = _find_skipped_rows(predictions, codes.codes, all_items, items, indices)
        if is_skipped is None:
            return make_nonrandom_design(is_annotated, DELETED_ROWS)
        is_sampled |= is_skipped
    if first_item.stratum is None:
        strata = codes.codes.astype(int)
        probabilities = stratified_sampling.compute_inclusion_probabilities(strata, is_sampled)
    else:
        strata, probabilities = _apply_recorded_strata(codes, items, indices, is_sampled)
    return SampleDesign(is_sampled, strata, probabilities, True, stratify or ())


def _infer_provenance(
    predictions: PredictionArrays,
    strata: np.ndarray,
    items: Sequence[AnnotatedItem],
    stratify: tuple[str, ...],
) -> None:
    """Set each item's `provenance` by a seed search. In 0.4.0, `result_row` is a position."""
    positions = pd.to_numeric([item.result_row for item in items], errors="coerce")
    indices = pd.Index(predictions.positions).get_indexer(positions)
    seed = stratified_sampling.find_seed(strata, indices) if np.all(indices >= 0) else None
    if seed is None:
        for item in items:
            item.provenance = None
        return
    ranks = np.argsort(stratified_sampling.compute_draw_order(strata, seed))[indices]
    for item, index in zip(items, np.argsort(np.argsort(ranks)).tolist(), strict=True):
        item.provenance = SampleProvenance(index, seed, stratify)


def _find_skipped_rows(
    predictions: PredictionArrays,
    strata: np.ndarray,
    all_items: Sequence[AnnotatedItem],
    items: Sequence[AnnotatedItem],
    indices: np.ndarray,
) -> np.ndarray | None:
    """Return a mask of the blank or deleted rows that precede an annotated row in draw order.

    Returns None if the deleted rows cannot be identified.
    """
    is_skipped = np.zeros(len(predictions), bool)
    draw_indices: dict[int, set[int]] = defaultdict(set)
    last_annotated: dict[int, int] = defaultdict(lambda: -1)
    for item in all_items:
        if item.provenance:
            seed, draw_index = item.provenance.seed, item.provenance.index
            draw_indices[seed].add(draw_index)
            if item.is_labelled:
                last_annotated[seed] = max(last_annotated[seed], draw_index)
    annotated: dict[int, list[int]] = defaultdict(list)
    for item, index in zip(items, indices.tolist(), strict=True):
        if not item.is_labelled:
            is_skipped[index] = (
                not item.provenance or item.provenance.index < last_annotated[item.provenance.seed]
            )
        elif item.provenance:
            annotated[item.provenance.seed].append(index)
    for seed, annotated_indices in annotated.items():
        if (
            sum(index <= last_annotated[seed] for index in draw_indices[seed])
            <= last_annotated[seed]
        ):
            order = predictions.get_canonical_order()
            ranks = np.argsort(order)[annotated_indices]
            reached = order[
                stratified_sampling.compute_draw_prefix_mask(strata[order], seed, ranks)
            ]
            if len(reached) > last_annotated[seed] + 1:
                return None
            is_skipped[reached] = True
    return is_skipped


def _apply_recorded_strata(
    codes: pd.Categorical,
    items: Sequence[AnnotatedItem],
    indices: np.ndarray,
    is_sampled: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the strata and probabilities, from the codes and sizes that the sample records.

    The recorded values stay valid if a new prediction run changes a row's `stance`.
    """
    recorded = [item.stratum for item in items if item.stratum]
    sizes = {stratum.code: stratum.size for stratum in recorded}
    if sum(sizes.values()) > len(codes):
        raise DataError(
            f"The strata of {items[0].path} hold {sum(sizes.values()):,} rows, but the results "
            f"have {len(codes):,}. Give only samples of these results, with the same strata."
        )
    codes = codes.add_categories(sorted(sizes.keys() - set(codes.categories)))
    if not sizes.keys() & set(codes.unique()):
        # The columns are unknown. Each group must have a label in the largest stratum.
        codes[:] = max(sizes, key=sizes.__getitem__)
    codes[indices] = [stratum.code for stratum in recorded]
    strata = codes.codes.astype(int)
    stratum_sizes = np.array([sizes.get(code, 0) for code in codes.categories])[strata]
    stratum_sizes = np.where(stratum_sizes, stratum_sizes, np.bincount(strata)[strata])
    sample_sizes = np.bincount(strata, is_sampled)[strata]
    probabilities = sample_sizes / stratum_sizes
    return strata, np.minimum(probabilities, 1)
