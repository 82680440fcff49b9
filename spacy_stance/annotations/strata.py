"""Assign rows to strata by the values of their columns."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from spacy_stance.results.predictions import PredictionArrays
from spacy_stance.results.reader import ResultRow, ResultsTable
from spacy_stance.tables.cells import make_name_key
from spacy_stance.tables.nested import FieldPath, find_field, get_field_values

MAX_INFERRED_COLUMNS = 3
MAX_CANDIDATE_COLUMNS = 20


def assign_strata(predictions: PredictionArrays, names: Sequence[str]) -> pd.Categorical:
    """Return each row's stratum code, which does not reveal the model's prediction.

    Args:
        predictions: The rows, with the columns `names` loaded.
        names: The columns whose combinations of values are the strata.
    """
    strata = np.zeros(len(predictions), int)
    combinations: list[list[list[str]]] = [[]]
    for name in names:
        column = predictions.columns[name]
        is_list = column.index.has_duplicates
        codes, values = pd.factorize(column.groupby(level=0).agg(tuple) if is_list else column)
        keys = [list(map(make_name_key, value if is_list else [value])) for value in values]
        strata, pairs = pd.factorize(strata * len(keys) + codes)
        combinations = [[*combinations[i // len(keys)], keys[i % len(keys)]] for i in pairs]
    hashes: list[object] = [_hash_values(values) for values in combinations]
    return pd.Categorical(hashes).take(strata)


def infer_stratum_columns(
    results: ResultsTable, matches: Sequence[ResultRow], codes: Sequence[str], paths: Sequence[str]
) -> tuple[str, ...] | None:
    """Infer the stratification columns of a version 0.4.0 sample, which does not record them.

    Args:
        results: The results that the sample was drawn from.
        matches: The row of `results` for each sample row.
        codes: The stratum code of each sample row.
        paths: Nested field paths to test in addition to the columns of `results`.
    """
    table = results.table
    fields = [find_field(table, path, "") for path in paths]
    fields += [FieldPath(name, index, []) for index, name in enumerate(table.columns)]
    keys: dict[str, list[list[str]]] = {}
    for field in fields:
        if field.keys or not any(
            isinstance(match.row.cells[field.column], dict | list) for match in matches
        ):
            values = (get_field_values(table, match.row, field) for match in matches)
            keys[field.name] = [[make_name_key(value) for _, value in pairs] for pairs in values]
    candidates = sorted(keys, key=lambda name: len(set(map(tuple, keys[name]))))
    candidates = [name for name in candidates if any(map(any, keys[name]))][:MAX_CANDIDATE_COLUMNS]
    # Prefilter candidates on a few rows. Allow mismatches, since `stance` may have changed.
    probe_indices = list({code: index for index, code in enumerate(codes)}.values())[:10]

    def count_matches(names: tuple[str, ...], indices: Iterable[int] = range(len(codes))) -> int:
        return sum(_hash_values([keys[name][i] for name in names]) == codes[i] for i in indices)

    for length in range(1, MAX_INFERRED_COLUMNS + 1):
        orderings = permutations(candidates, length)
        if matching := [names for names in orderings if count_matches(names, probe_indices)]:
            return max(matching, key=count_matches)
    return None


def _hash_values(values: list[list[str]]) -> str:
    return "s" + hashlib.sha256(repr(values).encode()).hexdigest()[:10]
