"""Coverage and width of the report's prevalence intervals, by resampling labelled results.

    python -m benchmarks.accuracy.coverage RESULTS --label-column gold -n 100 -n 200 -n 500

RESULTS comes from `spacy-stance predict` on a file whose every row has a gold label. Each trial
draws a sample as `spacy-stance sample` does, and estimates each target's prevalence from it.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from spacy_stance.analysis.prevalence import corrected_shares
from spacy_stance.annotations.labelled import read_labelled
from spacy_stance.annotations.matching import match_labelled_rows
from spacy_stance.cli.options import LabelColumn, LabelMap, ResultsFile, Seed, parse_label_map
from spacy_stance.cli.terminal import handle_user_errors, print_message
from spacy_stance.estimation.prevalence import MIN_LABELS, compute_wilson_interval
from spacy_stance.metrics import encode_one_hot
from spacy_stance.results.reader import open_results
from spacy_stance.tables import LabelledForm

COLUMNS = [
    *("coverage", "width", "error"),
    *("labels-only coverage", "labels-only width", "labels-only error"),
    "uncorrected error",
]


def read_labelled_results(
    path: Path, label_column: str | None, label_map: dict[str, str]
) -> tuple[np.ndarray, ...]:
    """Return the targets, the model's probabilities and the one-hot gold labels.

    Args:
        path: A results file with a gold label in every row.
        label_column: The column of the gold labels, or None to detect it.
        label_map: The model's label for each of the file's labels.
    """
    results = open_results(path)
    text_column = results.table.columns[results.text_index]
    form = LabelledForm(text_column, label_column=label_column, label_map=label_map)
    labelled = read_labelled(path, results.labels, form)
    stances = [result.stance for result in match_labelled_rows(results, labelled)]
    return (
        np.array([stance.target for stance in stances]),
        np.array([list(stance.scores.values()) for stance in stances]),
        encode_one_hot([row.label for row in labelled.rows], results.labels),
    )


def run_trial(scores: np.ndarray, gold: np.ndarray, is_sampled: np.ndarray) -> list[float]:
    """Return the values of `COLUMNS`, as means over the classes.

    Args:
        scores: The model's probabilities, of shape (rows, classes).
        gold: The one-hot gold labels, of the same shape.
        is_sampled: The mask of the rows whose labels the estimates may use.
    """
    prevalence = gold.mean(axis=0)
    estimates = (
        corrected_shares(scores, scores[is_sampled], gold[is_sampled]),
        compute_wilson_interval(
            gold[is_sampled].mean(axis=0), 1 / is_sampled.sum() - 1 / len(gold)
        ),
    )
    measures = [
        measure
        for estimate, low, high in estimates
        for measure in (
            (low <= prevalence) & (prevalence <= high),
            high - low,
            abs(estimate - prevalence),
        )
    ]
    uncorrected = np.bincount(scores.argmax(axis=1), minlength=len(prevalence)) / len(scores)
    return [float(np.mean(measure)) for measure in [*measures, abs(uncorrected - prevalence)]]


def main(
    results: ResultsFile,
    sizes: Annotated[list[int] | None, typer.Option("-n", help="Total label count.")] = None,
    trials: int = 1000,
    pool: Annotated[bool, typer.Option(help="Treat all targets as one, as VAST needs.")] = False,
    label_column: LabelColumn = None,
    label_map: LabelMap = None,
    seed: Seed = 0,
) -> None:
    """Print coverage, interval width and absolute error in percent, with and without the model."""
    targets, scores, gold = read_labelled_results(results, label_column, parse_label_map(label_map))
    groups = pd.Series(targets).groupby(["all"] * len(targets) if pool else targets).indices
    rng = np.random.default_rng(seed)
    rows: list[list[object]] = []
    for size in sizes or [100, 200, 500]:
        for _ in range(trials):
            is_sampled = rng.permutation(len(gold)) < size
            rows += [
                [size, target, *run_trial(scores[indices], gold[indices], is_sampled[indices])]
                for target, indices in groups.items()
                if is_sampled[indices].sum() >= MIN_LABELS
            ]
    if not rows:
        print_message(f"No target gets {MIN_LABELS} labels. Raise -n, or pass --pool.", stderr=True)
        raise typer.Exit(1)
    table = pd.DataFrame(rows, columns=["labels", "target", *COLUMNS])
    table = pd.concat([table, table.assign(target="(mean)")])
    print((100 * table.groupby(["labels", "target"]).mean()).round(1).to_string())


if __name__ == "__main__":
    typer.run(handle_user_errors(main))
