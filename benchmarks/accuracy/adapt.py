"""The effect of `adapt` with 50 and 200 labels on macro-F1, on intervals and on other pairs.

Each dataset is encoded once. Each trial samples labels and fits a correction as `adapt` does.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from random import Random
from statistics import fmean
from typing import NamedTuple

import numpy as np
import typer

from benchmarks.detectors import load_detector
from spacy_stance.analysis.prevalence import corrected_shares
from spacy_stance.datasets.sources import HELD_OUT_SOURCES, read_rows
from spacy_stance.datasets.stance_benchmarks import read_ukp
from spacy_stance.metrics import compute_f1_by_label
from spacy_stance.models.stance.correction import PairPredictions
from spacy_stance.models.stance.network import StanceNetwork
from spacy_stance.pipeline.stance import prediction
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL, StanceRow
from spacy_stance.text.queries import Query
from spacy_stance.training.correction import fit_correction, is_likelihood_improved
from spacy_stance.workflows import METRICS_DIR, RAW_DIR, results

MODEL = "base"
LABELS = [FAVOR, AGAINST, NEUTRAL]
NEUTRAL_INDEX = LABELS.index(NEUTRAL)
LABEL_COUNTS = (50, 200)
UNRELATED_PAIR_COUNT = 300
SIDE_EFFECT_TRIAL_COUNT = 10


class EncodedDataset(NamedTuple):
    """A model's predictions and hidden vectors, with each pair's gold index into `LABELS`."""

    pairs: PairPredictions
    gold: np.ndarray

    def select_rows(self, indices: np.ndarray) -> EncodedDataset:
        """Return the pairs at `indices`."""
        pairs = PairPredictions._make(np.asarray(field)[indices] for field in self.pairs)
        return EncodedDataset(pairs, self.gold[indices])

    def compute_macro_f1(self) -> float:
        """Return the macro-F1, out of 100."""
        predicted = np.take(LABELS, self.pairs.probabilities.argmax(axis=1))
        f1 = compute_f1_by_label(np.take(LABELS, self.gold), predicted, LABELS)
        return 100 * fmean(f1.values())

    def compute_stance_rate(self) -> float:
        """Return the percentage of predictions that are not neutral."""
        return 100 * fmean(self.pairs.probabilities.argmax(axis=1) != NEUTRAL_INDEX)


def read_datasets() -> dict[str, list[StanceRow]]:
    """Return a fixed random sample of each out-of-domain dataset."""

    def sample_sources(*sources: str) -> list[StanceRow]:
        rows = [row for source in sources for row in read_rows(RAW_DIR, HELD_OUT_SOURCES[source])]
        return Random(0).sample(rows, 1200)

    return {
        "UKP dev": Random(0).sample(read_ukp(RAW_DIR, "dev"), 2000),
        "GWSD": sample_sources("gwsd"),
        "COVID vaccines": sample_sources("covidvax"),
        "election 2020": sample_sources("election2020-biden", "election2020-trump"),
    }


def encode_dataset(network: StanceNetwork, rows: Sequence[StanceRow]) -> EncodedDataset:
    """Run `network` on `rows`, without early exit."""
    queries = [Query(row.text, [row.target]) for row in rows]
    pairs = prediction.run_network(network, queries, hidden=True)
    # Object arrays index like the other fields, without padding each text to the longest.
    arrays = PairPredictions._make(
        field if isinstance(field, np.ndarray) else np.array(field, object) for field in pairs
    )
    return EncodedDataset(arrays, np.array([LABELS.index(row.label) for row in rows]))


def split_indices(row_count: int, label_count: int, seed: int) -> list[np.ndarray]:
    """Return `label_count` of `row_count` indices, sampled with `seed`, and the remaining ones."""
    return np.split(np.random.default_rng(seed).permutation(row_count), [label_count])


def apply_adaptation(
    labelled: EncodedDataset, seed: int, *datasets: EncodedDataset
) -> list[EncodedDataset]:
    """Return the predictions of the model that `adapt` would write.

    Args:
        labelled: The rows to fit the correction on.
        seed: The seed of the fit.
        *datasets: The datasets to predict.
    """
    gold = np.eye(len(LABELS))[labelled.gold]
    correction = fit_correction(labelled.pairs, gold, seed)
    if not is_likelihood_improved(labelled.pairs, correction(labelled.pairs, NEUTRAL_INDEX), gold):
        return list(datasets)
    return [EncodedDataset(correction(pairs, NEUTRAL_INDEX), labels) for pairs, labels in datasets]


def average_rows(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the mean of each column of `rows`."""
    return {column: fmean(row[column] for row in rows) for column in rows[0]}


def main(trials: int = 80) -> None:
    """Write the mean results of TRIALS random samples of labels from each dataset."""
    datasets = read_datasets()
    network = load_detector(MODEL).shim.network
    encoded = {name: encode_dataset(network, rows) for name, rows in datasets.items()}
    table: dict[str, dict[str, float]] = {}
    for count in LABEL_COUNTS:
        means = {
            f"{count} labels, {name}": average_rows(
                [_run_trial(dataset, count, seed) for seed in range(trials)]
            )
            for name, dataset in encoded.items()
        }
        table |= means | {f"{count} labels, mean": average_rows(list(means.values()))}
    path = METRICS_DIR / "accuracy/adapt.json"
    results.write_table(table, path, stance_models=[MODEL], seeds=range(trials))

    table = {}
    seeds = range(SIDE_EFFECT_TRIAL_COUNT)
    for name, dataset in encoded.items():
        unrelated = encode_dataset(network, _build_unrelated_rows(name, datasets))
        others = [other for other in encoded.values() if other is not dataset]
        table[name] = average_rows(
            [_measure_side_effects(dataset, unrelated, others, seed) for seed in seeds]
        )
    path = METRICS_DIR / "accuracy/adapt-side-effects.json"
    results.write_table(table, path, stance_models=[MODEL], seeds=seeds)


def _build_unrelated_rows(name: str, datasets: Mapping[str, list[StanceRow]]) -> list[StanceRow]:
    """Return texts of another dataset, paired with the targets of the dataset `name`."""
    rows = datasets["COVID vaccines" if name == "UKP dev" else "UKP dev"][:UNRELATED_PAIR_COUNT]
    targets = cycle(sorted({row.target for row in datasets[name]}))
    return [replace(row, target=next(targets), label=NEUTRAL) for row in rows]


def _score_intervals(dataset: EncodedDataset, labelled_indices: np.ndarray) -> tuple[float, float]:
    """Return the coverage and the mean width of the three prevalence intervals, in percent."""
    scores = dataset.pairs.probabilities
    gold = np.eye(len(LABELS))[dataset.gold]
    prevalence = gold.mean(axis=0)
    _, low, high = corrected_shares(scores, scores[labelled_indices], gold[labelled_indices])
    return 100 * fmean((low <= prevalence) & (prevalence <= high)), 100 * fmean(high - low)


def _run_trial(before: EncodedDataset, label_count: int, seed: int) -> dict[str, float]:
    labelled_indices, test_indices = split_indices(len(before.gold), label_count, seed)
    [after] = apply_adaptation(before.select_rows(labelled_indices), seed, before)

    def compute_gain(indices: np.ndarray) -> float:
        f1_after = after.select_rows(indices).compute_macro_f1()
        return f1_after - before.select_rows(indices).compute_macro_f1()

    gain = compute_gain(test_indices)
    coverage_before, width_before = _score_intervals(before, labelled_indices)
    coverage_after, width_after = _score_intervals(after, labelled_indices)
    return {
        "macro-F1 before": before.select_rows(test_indices).compute_macro_f1(),
        "gain, points": gain,
        "gain on the labelled rows, points": compute_gain(labelled_indices),
        "trials that lose over 2 points, %": 100.0 * (gain < -2),
        "coverage before, %": coverage_before,
        "coverage after, %": coverage_after,
        "width before, points": width_before,
        "width after, points": width_after,
    }


def _measure_side_effects(
    dataset: EncodedDataset, unrelated: EncodedDataset, others: Sequence[EncodedDataset], seed: int
) -> dict[str, float]:
    labelled_indices, _ = split_indices(len(dataset.gold), max(LABEL_COUNTS), seed)
    labelled = dataset.select_rows(labelled_indices)
    unrelated_after, *others_after = apply_adaptation(labelled, seed, unrelated, *others)
    changes = [
        after.compute_macro_f1() - before.compute_macro_f1()
        for before, after in zip(others, others_after, strict=True)
    ]
    return {
        "false stances before, %": unrelated.compute_stance_rate(),
        "false stances after, %": unrelated_after.compute_stance_rate(),
        "mean change on other datasets, points": fmean(changes),
        "worst change, points": min(changes),
    }


if __name__ == "__main__":
    typer.run(main)
