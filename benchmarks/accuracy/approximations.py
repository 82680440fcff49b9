"""The accuracy cost of the two approximations in inference: reduced precision and early exit."""

from itertools import chain
from statistics import fmean
from typing import Annotated

import typer

from benchmarks.detectors import DEFAULT_MODELS, get_detector
from spacy_stance.datasets.held_out import read_dev_sets
from spacy_stance.datasets.posts import group_rows_by_text
from spacy_stance.records import NEUTRAL
from spacy_stance.workflows import ASSETS_DIR, METRICS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.evaluation import (
    load_evaluation_pipeline,
    predict_stances,
    score_stances,
)

Models = Annotated[list[str] | None, typer.Argument(help="Default: base and fast.")]
Stride = Annotated[int, typer.Option(help="Use every n-th text of the dev sets.")]

app = create_app()


@app.command("precision")
def evaluate_precisions(models: Models = None, stride: Stride = 12) -> None:
    """Compare the predictions in bf16 and in int8 with those in fp32."""
    models = models or list(DEFAULT_MODELS)
    dev_rows = chain.from_iterable(read_dev_sets(RAW_DIR, ASSETS_DIR).values())
    rows = list(chain.from_iterable(group_rows_by_text(dev_rows)[::stride]))
    table = {}
    for model in models:
        labels = {}
        for precision in ("fp32", "bf16", "int8"):
            nlp = load_evaluation_pipeline(model, precision=precision)
            stances = predict_stances(nlp, rows)
            labels[precision] = [stance.label for stance in stances]
            label_pairs = zip(labels[precision], labels["fp32"], strict=True)
            table[f"{model}, {get_detector(nlp).shim.network.engine.precision}"] = {
                "rows": len(rows),
                "macro-F1": score_stances(rows, stances)["macro-F1"],
                "agreement with fp32, %": 100 * fmean(a == b for a, b in label_pairs),
            }
    results.write_table(table, METRICS_DIR / "accuracy/precision.json", stance_models=models)


@app.command("early-exit")
def evaluate_early_exit(models: Models = None, stride: Stride = 2) -> None:
    """Compare the predictions with and without early exit. Macro-F1 is the mean over dev sets."""
    table = {model: _compare_early_exit(model, stride) for model in models or DEFAULT_MODELS}
    results.write_table(table, METRICS_DIR / "accuracy/early-exit.json", stance_models=list(table))


def _compare_early_exit(model: str, stride: int) -> dict[str, float]:
    nlp = load_evaluation_pipeline(model)
    detector = get_detector(nlp)
    full_depth_f1, early_exit_f1, is_lost = [], [], []
    for dev_rows in read_dev_sets(RAW_DIR, ASSETS_DIR).values():
        rows = list(chain.from_iterable(group_rows_by_text(dev_rows)[::stride]))
        detector.early_exit = False
        full_depth = predict_stances(nlp, rows)
        detector.early_exit = True
        early_exit = predict_stances(nlp, rows)
        full_depth_f1.append(score_stances(rows, full_depth)["macro-F1"])
        early_exit_f1.append(score_stances(rows, early_exit)["macro-F1"])
        is_lost += [
            approximate.label == NEUTRAL
            for row, exact, approximate in zip(rows, full_depth, early_exit, strict=True)
            if exact.label == row.label != NEUTRAL
        ]
    return {
        "macro-F1 without early exit": fmean(full_depth_f1),
        "macro-F1 with early exit": fmean(early_exit_f1),
        "correct stances": len(is_lost),
        "lost to early exit, %": 100 * fmean(is_lost),
    }


if __name__ == "__main__":
    run_app(app)
