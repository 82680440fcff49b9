"""Label leakage: the balanced accuracy of a classifier that sees only the target."""

from itertools import chain
from random import Random

from spacy_stance.datasets.leakage import measure_target_leakage
from spacy_stance.datasets.mix import StanceSampler
from spacy_stance.datasets.sources import TRAINING_SOURCES, read_rows
from spacy_stance.workflows import ASSETS_DIR, METRICS_DIR, RAW_DIR, results

MAX_ROW_COUNT = 30_000
SEED = 0


def main() -> None:
    """Write the leakage of the source datasets and of the training mix."""
    sources = StanceSampler(RAW_DIR, ASSETS_DIR, Random(SEED)).sample_labelled_posts("student", 1.0)
    datasets = {
        "source datasets, as published": [
            row for source in TRAINING_SOURCES.values() for row in read_rows(RAW_DIR, source)
        ],
        "source datasets, as sampled": [
            row for name in TRAINING_SOURCES for row in chain.from_iterable(sources[name])
        ],
        "training mix": [row for groups in sources.values() for row in chain.from_iterable(groups)],
    }
    table = {}
    for name, rows in datasets.items():
        accuracies = measure_target_leakage(
            Random(SEED).sample(rows, min(MAX_ROW_COUNT, len(rows)))
        )
        table[name] = {f"{task}, %": 100 * accuracy for task, accuracy in accuracies.items()}
    results.write_table(table, METRICS_DIR / "accuracy/leakage.json", seeds=[SEED])


if __name__ == "__main__":
    main()
