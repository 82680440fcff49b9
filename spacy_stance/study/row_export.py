"""Export a study's rows as one table, for regression in R or Stata."""

import numpy as np
import pandas as pd

from spacy_stance.jobs.columns import IS_TRAINING_TEXT
from spacy_stance.study.runner import Study
from spacy_stance.tables.header import deduplicate_names


def tabulate_rows(study: Study) -> tuple[list[str], list[list[object]]]:
    """Return the column names, and a row for each prediction in `study`. Missing cells are None."""
    predictions, gold, study_columns = study.predictions, study.gold, study.columns
    labels = study.results.labels
    gold_labels = np.full(len(predictions), None)
    for index, item in gold.items.items():
        gold_labels[index] = "|".join(sorted(item.consensus_labels)) or None
    known_probabilities = gold.design.probabilities if gold.design.is_random else np.nan
    columns: list[tuple[str, object]] = [
        ("input_row", predictions.input_rows),
        ("target", predictions.targets),
        ("stance", np.array(labels)[predictions.stances]),
        *((f"p_{label}", predictions.scores[:, i]) for i, label in enumerate(labels)),
        ("stance_relevance", predictions.relevance),
        ("sampled", gold.design.is_sampled.astype(int)),
        ("label", gold_labels),
        ("inclusion_probability", known_probabilities),
        ("stratum", gold.design.strata + 1 if gold.design.is_random else np.nan),
        ("weight", study_columns.weights),
        ("cluster", study_columns.clusters + 1),
    ]
    if predictions.is_training_text.any():
        columns.append((IS_TRAINING_TEXT, predictions.is_training_text.astype(int)))
    for grouping in study_columns.groupings[1:]:
        if grouping.values is not None and grouping.periods is None:
            columns.append((grouping.name, _join_elements(grouping.values)))
        elif grouping.values is None and grouping.periods is not None:
            columns.append(("period", _join_elements(grouping.periods)))
    names = deduplicate_names([name for name, _ in columns])
    values = dict(zip(names, (values for _, values in columns), strict=True))
    frame = pd.DataFrame(values, index=pd.RangeIndex(len(predictions))).astype(object)
    return names, frame.where(frame.notna(), None).to_numpy().tolist()


def _join_elements(column: pd.Series) -> np.ndarray:
    """Return one value for each row. The elements of a list are joined by `|`."""
    if column.index.has_duplicates:
        column = column.groupby(level=0).agg("|".join)
    return column.where(column != "").to_numpy(dtype=object)
