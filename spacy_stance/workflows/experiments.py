"""Trains experiments with several seeds, and aggregates their scores. Finished runs are reused."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import starmap
from multiprocessing import get_context
from pathlib import Path
from statistics import mean, stdev
from typing import NamedTuple

import srsly
import torch
from spacy.util import load_config

from spacy_stance.datasets.folds import Fold
from spacy_stance.encoder.engines.hardware import select_precision
from spacy_stance.errors import InputError
from spacy_stance.files import write_atomically
from spacy_stance.records import StanceRow
from spacy_stance.training.corpus import write_rows
from spacy_stance.training.trainer import train_pipeline
from spacy_stance.workflows import CORPUS_DIR
from spacy_stance.workflows.evaluation import (
    load_evaluation_pipeline,
    predict_stances,
    score_stances,
)

Overrides = dict[str, object]
"""Config values by dotted name."""

STANCE_MODEL = "components.stance_detector.model"
STANCE_OBJECTIVE = "components.stance_detector.objective"
HUMOR_HEAD = "components.humor_rater.model.head"
HUMOR_OBJECTIVE = "components.humor_rater.objective"


class Experiment(NamedTuple):
    """A training configuration that is run once for each seed.

    Attributes:
        name: Determines the output directory. A slash separates subdirectories.
        config: The config file.
        overrides: The settings that differ from the config file.
        fold: The stance rows to train and test on, or None to use the config's own corpora.
    """

    name: str
    config: Path
    overrides: Overrides
    fold: Fold | None = None

    def get_run_directory(self, seed: int) -> Path:
        """Return the output directory of the run with `seed`."""
        return Path("training", _slugify_name(self.name), str(seed))


class RunResult(NamedTuple):
    """The outcome of one experiment with one seed.

    Attributes:
        dev_scores: The scores of the pipe's scorer on the dev set.
        test_scores: The result of `score_stances` on the test rows, or empty if there are none.
        training_seconds: The duration of training.
    """

    dev_scores: dict[str, float]
    test_scores: dict[str, float]
    training_seconds: float


def run_experiments(
    experiments: Mapping[str, Experiment], *, seeds: int, workers: int, gpu_id: int
) -> dict[str, list[RunResult]]:
    """Train and score each experiment, and return its results in order of seed.

    Args:
        experiments: The experiments by title.
        seeds: The number of seeds, starting from 0.
        workers: The number of concurrent runs.
        gpu_id: The GPU index, or -1 for the CPU.
    """
    _check_positive_count("seeds", seeds)
    jobs = [
        (experiment, seed, gpu_id) for seed in range(seeds) for experiment in experiments.values()
    ]
    runs = run_jobs_in_parallel(_run_experiment, jobs, workers)
    return {title: runs[index :: len(experiments)] for index, title in enumerate(experiments)}


def summarize_stance_runs(
    runs: Sequence[RunResult], labels: Collection[str] = ()
) -> dict[str, float]:
    """Return the mean and standard deviation of test and dev F1, and the mean training time.

    Args:
        runs: The results of one experiment.
        labels: The labels over which test F1 is averaged. The default is all labels.
    """
    summary: dict[str, float] = {}
    if runs[0].test_scores:
        columns = labels or ["macro-F1"]
        test_f1 = [mean(run.test_scores[column] for column in columns) for run in runs]
        summary |= summarize_values(test_f1, "test F1", "test SD")
    dev_f1 = [100 * run.dev_scores["stance_macro_f"] for run in runs]
    summary |= summarize_values(dev_f1, "dev F1", "dev SD")
    return summary | {"seconds a seed": round(mean(run.training_seconds for run in runs))}


def summarize_values(values: Sequence[float], mean_key: str, stdev_key: str) -> dict[str, float]:
    """Return the mean and the standard deviation of `values`, under `mean_key` and `stdev_key`.

    `stdev_key` is omitted if the standard deviation is undefined.
    """
    return {mean_key: mean(values)} | ({stdev_key: stdev(values)} if len(values) > 1 else {})


def run_jobs_in_parallel[T](
    function: Callable[..., T], jobs: Sequence[tuple[object, ...]], workers: int
) -> list[T]:
    """Call `function` once for each of `jobs`, and return the results in order.

    Args:
        function: A picklable function.
        jobs: The positional arguments of each call.
        workers: The number of processes. They divide the CPU threads equally.
    """
    _check_positive_count("workers", workers)
    if workers == 1:
        return list(starmap(function, jobs))
    thread_count = max(1, torch.get_num_threads() // workers)
    context = get_context("spawn")
    with ProcessPoolExecutor(workers, context, torch.set_num_threads, (thread_count,)) as pool:
        return list(pool.map(function, *zip(*jobs, strict=True)))


def _run_experiment(experiment: Experiment, seed: int, gpu_id: int) -> RunResult:
    overrides = experiment.overrides.copy()
    if fold := experiment.fold:
        for split, rows in (("train", fold.train), ("dev", fold.dev)):
            # The seed is in the name, so that concurrent runs never write the same file.
            corpus_path = CORPUS_DIR / _slugify_name(experiment.name) / f"{split}-{seed}.spacy"
            write_rows(rows, corpus_path)
            overrides[f"paths.{split}"] = corpus_path.as_posix()
    config = load_config(experiment.config, overrides | {"system.seed": seed})
    model = train_pipeline(config, experiment.get_run_directory(seed), gpu_id=gpu_id)
    test_scores = _score_test_rows(model, fold.test, gpu_id) if fold and fold.test else {}
    meta = srsly.read_json(model / "meta.json")
    return RunResult(meta["performance"], test_scores, meta["training"]["seconds"])


def _score_test_rows(model: Path, rows: Sequence[StanceRow], gpu_id: int) -> dict[str, float]:
    """Return the scores on `rows`. They are cached in the `model` directory."""
    scores_path = model / "test.json"
    if not scores_path.exists():
        # For a single evaluation, the int8 export takes longer than it saves.
        device = torch.device("cuda" if gpu_id >= 0 else "cpu")
        precision = select_precision(device, can_export=False)
        nlp = load_evaluation_pipeline(str(model), gpu_id=gpu_id, precision=precision)
        with write_atomically(scores_path) as temporary_path:
            srsly.write_json(temporary_path, score_stances(rows, predict_stances(nlp, rows)))
    return srsly.read_json(scores_path)


def _check_positive_count(name: str, value: int) -> None:
    if value < 1:
        raise InputError(f"`{name}` must be at least 1, got {value}.")


def _slugify_name(name: str) -> str:
    return re.sub(r"[^a-z0-9/]+", "-", name.lower())
