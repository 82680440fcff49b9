"""The gain on held-out rows when `train` fine-tunes "fast" on 400 or 50 labelled rows.

Each run's scores are saved when it ends, and a run resumes from its checkpoint, so the script can
be stopped and restarted. Run `python -m spacy_stance.workflows.fetch gwsd covidvax
election2020 mpchi ukp edos` first.
"""

import shutil
import time
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from random import Random
from typing import Annotated

import pandas as pd
import srsly
import typer

from benchmarks.accuracy.adapt import average_rows
from spacy_stance import analysis
from spacy_stance.analysis.rater_evaluation import RaterEvaluation
from spacy_stance.analysis.scoring import Evaluation
from spacy_stance.datasets.offense import EDOS, read_offense_labels
from spacy_stance.datasets.sources import HELD_OUT_SOURCES, read_rows
from spacy_stance.datasets.stance_benchmarks import read_ukp
from spacy_stance.records import StanceRow
from spacy_stance.workflows import METRICS_DIR, RAW_DIR, results

MODEL = "fast"
ROW_COUNTS = (400, 50)
HELD_OUT_ROW_COUNT = 400
OTHER_TARGET_ROW_COUNT = 300
SEED = 0
STANCE_DATASETS = {
    "GWSD": ["gwsd"],
    "COVID vaccines": ["covidvax"],
    "election 2020": ["election2020-biden", "election2020-trump"],
    "health": ["mpchi"],
}
RATER_DATASET = "EDOS"
"""Its test split. The pretrained raters train on its train split, so the source is not unseen."""


def convert_rows_to_frame(rows: Sequence[StanceRow]) -> pd.DataFrame:
    """Return `rows` as a labelled table."""
    return pd.DataFrame(
        [(row.text, row.target, row.label) for row in rows], columns=["text", "target", "label"]
    )


def read_dataset(name: str) -> pd.DataFrame:
    """Return the rows of the dataset `name` in random order, one for each text."""
    if name == RATER_DATASET:
        frame = pd.DataFrame(read_offense_labels(RAW_DIR, EDOS), columns=["text", "offense"])
    else:
        sources = [HELD_OUT_SOURCES[source] for source in STANCE_DATASETS[name]]
        frame = convert_rows_to_frame(
            [row for source in sources for row in read_rows(RAW_DIR, source)]
        )
    return frame.drop_duplicates("text").sample(frac=1, random_state=SEED)


def compute_score(table_path: Path, model: str | Path) -> float:
    """Return the macro-F1 or AUROC of `model`, out of 100. It is cached beside `table_path`."""
    cache_path = table_path.with_suffix(f".{Path(model).name}.json")
    if not cache_path.exists():
        scores = analysis.evaluate(table_path, model)
        assert isinstance(scores, Evaluation | RaterEvaluation)
        score = scores.overall.macro_f1 if isinstance(scores, Evaluation) else scores.auroc
        srsly.write_json(cache_path, 100 * score.value)
    return srsly.read_json(cache_path)


def measure_run(name: str, row_count: int, directory: Path) -> dict[str, float]:
    """Train on a dataset, and return the scores on its held-out rows.

    Args:
        name: A key of `STANCE_DATASETS`, or `RATER_DATASET`.
        row_count: The number of labelled rows.
        directory: The directory for tables, checkpoints and cached scores.
    """
    run_name = f"{name.replace(' ', '-')}-{row_count}"
    cache_path = directory / f"{run_name}.json"
    if cache_path.exists():
        return srsly.read_json(cache_path)
    rows = read_dataset(name)
    held_out, labelled = directory / f"{name} held out.csv", directory / f"{run_name}.csv"
    rows[:HELD_OUT_ROW_COUNT].to_csv(held_out, index=False)
    rows[HELD_OUT_ROW_COUNT:][:row_count].to_csv(labelled, index=False)
    trained, adapted = directory / f"{run_name}-trained", directory / f"{run_name}-adapted"
    start = time.perf_counter()
    if not trained.exists():
        analysis.train(labelled, trained, MODEL)
    print(f"{run_name}: `train` took {time.perf_counter() - start:.0f} s.", flush=True)
    before, after = compute_score(held_out, MODEL), compute_score(held_out, trained)
    scores = {"before": before, "after": after, "gain": after - before}
    if name != RATER_DATASET:
        if not adapted.exists():
            analysis.adapt(labelled, adapted, MODEL)
        scores["gain of `adapt`"] = compute_score(held_out, adapted) - before
        other_targets = directory / "other targets.csv"
        convert_rows_to_frame(
            Random(SEED).sample(read_ukp(RAW_DIR, "dev"), OTHER_TARGET_ROW_COUNT)
        ).to_csv(other_targets, index=False)
        change = compute_score(other_targets, trained) - compute_score(other_targets, MODEL)
        scores["change on other targets"] = change
    srsly.write_json(cache_path, scores)
    for model in (trained, adapted):
        shutil.rmtree(model, ignore_errors=True)
    return scores


def build_row(name: str, row_count: int, directory: Path) -> dict[str, float]:
    """Return `measure_run(name, row_count, directory)`, with the unit in each column's name."""
    template = "AUROC {}, %" if name == RATER_DATASET else "macro-F1 {}"
    return {
        template.format(key) if key in ("before", "after") else f"{key}, points": score
        for key, score in measure_run(name, row_count, directory).items()
    }


def main(
    only: Annotated[list[str] | None, typer.Option(help="Run this dataset; write no file.")] = None,
    directory: Path = Path("training/train-benchmark"),
) -> None:
    """Write the tables of the detector and of the rater."""
    directory.mkdir(parents=True, exist_ok=True)

    def build_rows(names: Iterable[str], counts: Iterable[int]) -> dict[str, dict[str, float]]:
        return {
            f"{count} rows, {name}": build_row(name, count, directory)
            for name, count in product(names, counts)
        }

    if only:
        print(results.format_markdown(build_rows(only, ROW_COUNTS)))
        return
    table: dict[str, dict[str, float]] = {}
    for count in ROW_COUNTS:
        rows = build_rows(STANCE_DATASETS, [count])
        table |= rows | {f"{count} rows, mean": average_rows(list(rows.values()))}
    path = METRICS_DIR / "accuracy/train.json"
    results.write_table(table, path, stance_models=[MODEL], seeds=[SEED])
    table = build_rows([RATER_DATASET], ROW_COUNTS)
    path = METRICS_DIR / "accuracy/train-rater.json"
    results.write_table(table, path, humor_models=[MODEL], seeds=[SEED])


if __name__ == "__main__":
    typer.run(main)
