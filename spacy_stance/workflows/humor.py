"""Converts HaHackathon to spaCy corpora, and evaluates a rater on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, cast

import numpy as np
from sklearn.metrics import f1_score, precision_score, recall_score

from spacy_stance.datasets.hahackathon import HumorRow, read_hahackathon
from spacy_stance.datasets.humor_synthetic import (
    add_hard_examples,
    generate_opinions,
    generate_padded_examples,
)
from spacy_stance.metrics import compute_calibration_error
from spacy_stance.pipeline.humor.extensions import LABEL_MAXIMA
from spacy_stance.pipeline.humor.rater import HumorRater
from spacy_stance.pipeline.humor.scorer import compute_humor_metrics
from spacy_stance.records import Humor
from spacy_stance.training.corpus import make_humor_docs, write_docs
from spacy_stance.workflows import ASSETS_DIR, CORPUS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.evaluation import load_evaluation_pipeline

HUMOR_ASSETS_DIR = ASSETS_DIR / "humor"

_PROBABILITY_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
_PREDICTED_OFFENSE_THRESHOLDS = (0.5, 1, 1.5, 2, 2.5)
_GOLD_OFFENSE_THRESHOLDS = (1.0, 2.0)

app = create_app()


@app.command()
def convert() -> None:
    """Write the dev set, the training set, and three cumulative augmentations of the latter."""
    train = read_hahackathon(RAW_DIR, "train")
    corpora = {"train": train, "dev": read_hahackathon(RAW_DIR, "dev")}
    corpora["augmented"] = add_hard_examples(train, HUMOR_ASSETS_DIR)
    corpora["padded"] = corpora["augmented"] + generate_padded_examples(train, HUMOR_ASSETS_DIR)
    corpora["opinions"] = corpora["padded"] + generate_opinions(HUMOR_ASSETS_DIR)
    for name, rows in corpora.items():
        write_docs(make_humor_docs(rows), CORPUS_DIR / f"humor/{name}.spacy")


@app.command()
def evaluate(
    model: str, output: Path, split: Literal["dev", "test"] = "test", gpu_id: int = -1
) -> None:
    """Write the scores of MODEL to OUTPUT, and its precision and recall by threshold beside it."""
    rows = read_hahackathon(RAW_DIR, split)
    # The whole pipeline runs, because a rater may be a listener of a transformer component.
    nlp = load_evaluation_pipeline(model, "humor_rater", gpu_id)
    predictions = [doc._.humor for doc in nlp.pipe(row.text for row in rows)]
    scores = score_humor(rows, predictions) | _compute_diagnostics(rows, predictions)
    results.write_table({split: scores}, output, humor_models=[model])
    thresholds_path = output.with_stem(f"{output.stem}-thresholds")
    results.write_table(_sweep_thresholds(rows, predictions), thresholds_path, humor_models=[model])


def load_rater(model: str, gpu_id: int = -1) -> HumorRater:
    """Load a rater for evaluation. The parameters are those of `load_evaluation_pipeline`."""
    nlp = load_evaluation_pipeline(model, "humor_rater", gpu_id)
    return cast(HumorRater, nlp.get_pipe("humor_rater"))


def build_label_matrix(rows: Sequence[HumorRow]) -> np.ndarray:
    """Return the labels of `rows` as a (rows, 4) array, with NaN for unknown labels."""
    return np.array([[row.labels.get(name, np.nan) for name in LABEL_MAXIMA] for row in rows])


def score_humor(rows: Sequence[HumorRow], predictions: Sequence[Humor]) -> dict[str, float]:
    """Return the columns of the AMTL-Humor paper's Table 2, and the controversy AUROC.

    Args:
        rows: The rows of a HaHackathon split, which has labels for every task.
        predictions: One prediction for each row.
    """
    scores = cast(dict[str, float], compute_humor_metrics(build_label_matrix(rows), predictions))
    return {
        "F1": 100 * scores["humor_f"],
        "accuracy": 100 * scores["humor_accuracy"],
        "rating RMSE": scores["humor_rating_rmse"],
        "offense RMSE": scores["humor_offense_rmse"],
        "controversy AUROC": scores["humor_controversy_auc"],
    }


def _compute_diagnostics(
    rows: Sequence[HumorRow], predictions: Sequence[Humor]
) -> dict[str, float]:
    is_humor, _, controversy, _ = build_label_matrix(rows).T
    has_label = ~np.isnan(controversy)
    gold = controversy[has_label]
    predicted = np.array([humor.controversy > 0.5 for humor in predictions])[has_label]
    probabilities = [humor.probability for humor in predictions]
    return {
        "controversy F1": f1_score(gold, predicted),
        "controversy F1, always yes": f1_score(gold, np.ones_like(predicted)),
        "calibration error": compute_calibration_error(probabilities, is_humor),
    }


def _sweep_thresholds(rows: Sequence[HumorRow], predictions: Sequence[Humor]) -> results.Table:
    is_humor, _, _, offense = build_label_matrix(rows).T
    sweeps: list[tuple[str, str, np.ndarray, Sequence[float]]] = [
        ("probability", "a joke", is_humor == 1, _PROBABILITY_THRESHOLDS),
        *(
            ("offense", f"rated ≥ {rating:g}", offense >= rating, _PREDICTED_OFFENSE_THRESHOLDS)
            for rating in _GOLD_OFFENSE_THRESHOLDS
        ),
    ]
    table = {}
    for field, positive_class, gold, thresholds in sweeps:
        scores = np.array([getattr(humor, field) for humor in predictions])
        for threshold in thresholds:
            is_flagged = scores >= threshold
            table[f"`{field}` ≥ {threshold:g} to find {positive_class}"] = {
                "flagged": int(is_flagged.sum()),
                "precision": precision_score(gold, is_flagged, zero_division=0),
                "recall": recall_score(gold, is_flagged),
            }
    return table


if __name__ == "__main__":
    run_app(app)
