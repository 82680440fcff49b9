"""Evaluates a rater as an offense classifier, on abuse and on similar harmless texts."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Literal

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from spacy_stance.datasets import abuse_benchmarks, offense
from spacy_stance.datasets.abuse_mix import sample_haha_rows
from spacy_stance.datasets.humor_synthetic import read_humor_suite
from spacy_stance.datasets.synthetic import read_asset_table
from spacy_stance.errors import ModelError
from spacy_stance.records import OFFENSE_THRESHOLD
from spacy_stance.workflows import ACCURACY_METRICS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.humor import HUMOR_ASSETS_DIR, load_rater

Scorer = Callable[[Sequence[str]], Sequence[float]]

CATEGORY_SAMPLE_SIZE = 100
CATEGORY_BASELINE_PATH = ACCURACY_METRICS_DIR / "category-baseline.tsv"
"""toxic-bert's probabilities for the English texts of the default sample, by `hash_text`."""

app = create_app()


@app.command("suite")
def evaluate_suite(model: str, output: Path, gpu_id: int = -1) -> None:
    """Write to OUTPUT the number of texts that MODEL flags in each category of the test suite."""
    categories, rows = zip(*read_humor_suite(HUMOR_ASSETS_DIR), strict=True)
    predictions = load_rater(model, gpu_id).predict_texts(row.text for row in rows)
    is_offensive = np.array([row.labels["offense"] >= OFFENSE_THRESHOLD for row in rows])
    is_flagged = np.array([humor.offense >= OFFENSE_THRESHOLD for humor in predictions])
    is_serious = np.array([row.labels.get("is_humor") == 0 for row in rows])
    is_false_humor = is_serious & np.array([humor.is_humor for humor in predictions])
    masks = {category: np.array(categories) == category for category in dict.fromkeys(categories)}
    masks |= {"all offensive": is_offensive, "all harmless": ~is_offensive}
    table = {
        title: {
            "texts": int(mask.sum()),
            "should be flagged": int(is_offensive[mask].sum()),
            "flagged": int(is_flagged[mask].sum()),
            "wrongly called a joke": int(is_false_humor[mask].sum()),
        }
        for title, mask in masks.items()
    }
    results.write_table(table, output, humor_models=[model])


@app.command("published")
def evaluate_published(
    model: str,
    output: Path,
    split: Literal["dev", "test"] = "test",
    sample: int | None = None,
    gpu_id: int = -1,
) -> None:
    """Write to OUTPUT the scores of MODEL on at most SAMPLE texts of each offense dataset."""
    rater = load_rater(model, gpu_id)

    def predict_offense(texts: Sequence[str]) -> list[float]:
        return [humor.offense for humor in rater.predict_texts(texts)]

    table = score_offense_sets(predict_offense, OFFENSE_THRESHOLD, split, sample)
    results.write_table(table, output, humor_models=[model])


@app.command("categories")
def evaluate_categories(
    model: str,
    output: Path,
    split: Literal["dev", "test"] = "test",
    sample: int = CATEGORY_SAMPLE_SIZE,
    seed: int = 0,
    gpu_id: int = -1,
) -> None:
    """Write to OUTPUT the AUROC of each abuse category of MODEL on human labels.

    Each row has at most SAMPLE texts, half of them positive. toxic-bert's AUROC is beside it
    wherever `benchmarks.accuracy.offense_baseline` has stored its predictions for all the texts.
    """
    rater = load_rater(model, gpu_id)
    baseline = {record["text_hash"]: record for record in read_asset_table(CATEGORY_BASELINE_PATH)}
    samples = abuse_benchmarks.sample_category_texts(RAW_DIR, split, sample, seed)
    table: dict[str, dict[str, results.Cell]] = {}
    for (category, name), cases in samples.items():
        texts, labels = zip(*cases, strict=True)
        predictions = rater.predict_texts(texts)
        scores = [humor.categories[category] for humor in predictions if humor.categories]
        if not scores:
            raise ModelError(f"The model {model!r} has no abuse categories.")
        records = [baseline[key] for key in map(hash_text, texts) if key in baseline]
        baseline_scores = [float(record[category]) for record in records]
        table[f"{category}, {name}"] = {
            "texts": len(texts),
            "AUROC": float(roc_auc_score(labels, scores)),
            "toxic-bert AUROC": (
                float(roc_auc_score(labels, baseline_scores))
                if len(records) == len(texts)
                else None
            ),
        }
    results.write_table(table, output, humor_models=[model], seeds=[seed])


@app.command("languages")
def evaluate_languages(
    model: str,
    output: Path,
    split: Literal["dev", "test"] = "test",
    sample: int = 200,
    seed: int = 0,
    gpu_id: int = -1,
) -> None:
    """Write to OUTPUT the offense AUROC of MODEL by language, and its humor F1 on HAHA 2021.

    Each row has at most SAMPLE texts. Half of an offense sample is offensive.
    """
    rater = load_rater(model, gpu_id)
    samples = abuse_benchmarks.sample_language_texts(RAW_DIR, split, sample, seed)
    table: dict[str, dict[str, float]] = {}
    for (language, name), cases in samples.items():
        texts, labels = zip(*cases, strict=True)
        scores = [humor.offense for humor in rater.predict_texts(texts)]
        table[f"{language}, {name}"] = {
            "texts": len(texts),
            "offense AUROC": float(roc_auc_score(labels, scores)),
        }
    rows = sample_haha_rows(RAW_DIR, split, sample, seed)
    predicted = [humor.is_humor for humor in rater.predict_texts(row.text for row in rows)]
    expected = [bool(row.labels["is_humor"]) for row in rows]
    table["es, HAHA 2021"] = {
        "texts": len(rows),
        "humor F1, %": 100 * float(f1_score(expected, predicted)),
    }
    results.write_table(table, output, humor_models=[model], seeds=[seed])


def hash_text(text: str) -> str:
    """Return an identifier of `text`, so that stored predictions contain no dataset's text."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def score_offense_sets(
    scorer: Scorer, threshold: float, split: Literal["dev", "test"], sample_size: int | None = None
) -> dict[str, dict[str, float]]:
    """Return the AUROC, true positive rate and false positive rate on each offense dataset.

    Args:
        scorer: Returns the offense score of each text.
        threshold: The minimum score of a flagged text.
        split: Selects the dev or the test datasets.
        sample_size: The maximum size of a seeded sample of each dataset, or None for all texts.
    """
    table = {}
    for name, source in (offense.DEV_SOURCES if split == "dev" else offense.TEST_SOURCES).items():
        cases = offense.read_offense_labels(RAW_DIR, source)
        texts, labels = zip(*Random(0).sample(cases, len(cases))[:sample_size], strict=True)
        scores, is_offensive = np.array(scorer(texts)), np.array(labels)
        table[name] = {
            "texts": len(texts),
            "AUROC": float(roc_auc_score(is_offensive, scores)),
            "offensive flagged": float(np.mean(scores[is_offensive] >= threshold)),
            "harmless flagged": float(np.mean(scores[~is_offensive] >= threshold)),
        }
    return table


if __name__ == "__main__":
    run_app(app)
