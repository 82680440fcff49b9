"""Fine-tunes a trained pipe on a user's labelled rows, with the resumable trainer."""

import hashlib
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Config, fix_random_seed

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.encoder.engines.hardware import select_precision
from spacy_stance.files import write_text
from spacy_stance.models.humor.objective import AMTLObjective
from spacy_stance.pipeline.base import NetworkPipe
from spacy_stance.pipeline.humor.rater import HumorRater
from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.records import StanceRow
from spacy_stance.training.corpus import (
    group_gold_stances,
    make_humor_docs,
    make_stance_docs,
    write_docs,
)
from spacy_stance.training.early_exit import refit_early_exit
from spacy_stance.training.freezing import freeze_lower_layers
from spacy_stance.training.recipe import Recipe
from spacy_stance.training.replay import add_pseudo_labels, add_replay_pairs
from spacy_stance.training.trainer import CHECKPOINT_SECONDS, lock_run_directory, run_training_loop

CONFIG_FILE = "config.cfg"
CORPUS_FILES = {"train": "train.spacy", "dev": "dev.spacy"}


def finetune_detector(
    nlp: Language,
    detector: StanceDetector,
    train_rows: Sequence[StanceRow],
    dev_rows: Sequence[StanceRow],
    recipe: Recipe,
    run_directory: Path | None = None,
) -> int:
    """Fine-tune `detector` in place, refit any early-exit classifier, and return the step count.

    Args:
        nlp: The pipeline that holds the detector.
        detector: The trained detector.
        train_rows: The rows to train on.
        dev_rows: The rows to calibrate on.
        recipe: The hyperparameters.
        run_directory: The directory for the corpora and the checkpoint, from which an interrupted
            run resumes. With None, nothing is written.
    """
    fingerprint = _compute_fingerprint(detector, train_rows, dev_rows, recipe)
    detector.select_model_to_train([row.text for row in train_rows])
    gold = group_gold_stances(train_rows)
    if recipe.replay:
        gold = add_replay_pairs(gold, detector, recipe.seed)
    corpora = {
        "train": list(make_stance_docs(gold)),
        "dev": list(make_stance_docs(group_gold_stances(dev_rows))),
    }
    network = detector.shim.network
    classifier, depth = network.screen, network.encoder.early_exit_depth
    step_count = _fit_pipe(nlp, detector, corpora, recipe, run_directory, fingerprint)
    if classifier is not None:
        queries = detector.get_training_inputs(_make_examples(nlp, corpora["train"]))
        refit_early_exit(network, queries, classifier, depth, recipe.seed)
    return step_count


def finetune_rater(
    nlp: Language,
    rater: HumorRater,
    train_rows: Sequence[HumorRow],
    dev_rows: Sequence[HumorRow],
    recipe: Recipe,
    run_directory: Path | None = None,
) -> int:
    """Fine-tune a rater in place, and return the step count.

    Args:
        nlp: The pipeline that holds the rater.
        rater: The trained rater.
        train_rows: The rows to train on.
        dev_rows: The rows to calibrate on.
        recipe: The hyperparameters.
        run_directory: The directory for the corpora and the checkpoint, or None to write nothing.
    """
    fingerprint = _compute_fingerprint(rater, train_rows, dev_rows, recipe)
    is_bounded = all(member.config.bounded for member in rater.shim.network.members)
    if is_bounded and isinstance(rater.objective, AMTLObjective):
        # Squared error has almost no gradient for an offensive text that is rated near 0.
        rater.objective = replace(rater.objective, offense_loss="divergence")
    if recipe.replay:
        train_rows = add_pseudo_labels(train_rows, rater)
    corpora = {"train": list(make_humor_docs(train_rows)), "dev": list(make_humor_docs(dev_rows))}
    return _fit_pipe(nlp, rater, corpora, recipe, run_directory, fingerprint)


def disable_quantization(pipe: NetworkPipe) -> None:
    """Disable int8, so that scores before and after fine-tuning use the same precision.

    Args:
        pipe: The pipe to be fine-tuned.
    """
    network = pipe.shim.network
    if network.precision in ("auto", "int8"):
        precision = select_precision(network.device, can_export=False)
        pipe.shim.precision = network.precision = precision
        network.reset_engine()


class PipeSnapshot:
    """An in-memory copy of a pipe's weights and of its pipeline's metadata.

    Args:
        nlp: The pipeline.
        pipe: The pipe.
    """

    def __init__(self, nlp: Language, pipe: NetworkPipe) -> None:
        self._nlp = nlp
        self._pipe = pipe
        self._files = pipe.to_files()
        self._meta = deepcopy(nlp.meta)

    def restore(self) -> None:
        """Load the stored weights and metadata into the pipe and the pipeline."""
        self._pipe.load_files(self._files.__getitem__)
        self._nlp.meta = self._meta


def write_run_config(
    nlp: Language, step_count: int, model_directory: Path, run_directory: Path
) -> None:
    """Write a `spacy train` config that continues training a fine-tuned pipeline.

    Args:
        nlp: The pipeline, whose `[training]` block holds the recipe's settings.
        step_count: The number of steps in the run. `spacy train` does not rescale its schedule.
        model_directory: The directory of the saved pipeline.
        run_directory: The directory that holds the corpora.
    """
    config = Config(nlp.config).copy()
    paths = {name: run_directory / file for name, file in CORPUS_FILES.items()}
    paths["source"] = model_directory
    config["paths"].update({name: path.resolve().as_posix() for name, path in paths.items()})
    config["components"] = {name: {"source": "${paths.source}"} for name in nlp.component_names}
    config["initialize"]["components"] = {}
    training = config["training"]
    training["eval_frequency"] = max(1, step_count // training["max_epochs"])
    training["optimizer"]["learn_rate"].update(
        warmup_steps=step_count // 10, total_steps=step_count
    )
    write_text(run_directory / CONFIG_FILE, config.to_str(interpolate=False))


def _fit_pipe(
    nlp: Language,
    pipe: NetworkPipe,
    corpora: dict[str, list[Doc]],
    recipe: Recipe,
    run_directory: Path | None,
    fingerprint: str,
) -> int:
    fix_random_seed(recipe.seed)
    nlp.config["training"].update(
        recipe.build_training_config(),
        frozen_components=[name for name in nlp.pipe_names if name != pipe.name],
    )
    train_examples, dev_examples = (_make_examples(nlp, corpora[name]) for name in CORPUS_FILES)
    with freeze_lower_layers(pipe.shim.network.encoder, recipe.frozen_fraction):
        if run_directory is None:
            return run_training_loop(nlp, train_examples, dev_examples)
        with lock_run_directory(run_directory, fingerprint) as checkpoint_path:
            for name, file in CORPUS_FILES.items():
                write_docs(corpora[name], run_directory / file)
            return run_training_loop(
                nlp, train_examples, dev_examples, checkpoint_path, CHECKPOINT_SECONDS
            )


def _make_examples(nlp: Language, docs: Sequence[Doc]) -> list[Example]:
    return [Example(nlp.make_doc(doc.text), doc) for doc in docs]


def _compute_fingerprint(
    pipe: NetworkPipe,
    train_rows: Sequence[StanceRow | HumorRow],
    dev_rows: Sequence[StanceRow | HumorRow],
    recipe: Recipe,
) -> str:
    """Return a hash of the starting model, the data and the recipe."""
    return hashlib.sha256(ascii((pipe.model_id, train_rows, dev_rows, recipe)).encode()).hexdigest()
