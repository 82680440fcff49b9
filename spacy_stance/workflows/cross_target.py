"""The benchmarks that test on a held-out target: SEM16 and WT-WT."""

from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Annotated, Literal

import typer

from spacy_stance.datasets.folds import Fold, build_fold, build_leave_one_out_folds
from spacy_stance.datasets.stance_benchmarks import (
    MERGERS,
    SEM16_FILES,
    read_official_wtwt,
    read_sem16,
    read_wtwt,
)
from spacy_stance.records import AGAINST, FAVOR
from spacy_stance.workflows import PAPER_METRICS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.experiments import (
    STANCE_MODEL,
    STANCE_OBJECTIVE,
    Experiment,
    Overrides,
    run_experiments,
    summarize_stance_runs,
)

SEM16_TARGETS = {
    "Donald Trump": "Donald Trump",
    "Hillary Clinton": "Hillary Clinton",
    "Feminist Movement": "the feminist movement",
    "Legalization of Abortion": "the legalization of abortion",
    "Atheism": "atheism",
    "Climate Change is a Real Concern": "the view that climate change is a real concern",
}
"""Maps each target in SEM16's files to the noun phrase that the model reads."""
_TRUMP, _CLINTON, _FEMINISM, _ABORTION, *_ = SEM16_TARGETS.values()
_TRANSFER_PAIRS = {
    f"{train_target} → {test_target}": (train_target, test_target)
    for train_target, test_target in [
        (_CLINTON, _TRUMP),
        (_TRUMP, _CLINTON),
        (_FEMINISM, _ABORTION),
        (_ABORTION, _FEMINISM),
    ]
}
PUBLISHED_F1 = {
    "sem16": dict(zip(SEM16_TARGETS.values(), (50.5, 54.8, 53.8, 49.5, 54.5, 39.7), strict=True)),
    "sem16-cross": dict(zip(_TRANSFER_PAIRS, (52.8, 54.3, 58.8, 54.5), strict=True)),
    "wtwt": dict(zip(MERGERS.values(), (72.4, 70.2, 76.0, 75.2), strict=True)),
}
"""The F1 that the JointCL paper reports for each fold."""
_PAPER_OVERRIDES: Overrides = {
    f"{STANCE_OBJECTIVE}.graph_weight": 0.5,
    f"{STANCE_MODEL}.prototypes": 10,
    # An epoch of one SEM16 target has about 40 steps, so VAST's two epochs would be too few.
    "training.max_epochs": 5,
    "training.eval_frequency": 200,
    "training.patience": 1000,
}
"""The config overrides by which the paper's SEM16 and WT-WT recipe differs from its VAST recipe."""
_AUTHORS_OVERRIDES: Overrides = {
    f"{STANCE_OBJECTIVE}.graph_weight": 0.0,
    f"{STANCE_MODEL}.prototypes": 0,
    "training.max_epochs": 15,
    "training.eval_frequency": 8,
    "training.patience": 0,
    "training.optimizer.learn_rate.initial_rate": 5e-6,
}
"""The settings of the JointCL authors' code for SEM16's cross-target folds, which has no graph.

That code evaluates 67 to 92 times in a run of about 600 steps.
"""

app = create_app()


@app.command()
def main(
    benchmark: Literal["sem16", "sem16-cross", "wtwt"],
    recipe: Literal["ours", "paper", "authors"] = "ours",
    encoder: str = "",
    seeds: int = 1,
    workers: int = 1,
    gpu_id: int = -1,
    wtwt_json: str = "",
    select_on: Annotated[
        Literal["dev", "test"],
        typer.Option(help="The split that selects the checkpoint. With test, F1 is overestimated."),
    ] = "dev",
) -> None:
    """Train and score every fold of BENCHMARK. Each fold starts from the original encoder."""
    config, overrides = _select_recipe(benchmark.removesuffix("-cross"), recipe, encoder)
    name = "-".join(filter(None, [benchmark, Path(wtwt_json).stem, recipe, Path(encoder).name]))
    folds = _build_folds(benchmark, wtwt_json)
    if select_on == "test":
        name += "-selected-on-test"
        folds = {title: fold._replace(dev=fold.test) for title, fold in folds.items()}
    published_f1 = PUBLISHED_F1[benchmark]
    experiments = {
        title: Experiment(f"{name}/{title}", config, overrides, folds[title])
        for title in published_f1
        if title in folds
    }
    runs_by_title = run_experiments(experiments, seeds=seeds, workers=workers, gpu_id=gpu_id)
    labels = () if benchmark == "wtwt" else (FAVOR, AGAINST)
    table = {
        title: {"paper": published_f1[title]} | summarize_stance_runs(runs, labels)
        for title, runs in runs_by_title.items()
    }
    table["mean"] = {
        column: mean(row[column] for row in table.values()) for column in ("paper", "test F1")
    }
    results.write_table(table, PAPER_METRICS_DIR / f"{name}-seeds-{seeds}.json", seeds=range(seeds))


def _select_recipe(dataset: str, recipe: str, encoder: str) -> tuple[Path, Overrides]:
    """Return the config file and the overrides for `dataset` and `recipe`.

    If `encoder` is non-empty, it is trained with no frozen layers.
    """
    overrides: Overrides = {}
    if encoder:
        overrides = {f"{STANCE_MODEL}.encoder": encoder, f"{STANCE_MODEL}.frozen_layers": 0}
    if recipe == "ours":
        return Path(f"configs/{dataset}.cfg"), overrides
    overrides |= _AUTHORS_OVERRIDES if recipe == "authors" else _PAPER_OVERRIDES
    return Path("configs/vast-paper.cfg"), overrides


def _build_folds(benchmark: str, wtwt_json: str) -> dict[str, Fold]:
    if benchmark == "wtwt":
        rows = read_official_wtwt(Path(wtwt_json)) if wtwt_json else read_wtwt(RAW_DIR)
        return build_leave_one_out_folds(rows)
    rows = [
        replace(row, target=SEM16_TARGETS[row.target]) for row in read_sem16(RAW_DIR, *SEM16_FILES)
    ]
    if benchmark == "sem16":
        return build_leave_one_out_folds(rows)
    return {
        title: build_fold(rows, [train_target], test_target)
        for title, (train_target, test_target) in _TRANSFER_PAIRS.items()
    }


if __name__ == "__main__":
    run_app(app)
