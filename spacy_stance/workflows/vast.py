"""Converts VAST to spaCy corpora, and evaluates a stance model on it."""

from pathlib import Path
from typing import Literal

from spacy_stance.datasets.stance_benchmarks import (
    VAST_PHENOMENA,
    read_vast,
    read_vast_zero_shot_rows,
)
from spacy_stance.training.corpus import write_rows
from spacy_stance.workflows import CORPUS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.evaluation import (
    load_evaluation_pipeline,
    predict_stances,
    score_stances,
)

app = create_app()


@app.command()
def convert() -> None:
    """Write the training set, and the zero-shot dev rows that select the best checkpoint."""
    write_rows(read_vast(RAW_DIR, "train"), CORPUS_DIR / "vast/train.spacy")
    write_rows(read_vast_zero_shot_rows(RAW_DIR, "dev"), CORPUS_DIR / "vast/dev.spacy")


@app.command()
def evaluate(
    model: str, output: Path, split: Literal["dev", "test"] = "test", gpu_id: int = -1
) -> None:
    """Write the scores of MODEL on zero-shot, few-shot and all rows, and by phenomenon."""
    rows = read_vast(RAW_DIR, split)
    predictions = predict_stances(load_evaluation_pipeline(model, gpu_id=gpu_id), rows)
    table = {}
    for tag in ("zero-shot", "few-shot", "all", *VAST_PHENOMENA.values()):
        if indices := [index for index, row in enumerate(rows) if tag == "all" or tag in row.tags]:
            table[tag] = score_stances(
                [rows[index] for index in indices], [predictions[index] for index in indices]
            )
    results.write_table(table, output, stance_models=[model])


if __name__ == "__main__":
    run_app(app)
