"""Ablation studies of JointCL, its graph, and the AMTL-Humor head.

A study maps the title of each variant to its config overrides.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from spacy.util import load_config

from spacy_stance.datasets.folds import Fold
from spacy_stance.datasets.stance_benchmarks import read_vast, read_vast_zero_shot_rows
from spacy_stance.workflows import PAPER_METRICS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.experiments import (
    HUMOR_HEAD,
    HUMOR_OBJECTIVE,
    STANCE_MODEL,
    STANCE_OBJECTIVE,
    Experiment,
    Overrides,
    RunResult,
    run_experiments,
    summarize_stance_runs,
    summarize_values,
)

STANCE_CONFIG = Path("configs/ablate.cfg")
HUMOR_CONFIG = Path("configs/humor/ablate.cfg")

_FULL_MODEL = "whole"
_BASELINE = "no JointCL parts"
_TITLES_BY_PROTOTYPE_COUNT = {100: _FULL_MODEL} | {k: f"k = {k}" for k in (10, 25, 50, 200)}
_NO_STANCE_LOSS: Overrides = {f"{STANCE_OBJECTIVE}.stance_weight": 0.0}
_NO_GRAPH_LOSS: Overrides = {f"{STANCE_OBJECTIVE}.graph_weight": 0.0}
_NO_PROTOTYPES: Overrides = {f"{STANCE_MODEL}.prototypes": 0}
JOINTCL_VARIANTS: dict[str, Overrides] = {
    **{title: {f"{STANCE_MODEL}.prototypes": k} for k, title in _TITLES_BY_PROTOTYPE_COUNT.items()},
    "no stance contrast": _NO_STANCE_LOSS,
    "no graph contrast": _NO_GRAPH_LOSS,
    "contrast on hidden vectors": {f"{STANCE_OBJECTIVE}.contrast": "hidden", **_NO_PROTOTYPES},
    "one mean prototype": {f"{STANCE_MODEL}.prototypes": 1},
    "no edge contrast": {f"{STANCE_OBJECTIVE}.contrast": "graph"},
    _BASELINE: _NO_STANCE_LOSS | _NO_GRAPH_LOSS | _NO_PROTOTYPES,
    "the paper's stance contrast": {
        f"{STANCE_OBJECTIVE}.stance_weight": 1.0,
        f"{STANCE_OBJECTIVE}.stance_temperature": 0.07,
    },
}

_DOT_ATTENTION: Overrides = {f"{STANCE_MODEL}.graph": "dot", f"{STANCE_MODEL}.graph_heads": 4}
_COSINE_ATTENTION: Overrides = {**_DOT_ATTENTION, f"{STANCE_MODEL}.graph": "cosine"}
GRAPH_VARIANTS: dict[str, Overrides] = {
    "a plain head": JOINTCL_VARIANTS[_BASELINE],
    "contrast on the instance's own row": {f"{STANCE_OBJECTIVE}.contrast": "instance-attention"},
    "both ends, four heads": _DOT_ATTENTION,
    "both ends, four heads, normalised": _COSINE_ATTENTION,
    "all that, and prototypes for each label": {
        **_COSINE_ATTENTION,
        f"{STANCE_MODEL}.label_prototypes": True,
    },
}

HUMOR_VARIANTS: dict[str, Overrides] = {
    _FULL_MODEL: {},
    "no skip": {f"{HUMOR_HEAD}.skip": False},
    "no capsules": {f"{HUMOR_HEAD}.capsules": False},
    "no skip and no capsules": {f"{HUMOR_HEAD}.capsules": False, f"{HUMOR_HEAD}.skip": False},
    "no adversary": {f"{HUMOR_OBJECTIVE}.adversarial_weight": 0.0},
    "no orthogonality": {f"{HUMOR_OBJECTIVE}.orthogonality_weight": 0.0},
}
_HUMOR_COLUMNS = {
    "F1": ("humor_f", 100),
    "rating RMSE": ("humor_rating_rmse", 1),
    "offense RMSE": ("humor_offense_rmse", 1),
}
"""For each column, the scorer's key and the scale factor."""

app = create_app()


@app.command("jointcl")
def ablate_jointcl(encoder: str, seeds: int = 3, workers: int = 1, gpu_id: int = -1) -> None:
    """Ablate JointCL on VAST with ENCODER. Plot F1 against k, and a t-SNE of the dev vectors."""
    # Only this study needs matplotlib. If it is missing, the import fails before any training.
    from spacy_stance.workflows.figures import plot_jointcl_ablation

    name = f"ablate-{Path(encoder).name}"
    dev, test = read_vast_zero_shot_rows(RAW_DIR, "dev"), read_vast_zero_shot_rows(RAW_DIR, "test")
    fold = Fold(read_vast(RAW_DIR, "train"), dev, test)
    experiments = _build_stance_experiments(name, JOINTCL_VARIANTS, encoder, fold)
    table = _run_study(name, experiments, summarize_stance_runs, seeds, workers, gpu_id)
    scores = {k: table[title] for k, title in _TITLES_BY_PROTOTYPE_COUNT.items()}
    models = {
        title: experiments[title].get_run_directory(0) / "model-best"
        for title in (_FULL_MODEL, _BASELINE)
    }
    figure = plot_jointcl_ablation(scores, models, dev)
    figure.savefig(PAPER_METRICS_DIR / f"{name}-seeds-{seeds}.png", dpi=120)


@app.command("graph")
def compare_graphs(encoder: str, seeds: int = 3, workers: int = 1, gpu_id: int = -1) -> None:
    """Compare graph architectures on VAST with ENCODER. This selects one, so only dev is scored."""
    name = f"graph-forms-{Path(encoder).name}"
    fold = Fold(read_vast(RAW_DIR, "train"), read_vast_zero_shot_rows(RAW_DIR, "dev"), test=[])
    experiments = _build_stance_experiments(name, GRAPH_VARIANTS, encoder, fold)
    _run_study(name, experiments, summarize_stance_runs, seeds, workers, gpu_id)


@app.command("humor")
def ablate_humor(seeds: int = 3, workers: int = 1, gpu_id: int = -1) -> None:
    """Ablate the head of the pretrained raters, and score it on HaHackathon's dev set."""
    name = "humor-ablate"
    experiments = {
        title: Experiment(f"{name}/{title}", HUMOR_CONFIG, overrides)
        for title, overrides in HUMOR_VARIANTS.items()
    }
    _run_study(name, experiments, _summarize_humor_runs, seeds, workers, gpu_id)


def _run_study(
    name: str,
    experiments: Mapping[str, Experiment],
    summarize: Callable[[Sequence[RunResult]], dict[str, float]],
    seeds: int,
    workers: int,
    gpu_id: int,
) -> dict[str, dict[str, float]]:
    """Run `experiments`, write a metrics file with one row for each, and return its table."""
    runs_by_title = run_experiments(experiments, seeds=seeds, workers=workers, gpu_id=gpu_id)
    table = {title: summarize(runs) for title, runs in runs_by_title.items()}
    results.write_table(table, PAPER_METRICS_DIR / f"{name}-seeds-{seeds}.json", seeds=range(seeds))
    return table


def _build_stance_experiments(
    name: str, variants: Mapping[str, Overrides], encoder: str, fold: Fold
) -> dict[str, Experiment]:
    shared: Overrides = {f"{STANCE_MODEL}.encoder": encoder}
    if encoder != load_config(STANCE_CONFIG)["components"]["stance_detector"]["model"]["encoder"]:
        # Another encoder may have fewer layers than the config freezes.
        shared[f"{STANCE_MODEL}.frozen_layers"] = 0
    return {
        title: Experiment(f"{name}/{title}", STANCE_CONFIG, shared | overrides, fold)
        for title, overrides in variants.items()
    }


def _summarize_humor_runs(runs: Sequence[RunResult]) -> dict[str, float]:
    summary: dict[str, float] = {}
    for column, (key, scale) in _HUMOR_COLUMNS.items():
        values = [scale * run.dev_scores[key] for run in runs]
        summary |= summarize_values(values, column, f"{column} SD")
    return summary


if __name__ == "__main__":
    run_app(app)
