"""A resumable trainer for spaCy configs. Unlike `spacy train`, it never deletes a model."""

import hashlib
import random
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from spacy.training import Example
from spacy.training.initialize import init_nlp
from spacy.training.loop import create_evaluation_callback, create_train_batches
from spacy.util import registry, resolve_dot_names
from thinc.api import Config, require_gpu
from tqdm import tqdm

from spacy_stance.errors import InputError, ModelError
from spacy_stance.files import write_atomically
from spacy_stance.models.network import TextNetwork
from spacy_stance.models.serialization import INDEX_FILE
from spacy_stance.pipeline.base import NetworkPipe
from spacy_stance.training.checkpoint import Checkpoint
from spacy_stance.training.freezing import freeze_lower_layers

CHECKPOINT_SECONDS = 60.0
CHECKPOINT_FILE = "checkpoint.safetensors"
_MODEL_DIRECTORY = "model-best"
_FINGERPRINT_FILE = "recipe.sha256"

EpochBatch = tuple[int, Sequence[Example]]
"""A tuple of an epoch index and one batch of examples."""


def train_pipeline(
    config: Config,
    run_directory: Path,
    *,
    gpu_id: int = -1,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
) -> Path:
    """Train a pipeline, and save the weights with the best dev score, calibrated on the dev set.

    A second call with the same config and data resumes from the checkpoint, or does nothing if the
    run has finished.

    Args:
        config: The spaCy training config. An optional `fine_tuning.frozen_fraction` freezes that
            fraction of each encoder's layers, for this run only.
        run_directory: The directory for the checkpoint and the trained pipeline.
        gpu_id: The CUDA device index, or -1 for the CPU.
        checkpoint_seconds: The minimum interval between two checkpoints.

    Returns:
        The pipeline's directory, `run_directory / "model-best"`.
    """
    model_directory = run_directory / _MODEL_DIRECTORY
    with lock_run_directory(run_directory, _compute_fingerprint(config)) as checkpoint_path:
        if model_directory.exists():
            print(f"'{model_directory}' is already trained. Move or delete it to train again.")
            return model_directory
        if gpu_id >= 0:
            require_gpu(gpu_id)
        nlp = init_nlp(config, use_gpu=gpu_id)
        interpolated_config = nlp.config.interpolate()
        training_config = interpolated_config["training"]
        corpus_names = [training_config["train_corpus"], training_config["dev_corpus"]]
        corpora = resolve_dot_names(interpolated_config, corpus_names)
        train_examples, dev_examples = (list(corpus(nlp)) for corpus in corpora)
        with _freeze_encoders(nlp, config.get("fine_tuning", {}).get("frozen_fraction", 0)):
            run_training_loop(
                nlp, train_examples, dev_examples, checkpoint_path, checkpoint_seconds
            )
        if training_config["before_to_disk"]:
            resolved = registry.resolve({"callback": training_config["before_to_disk"]})
            nlp = resolved["callback"](nlp)
        save_pipeline_atomically(nlp, model_directory)
        checkpoint_path.unlink(missing_ok=True)
    return model_directory


def run_training_loop(
    nlp: Language,
    train_examples: Sequence[Example],
    dev_examples: Sequence[Example],
    checkpoint_path: Path | None = None,
    checkpoint_seconds: float = 0.0,
) -> int:
    """Train an initialized pipeline in place, as its `[training]` block specifies.

    The pipeline ends with the weights that have the best dev score. With `use_averages`, the mean
    of the best and the last weights is also a candidate.

    Args:
        nlp: The pipeline.
        train_examples: The training set.
        dev_examples: The dev set, for model selection and calibration.
        checkpoint_path: The checkpoint file, or None to disable checkpoints. Training resumes from
            the file if it exists.
        checkpoint_seconds: The minimum interval between two checkpoints.

    Returns:
        The number of optimizer steps in the run.
    """
    batches, settings = _plan_batches(nlp, train_examples)
    pipes = _get_trainable_pipes(nlp, settings["frozen_components"])
    for pipe in pipes.values():
        pipe.shim.network.mark_weights_changed()  # Removes the early exit, which checkpoints lack.
    checkpoint = Checkpoint({name: pipe.shim for name, pipe in pipes.items()})
    if checkpoint_path and checkpoint_path.exists():
        checkpoint.load(checkpoint_path)
        print(f"Resuming from step {checkpoint.progress.step} of {len(batches)}.", flush=True)
    progress = checkpoint.progress
    optimizer = settings["optimizer"]
    losses: dict[str, float] = {}
    for _ in range(progress.step):
        optimizer.step_schedules()
    evaluate = create_evaluation_callback(nlp, lambda _: dev_examples, settings["score_weights"])
    log_step, finish_log = settings["logger"](nlp, sys.stdout, sys.stderr)
    last_save_time = time.monotonic()
    start_time = last_save_time - progress.seconds
    for epoch, batch in _add_progress_bar(batches, progress.step):
        evaluated_step = progress.step - progress.step % settings["eval_frequency"]
        if settings["patience"] and evaluated_step - progress.best_step >= settings["patience"]:
            break
        if settings["before_update"]:
            settings["before_update"](nlp, {"step": progress.step, "epoch": epoch})
        nlp.update(
            batch,
            drop=settings["dropout"],
            sgd=optimizer,
            losses=losses,
            exclude=settings["frozen_components"],
            annotates=settings["annotating_components"],
        )
        optimizer.step_schedules()
        progress.step += 1
        progress.seconds = time.monotonic() - start_time
        if progress.step % settings["eval_frequency"] and progress.step < len(batches):
            log_step(None)
        else:
            score, scores = evaluate()
            checkpoint.update_best_weights(score, scores)
            step_info = {"epoch": epoch, "step": progress.step, "seconds": int(progress.seconds)}
            log_step(step_info | {"score": score, "other_scores": scores, "losses": losses})
            losses = {}
        if checkpoint_path and time.monotonic() - last_save_time >= checkpoint_seconds:
            checkpoint.save(checkpoint_path)
            last_save_time = time.monotonic()
    finish_log()
    if optimizer.averages is not None and progress.best_step < progress.step:
        checkpoint.average_with_best_weights()
        score, scores = evaluate()
        print(f"Best score: {progress.best_score:.4f}. Mean of best and last weights: {score:.4f}.")
        checkpoint.update_best_weights(score, scores)
    checkpoint.restore_best_weights()
    for pipe in pipes.values():
        pipe.calibrate(dev_examples)
    nlp.meta["performance"] = progress.best_scores
    nlp.meta["training"] = {"best_step": progress.best_step, "seconds": round(progress.seconds)}
    return progress.step


@contextmanager
def lock_run_directory(run_directory: Path, fingerprint: str) -> Iterator[Path]:
    """Hold an exclusive lock on a run's directory, and yield the path of its checkpoint.

    Args:
        run_directory: The directory to lock. It is created if it does not exist.
        fingerprint: A hash of the run's config and data. A checkpoint or a model with a different
            fingerprint raises a `ModelError`.
    """
    run_directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(run_directory / ".lock").acquire(timeout=0)
    except Timeout:
        raise ModelError(
            f"Another run is training in '{run_directory}'. Wait for it, or stop it."
        ) from None
    with lock:
        _check_fingerprint(run_directory, fingerprint)
        yield run_directory / CHECKPOINT_FILE


def save_pipeline_atomically(nlp: Language, model_directory: Path) -> None:
    """Save a pipeline to a temporary directory, and then rename it to `model_directory`.

    Args:
        nlp: The pipeline.
        model_directory: The destination directory, which is replaced if it exists. Missing parent
            directories are created.
    """
    model_directory.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(model_directory) as temporary_path:
        nlp.to_disk(temporary_path)


@contextmanager
def _freeze_encoders(nlp: Language, fraction: float) -> Iterator[None]:
    networks = [pipe.shim.network for _, pipe in nlp.pipeline if isinstance(pipe, NetworkPipe)]
    with ExitStack() as stack:
        for network in networks:
            if fraction and isinstance(network, TextNetwork):
                stack.enter_context(freeze_lower_layers(network.encoder, fraction))
        yield


def _compute_fingerprint(config: Config) -> str:
    """Return a hash of the config and of the files that its `[paths]` name."""
    digest = hashlib.sha256(config.to_str().encode())
    for path in map(Path, filter(None, config["paths"].values())):
        # A directory is a corpus, or a source model, whose index file has its checksums.
        for file in [path, *sorted(path.rglob("*.spacy")), *sorted(path.glob(f"*/{INDEX_FILE}"))]:
            digest.update(file.read_bytes() if file.is_file() else b"")
    return digest.hexdigest()


def _check_fingerprint(run_directory: Path, fingerprint: str) -> None:
    """Record the fingerprint of a new run, or raise if an existing run's fingerprint differs."""
    fingerprint_path = run_directory / _FINGERPRINT_FILE
    if not any((run_directory / name).exists() for name in (_MODEL_DIRECTORY, CHECKPOINT_FILE)):
        fingerprint_path.write_text(fingerprint)
    elif not fingerprint_path.exists() or fingerprint_path.read_text() != fingerprint:
        raise ModelError(
            f"'{run_directory}' holds a run with another config or other data, and was not "
            "modified. Move that directory, or choose another."
        )


def _plan_batches(
    nlp: Language, examples: Sequence[Example]
) -> tuple[list[EpochBatch], dict[str, Any]]:
    """Return every batch of the run, and the resolved `[training]` settings.

    A learning-rate schedule with `total_steps` is rescaled to the number of batches.
    """
    config = nlp.config.interpolate()["training"]
    if config["max_epochs"] < 1:
        raise InputError(f"`training.max_epochs` must be at least 1, got {config['max_epochs']}.")
    if config["accumulate_gradient"] != 1:
        raise InputError(
            f"`training.accumulate_gradient` must be 1, got {config['accumulate_gradient']}."
        )
    random.seed(config["seed"])
    batcher = registry.resolve({"batcher": config["batcher"]})["batcher"]
    batches = list(create_train_batches(nlp, lambda _: examples, batcher, config["max_epochs"]))
    batches = batches[: config["max_steps"] or None]
    schedule = config["optimizer"]["learn_rate"]
    if isinstance(schedule, dict) and {"warmup_steps", "total_steps"} <= schedule.keys():
        warmup_steps = schedule["warmup_steps"] * len(batches) // schedule["total_steps"]
        schedule.update(warmup_steps=warmup_steps, total_steps=len(batches))
    return batches, registry.resolve(config, schema=ConfigSchemaTraining)


def _get_trainable_pipes(nlp: Language, frozen_names: Sequence[str]) -> dict[str, NetworkPipe]:
    pipes = {
        name: pipe
        for name, pipe in nlp.pipeline
        if name not in frozen_names and getattr(pipe, "is_trainable", False)
    }
    network_pipes = {name: pipe for name, pipe in pipes.items() if isinstance(pipe, NetworkPipe)}
    if unsupported_names := sorted(pipes.keys() - network_pipes.keys()):
        raise InputError(
            f"Training cannot be resumed for {unsupported_names}. List them in "
            "`training.frozen_components`, or use `spacy train`."
        )
    return network_pipes


def _add_progress_bar(batches: list[EpochBatch], start_step: int) -> tqdm:
    interval_seconds = 0.5 if sys.stderr.isatty() else 30
    return tqdm(
        batches[start_step:],
        total=len(batches),
        initial=start_step,
        unit="step",
        smoothing=0,
        mininterval=interval_seconds,
        maxinterval=2 * interval_seconds,
    )
