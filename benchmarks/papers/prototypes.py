"""Whether JointCL's prototypes can explain a prediction, or adapt a model from a few labels."""

from collections import Counter
from itertools import chain
from random import Random
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
import typer
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import euclidean_distances

from benchmarks.accuracy.adapt import (
    LABEL_COUNTS,
    LABELS,
    EncodedDataset,
    apply_adaptation,
    average_rows,
    encode_dataset,
    read_datasets,
    split_indices,
)
from benchmarks.detectors import load_detector
from spacy_stance.datasets.mix import StanceSampler
from spacy_stance.datasets.posts import extract_stems
from spacy_stance.models.stance.network import StanceNetwork
from spacy_stance.workflows import ASSETS_DIR, METRICS_DIR, RAW_DIR, results

DEV_SETS = ("UKP dev", "GWSD", "COVID vaccines")
DEV_ROW_COUNT = 700
TRAINING_PAIR_COUNT = 3000
TRIAL_COUNT = 20
TOP_TARGET_COUNT = 3
MAX_TARGET_WORDS = 4
SEED = 0


class PrototypeDescriptions(NamedTuple):
    """Statistics of the training pairs that are nearest to each prototype.

    Attributes:
        stems: The stems of each prototype's most frequent short targets.
        label_distributions: Smoothed label frequencies, of shape (prototypes, labels).
    """

    stems: list[set[str]]
    label_distributions: np.ndarray


def main(model: str = "fast") -> None:
    """Write the results of both experiments for MODEL."""
    network = load_detector(model).shim.network
    datasets = read_datasets()
    encoded = {name: encode_dataset(network, datasets[name][:DEV_ROW_COUNT]) for name in DEV_SETS}
    descriptions = _describe_prototypes(network)
    table = {
        name: _score_explanations(dataset, _assign_prototypes(network, dataset), descriptions)
        for name, dataset in encoded.items()
    }
    path = METRICS_DIR / "papers/prototypes-explain.json"
    results.write_table(table, path, stance_models=[model], seeds=[SEED])

    seeds = range(TRIAL_COUNT)
    table = {
        f"{count} labels, {name}": average_rows(
            [_measure_gains(dataset, count, seed) for seed in seeds]
        )
        for count in LABEL_COUNTS
        for name, dataset in encoded.items()
    }
    path = METRICS_DIR / "papers/prototypes-adapt.json"
    results.write_table(table, path, stance_models=[model], seeds=seeds)


def _assign_prototypes(network: StanceNetwork, dataset: EncodedDataset) -> np.ndarray:
    """Return the index of each pair's nearest prototype."""
    assert network.head.graph is not None
    return network.head.graph.assign_clusters(torch.from_numpy(dataset.pairs.hidden)).numpy()


def _describe_prototypes(network: StanceNetwork) -> PrototypeDescriptions:
    sources = StanceSampler(RAW_DIR, ASSETS_DIR, Random(SEED)).sample_labelled_posts("student", 0.1)
    all_rows = [row for group in chain.from_iterable(sources.values()) for row in group]
    rows = Random(SEED).sample(all_rows, TRAINING_PAIR_COUNT)
    dataset = encode_dataset(network, rows)
    assert network.head.graph is not None
    prototype_count = len(network.head.graph.prototypes)
    target_counts: list[Counter[str]] = [Counter() for _ in range(prototype_count)]
    label_counts = np.full((prototype_count, len(LABELS)), 1 / len(LABELS))
    assignments = _assign_prototypes(network, dataset)
    for row, label, prototype in zip(rows, dataset.gold, assignments, strict=True):
        label_counts[prototype, label] += 1
        if len(row.target.split()) <= MAX_TARGET_WORDS:
            target_counts[prototype][row.target] += 1
    stems = [
        set(extract_stems(" ".join(target for target, _ in counts.most_common(TOP_TARGET_COUNT))))
        for counts in target_counts
    ]
    return PrototypeDescriptions(stems, label_counts / label_counts.sum(axis=1, keepdims=True))


def _score_explanations(
    dataset: EncodedDataset, assignments: np.ndarray, descriptions: PrototypeDescriptions
) -> dict[str, float]:
    def compute_match_rate(prototypes: np.ndarray) -> float:
        """Return the percentage of targets that share a stem with their prototype's targets."""
        return 100 * fmean(
            not descriptions.stems[prototype].isdisjoint(extract_stems(target))
            for target, prototype in zip(dataset.pairs.targets, prototypes, strict=True)
        )

    probabilities = dataset.pairs.probabilities
    predicted = probabilities.argmax(axis=1)
    is_correct = predicted == dataset.gold
    label_frequencies = descriptions.label_distributions[assignments, predicted]
    random_assignments = np.random.default_rng(SEED).choice(len(descriptions.stems), len(predicted))
    return {
        "nearest prototype matches target, %": compute_match_rate(assignments),
        "random prototype matches target, %": compute_match_rate(random_assignments),
        "error AUROC of label distribution": float(roc_auc_score(is_correct, label_frequencies)),
        "error AUROC of `score`": float(roc_auc_score(is_correct, probabilities.max(axis=1))),
    }


def _mix_centroid_probabilities(
    labelled: EncodedDataset, dataset: EncodedDataset, centroid_weight: float
) -> EncodedDataset:
    """Mix the probabilities of `dataset` with a softmax over distances to the class centroids."""
    hidden = labelled.pairs.hidden
    classes = np.unique(labelled.gold)
    centroids = np.stack([hidden[labelled.gold == label].mean(axis=0) for label in classes])
    variance = euclidean_distances(hidden, centroids, squared=True).min(axis=1).mean()
    distances = euclidean_distances(dataset.pairs.hidden, centroids, squared=True)
    probabilities = (1 - centroid_weight) * dataset.pairs.probabilities
    probabilities[:, classes] += centroid_weight * softmax(-2 * distances / variance, axis=1)
    return EncodedDataset(dataset.pairs._replace(probabilities=probabilities), dataset.gold)


def _measure_gains(dataset: EncodedDataset, label_count: int, seed: int) -> dict[str, float]:
    labelled, test = map(dataset.select_rows, split_indices(len(dataset.gold), label_count, seed))
    methods = {
        "`adapt`": apply_adaptation(labelled, seed, test)[0],
        "class centroids": _mix_centroid_probabilities(labelled, test, 1.0),
        "mean of centroids and model": _mix_centroid_probabilities(labelled, test, 0.5),
    }
    return {
        f"{name}, points": adapted.compute_macro_f1() - test.compute_macro_f1()
        for name, adapted in methods.items()
    }


if __name__ == "__main__":
    typer.run(main)
