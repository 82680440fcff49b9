"""Trains and evaluates the seven configurations and two ensembles of the AMTL-Humor paper."""

from pathlib import Path
from typing import Annotated

import srsly
import typer
from spacy.util import load_config, load_model_from_config
from thinc.api import Config

from spacy_stance.datasets.hahackathon import read_hahackathon
from spacy_stance.errors import InputError
from spacy_stance.models.serialization import INDEX_FILE
from spacy_stance.training.trainer import save_pipeline_atomically, train_pipeline
from spacy_stance.workflows import CORPUS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.experiments import (
    HUMOR_HEAD,
    HUMOR_OBJECTIVE,
    Overrides,
    run_jobs_in_parallel,
)
from spacy_stance.workflows.humor import load_rater, score_humor

CONFIG_DIR = Path("configs/humor")
VECTOR_CACHE_DIR = CORPUS_DIR / "humor/vectors"

_ADVERSARIAL_WEIGHT = f"{HUMOR_OBJECTIVE}.adversarial_weight"
_ORTHOGONALITY_WEIGHT = f"{HUMOR_OBJECTIVE}.orthogonality_weight"

TABLE_1: dict[str, Overrides] = {
    "mtl-large": {
        f"{HUMOR_HEAD}.hidden": 512,
        f"{HUMOR_HEAD}.primary_filters": 16,
        f"{HUMOR_HEAD}.conv_filters": 8,
        f"{HUMOR_HEAD}.conv_kernel": 5,
        _ADVERSARIAL_WEIGHT: 0.0,
        _ORTHOGONALITY_WEIGHT: 0.0,
    },
    "mtl-small": {_ADVERSARIAL_WEIGHT: 0.0, _ORTHOGONALITY_WEIGHT: 0.0},
    "amtl-lstm": {f"{HUMOR_HEAD}.capsules": False},
    "amtl-adv": {_ORTHOGONALITY_WEIGHT: 0.0},
    "amtl-humor-1": {},
    "amtl-humor-2": {_ADVERSARIAL_WEIGHT: 0.5, _ORTHOGONALITY_WEIGHT: 0.1},
    "amtl-t1a-twice": {f"{HUMOR_HEAD}.humor_twice": True, _ADVERSARIAL_WEIGHT: 0.05},
}
"""The overrides of `configs/humor/paper.cfg` for each of the paper's configurations."""

TABLE_2 = {
    "MTL-Large": ((94.80, 93.40, 0.6434, 0.7390), (95.05, 93.90, 0.6359, 0.5891)),
    "MTL-Small": ((93.08, 90.90, 0.6747, 0.6649), (95.07, 93.80, 0.6699, 0.5796)),
    "AMTL-LSTM": ((94.12, 92.50, 0.6939, 0.6738), (95.39, 94.30, 0.6569, 0.5552)),
    "AMTL-Adv": ((93.52, 92.10, 0.6979, 0.7053), (93.61, 92.40, 0.6882, 0.5631)),
    "AMTL-Humor-1": ((93.27, 91.40, 0.7294, 0.7294), (94.93, 93.80, 0.7116, 0.5616)),
    "AMTL-Humor-2": ((93.75, 92.10, 0.7426, 0.6759), (95.32, 94.30, 0.7151, 0.5680)),
    "AMTL-T1a-Twice": ((95.88, 92.09, 0.6977, 0.6881), (96.29, 92.85, 0.6774, 0.5772)),
    "Ensemble-1": ((94.05, 92.50, 0.6361, 0.6656), (95.66, 94.70, 0.6200, 0.5318)),
    "Ensemble-2": ((94.54, 93.10, 0.6383, 0.6497), (95.82, 94.90, 0.6164, 0.5270)),
}
"""The paper's F1, accuracy, rating RMSE and offense RMSE, on dev and on test."""
_PAPER_COLUMNS = ("paper F1", "paper accuracy", "paper rating RMSE", "paper offense RMSE")

app = create_app()


@app.command()
def fit(
    output: Path,
    epochs: int = 10,
    large_epochs: Annotated[
        int, typer.Option(help="The epochs of MTL-Large, the slowest model, or 0 for --epochs.")
    ] = 0,
    seed: int = 0,
    workers: int = 1,
    gpu_id: int = -1,
) -> None:
    """Train or assemble each model into OUTPUT/NAME/model-best. Finished models are skipped."""
    epoch_counts = dict.fromkeys(TABLE_1, epochs) | {"mtl-large": large_epochs or epochs}
    jobs = [
        (name, {"training.max_epochs": epoch_count, "system.seed": seed}, output, gpu_id)
        for name, epoch_count in epoch_counts.items()
    ]
    run_jobs_in_parallel(_train_variant, jobs, workers)
    for name in ("ensemble-1", "ensemble-2"):
        _assemble_ensemble(name, output)


@app.command("config")
def write_config(name: str, output: Path) -> None:
    """Write the complete config of the variant NAME, such as mtl-large, to the file OUTPUT."""
    load_variant_config(name, {}).to_disk(output, interpolate=False)


@app.command()
def evaluate(models: Path, output: Path, gpu_id: int = -1) -> None:
    """Score the models in MODELS against Table 2. Write a dev and a test table beside OUTPUT."""
    splits = {"dev": read_hahackathon(RAW_DIR, "dev"), "test": read_hahackathon(RAW_DIR, "test")}
    configs = {name: load_config(models / name / "model-best/config.cfg") for name in TABLE_1}
    tables: dict[str, dict[str, dict[str, float]]] = {split: {} for split in splits}
    for name, published_by_split in TABLE_2.items():
        config = configs.get(name.lower())  # An ensemble is not trained.
        epochs = {"epochs": config["training"]["max_epochs"]} if config else {}
        rater = load_rater(str(models / name.lower() / "model-best"), gpu_id)
        rater.shim.network.enable_cache(VECTOR_CACHE_DIR)
        for (split, rows), published in zip(splits.items(), published_by_split, strict=True):
            scores = score_humor(rows, rater.predict_texts(row.text for row in rows))
            paper_scores = dict(zip(_PAPER_COLUMNS, published, strict=True))
            tables[split][name] = epochs | scores | paper_scores
    seeds = sorted({config["system"]["seed"] for config in configs.values()})
    for split, table in tables.items():
        results.write_table(table, output.with_stem(f"{output.stem}-{split}"), seeds=seeds)


def load_variant_config(name: str, overrides: Overrides) -> Config:
    """Return the config of one row of the paper's Table 1.

    Args:
        name: A key of `TABLE_1`.
        overrides: Further settings by dotted name.
    """
    if name not in TABLE_1:
        raise InputError(f"`name` must be one of {', '.join(TABLE_1)}, got {name!r}.")
    return load_config(CONFIG_DIR / "paper.cfg", TABLE_1[name] | overrides)


def _train_variant(name: str, overrides: Overrides, directory: Path, gpu_id: int) -> None:
    print(name, flush=True)
    train_pipeline(load_variant_config(name, overrides), directory / name, gpu_id=gpu_id)


def _assemble_ensemble(name: str, directory: Path) -> None:
    """Assemble an ensemble of the variants in `directory`, unless its members are unchanged."""
    config = load_config(CONFIG_DIR / f"{name}.cfg", {"paths.variants": directory.as_posix()})
    model = directory / name / "model-best"
    members = config.interpolate()["initialize"]["components"]["humor_rater"]["members"]
    member_ids = [
        srsly.read_json(Path(member, "humor_rater", INDEX_FILE))["spec"]["id"] for member in members
    ]
    if model.exists() and srsly.read_json(model / "meta.json").get("members") == member_ids:
        print(f"'{model}' is already assembled.")
        return
    nlp = load_model_from_config(config, auto_fill=True)
    nlp.initialize()
    nlp.meta["members"] = member_ids
    save_pipeline_atomically(nlp, model)


if __name__ == "__main__":
    run_app(app)
