"""The pretrained detectors and the baseline on test sets, which no training or tuning uses."""

from collections.abc import Mapping, Sequence
from itertools import chain
from statistics import fmean
from typing import Annotated

import typer

from benchmarks.detectors import PairPredictor, load_detector
from spacy_stance.datasets.held_out import (
    read_english_test_sets,
    read_multilingual_test_sets,
    sample_rows_by_text,
)
from spacy_stance.datasets.sources import TRAINING_SOURCES, read_rows
from spacy_stance.datasets.stance_benchmarks import read_argq, read_sem16, read_vast
from spacy_stance.datasets.synthetic import read_synthetic_rows
from spacy_stance.metrics import compute_f1_by_label
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL, Stance, StanceRow
from spacy_stance.workflows import ASSETS_DIR, METRICS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.evaluation import score_stances

type Predictions = Sequence[tuple[StanceRow, Stance]]
Systems = Annotated[list[str] | None, typer.Argument(help='Pretrained models, or "baseline".')]

OUTPUT_DIRECTORY = METRICS_DIR / "accuracy"
THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9)
ELECTION_SIDES = {
    "for Biden": ("Joe Biden", FAVOR),
    "against Trump": ("Donald Trump", AGAINST),
    "for Trump": ("Donald Trump", FAVOR),
    "against Biden": ("Joe Biden", AGAINST),
}

app = create_app()


@app.command("english")
def evaluate_english(systems: Systems = None, device: str = "cpu") -> None:
    """Write a table for each of SYSTEMS. For "auto", also write abstention and errors by side."""
    datasets = read_english_test_sets(RAW_DIR)
    for system in systems or ["auto", "fast"]:
        predictor = _load_system(system, device)
        predictions = {name: _predict_rows(predictor, rows) for name, rows in datasets.items()}
        scores = {name: _score_predictions(pairs) for name, pairs in predictions.items()}
        scores["mean"] = {"macro-F1": fmean(row["macro-F1"] for row in scores.values())}
        tables = {f"held-out-{system}": scores}
        if system == "auto":
            tables["abstention"] = _score_abstention(predictions)
            tables["errors-by-side"] = _score_election_targets(predictions["election 2020"])
        for name, table in tables.items():
            results.write_table(table, OUTPUT_DIRECTORY / f"{name}.json", stance_models=[system])


@app.command("languages")
def evaluate_languages(text_count: int = 300, device: str = "cpu") -> None:
    """Score "multilingual" on TEXT_COUNT random texts of each test set in another language."""
    predictor = _load_system("multilingual", device)
    table = {}
    for name, rows in read_multilingual_test_sets(RAW_DIR).items():
        predictions = _predict_rows(predictor, sample_rows_by_text(rows, text_count))
        table[name] = _score_predictions(predictions) | {"two-way F1": _score_sides(predictions)}
    path = OUTPUT_DIRECTORY / "held-out-languages.json"
    results.write_table(table, path, stance_models=["multilingual"])


@app.command("vast")
def evaluate_vast(systems: Systems = None, device: str = "cpu") -> None:
    """Score VAST's zero-shot test rows, split by whether another training source has the target.

    VAST's own training set has none of these targets.
    """
    training_targets = _read_other_training_targets()
    rows = [row for row in read_vast(RAW_DIR, "test") if "zero-shot" in row.tags]
    is_seen = [row.target.casefold() in training_targets for row in rows]
    subsets = {
        "all": list(range(len(rows))),
        "target in another training source": [i for i, seen in enumerate(is_seen) if seen],
        "target in no training source": [i for i, seen in enumerate(is_seen) if not seen],
    }
    for system in systems or ["base", "fast"]:
        predictions = _predict_rows(_load_system(system, device), rows)
        table = {
            name: _score_predictions([predictions[index] for index in indices])
            for name, indices in subsets.items()
        }
        path = OUTPUT_DIRECTORY / f"vast-zero-shot-{system}.json"
        results.write_table(table, path, stance_models=[system])


def _load_system(system: str, device: str) -> PairPredictor:
    if system == "baseline":
        from benchmarks.baselines import PipelineBaseline  # Only this needs transformers.

        return PipelineBaseline(device=device)
    return load_detector(system, device=device)


def _predict_rows(predictor: PairPredictor, rows: Sequence[StanceRow]) -> Predictions:
    stances = predictor.predict_pairs((row.text, row.target) for row in rows)
    return list(zip(rows, stances, strict=True))


def _score_predictions(predictions: Predictions) -> dict[str, float]:
    return score_stances([row for row, _ in predictions], [stance for _, stance in predictions])


def _score_sides(predictions: Predictions) -> float:
    """Return the macro-F1 of the more probable of favor and against, on the rows with a stance."""
    polar = [(row, stance) for row, stance in predictions if row.label != NEUTRAL]
    sides = [max((FAVOR, AGAINST), key=stance.scores.__getitem__) for _, stance in polar]
    f1_by_label = compute_f1_by_label([row.label for row, _ in polar], sides, [FAVOR, AGAINST])
    return 100 * fmean(f1_by_label.values())


def _score_abstention(predictions: Mapping[str, Predictions]) -> dict[str, dict[str, float]]:
    """Return the coverage and accuracy of the predictions whose score reaches each threshold."""
    table: dict[str, dict[str, float]] = {}
    for threshold in THRESHOLDS:
        cells = table[f"score ≥ {threshold}"] = {}
        for name, pairs in predictions.items():
            is_correct = [
                row.label == stance.label for row, stance in pairs if stance.score >= threshold
            ]
            cells[f"{name} coverage, %"] = 100 * len(is_correct) / len(pairs)
            cells[f"{name} accuracy, %"] = 100 * fmean(is_correct)
    return table


def _score_election_targets(predictions: Predictions) -> dict[str, dict[str, float]]:
    table: dict[str, dict[str, float]] = {}
    for side, (target, gold_label) in ELECTION_SIDES.items():
        labels = [
            stance.label
            for row, stance in predictions
            if (row.target, row.label) == (target, gold_label)
        ]
        table[side] = {
            "tweets": len(labels),
            "error rate, %": 100 * fmean(label != gold_label for label in labels),
            "predicted neutral, %": 100 * fmean(label == NEUTRAL for label in labels),
        }
    return table


def _read_other_training_targets() -> set[str]:
    """Return the case-folded targets of every labelled training source except VAST."""
    rows = chain(
        *(read_rows(RAW_DIR, source) for source in TRAINING_SOURCES.values()),
        read_sem16(RAW_DIR, "train", "trial"),
        read_argq(RAW_DIR, "train"),
        read_synthetic_rows(ASSETS_DIR),
        read_synthetic_rows(ASSETS_DIR, "student"),
    )
    return {row.target.casefold() for row in rows}


if __name__ == "__main__":
    run_app(app)
