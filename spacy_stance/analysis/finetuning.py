"""Fine-tune a loaded model on a training split, and keep the result if the dev score improves."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

import numpy as np

from spacy_stance.analysis.evaluation_context import EvaluationContext
from spacy_stance.analysis.scoring import Evaluation, score_answers
from spacy_stance.annotations.filtering import filter_rows
from spacy_stance.annotations.labelled import LabelledRows
from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.errors import DataError
from spacy_stance.estimation.intervals import Interval
from spacy_stance.estimation.thresholds import ThresholdCurve
from spacy_stance.files import check_output_path
from spacy_stance.jobs.predictor import TRAINING_HASHES_KEY, Predictor
from spacy_stance.records import StanceRow, with_subject
from spacy_stance.text_keys import hash_text

if TYPE_CHECKING:
    from spacy_stance.training.recipe import Recipe

MIN_ROWS = 50
MIN_TEXTS = 10
DEV_FRACTION = 0.25
MAX_DEV_TEXTS = 400
RATER_LABELS: dict[str, dict[bool, dict[str, float]]] = {
    "offense": {True: {"offense_at_least": 1.8}, False: {"offense_at_most": 0.3}},
    "humor": {True: {"is_humor": 1.0}, False: {"is_humor": 0.0}},
}
"""Training targets by task and binary label. The offense bounds lie on either side of 1."""


@dataclass(frozen=True)
class FinetuningRun[S]:
    """The outcome of fine-tuning.

    Attributes:
        before: The starting model's scores on the dev rows.
        after: The fine-tuned model's scores on the same rows.
        improved: True if the fine-tuned weights were kept, False if the initial weights were
            restored.
        train_row_count: The number of training rows.
        dev_row_count: The number of dev rows.
        step_count: The number of optimizer steps.
        recipe: The hyperparameters.
    """

    before: S
    after: S
    improved: bool
    train_row_count: int
    dev_row_count: int
    step_count: int
    recipe: Recipe


def finetune_stance_model(
    context: EvaluationContext,
    seed: int,
    run_directory: Path | None = None,
    *,
    new_labels: bool = False,
) -> FinetuningRun[Evaluation]:
    """Fine-tune a stance model in place, and revert it unless dev macro-F1 improves.

    Args:
        context: The model and its labelled rows.
        seed: The seed of the split, the training and the bootstrap.
        run_directory: The directory for the corpora and the checkpoint, or None to write nothing.
        new_labels: Whether the model's label set was replaced with the label set of the rows.
    """
    from spacy_stance.training import finetune
    from spacy_stance.training.recipe import choose_recipe

    predictor, labelled = context.predictor, context.labelled
    texts = [row.text for row in labelled.rows]
    is_dev = select_dev_rows(texts, [row.label for row in labelled.rows], seed)
    train, dev = filter_rows(labelled, [not flag for flag in is_dev]), filter_rows(labelled, is_dev)
    snapshot = finetune.PipeSnapshot(predictor.nlp, predictor.detector)
    finetune.disable_quantization(predictor.detector)
    before = score_answers(dev, context.predict_rows(dev), predictor.labels, seed)

    train_rows, dev_rows = (
        _expand_paraphrase_rows(context, train),
        _expand_paraphrase_rows(context, dev),
    )
    hidden_size = predictor.detector.shim.network.encoder.config.hidden_size
    recipe = choose_recipe(len(train_rows), hidden_size, seed, new_labels=new_labels)
    step_count = finetune.finetune_detector(
        predictor.nlp, predictor.detector, train_rows, dev_rows, recipe, run_directory
    )
    after = score_answers(dev, context.predict_rows(dev), predictor.labels, seed)
    improved = after.overall.macro_f1.value > before.overall.macro_f1.value
    if improved:
        _record_training_texts(predictor, [row.text for row in train.rows])
    else:
        snapshot.restore()
    return FinetuningRun(
        before, after, improved, len(train.rows), len(dev.rows), step_count, recipe
    )


def finetune_rater_model(
    predictor: Predictor,
    task: str,
    texts: Sequence[str],
    is_positive: Sequence[bool],
    seed: int,
    run_directory: Path,
) -> FinetuningRun[Interval]:
    """Fine-tune a rater in place, and revert it unless dev AUROC improves.

    Args:
        predictor: The loaded pipeline that contains the rater.
        task: `offense` or `humor`.
        texts: The labelled texts, all in languages that the rater supports.
        is_positive: Whether each text has a positive label.
        seed: The seed of the split and the training.
        run_directory: The directory for the corpora and the checkpoint.
    """
    from spacy_stance.training import finetune
    from spacy_stance.training.recipe import choose_recipe

    is_dev = np.array(select_dev_rows(texts, is_positive, seed))
    labels = np.array(is_positive)
    if any(len(set(labels[split])) < 2 for split in (is_dev, ~is_dev)):
        raise DataError(
            f"{labels.sum():,} of {len(labels):,} rows are labelled yes for {task}, and both the "
            "training and the dev rows need yes and no. Label more rows of the rarer class, or "
            "set `cutoff` or `label_map`."
        )
    rows = [
        HumorRow(text, RATER_LABELS[task][label])
        for text, label in zip(texts, is_positive, strict=True)
    ]
    train_rows, dev_rows = list(compress(rows, ~is_dev)), list(compress(rows, is_dev))

    def compute_dev_auroc() -> Interval:
        ratings = predictor.rater.predict_without_skipping([row.text for row in dev_rows])
        scores = [rating.offense if task == "offense" else rating.probability for rating in ratings]
        return ThresholdCurve(np.array(scores), labels[is_dev]).compute_auroc()

    snapshot = finetune.PipeSnapshot(predictor.nlp, predictor.rater)
    finetune.disable_quantization(predictor.rater)
    before = compute_dev_auroc()
    predictor.rater.select_model_to_train([row.text for row in train_rows])
    recipe = choose_recipe(
        len(train_rows), predictor.rater.shim.network.encoder.config.hidden_size, seed
    )
    step_count = finetune.finetune_rater(
        predictor.nlp, predictor.rater, train_rows, dev_rows, recipe, run_directory
    )
    after = compute_dev_auroc()
    improved = after.value > before.value
    if improved:
        _record_training_texts(predictor, [row.text for row in train_rows])
    else:
        snapshot.restore()
    return FinetuningRun(
        before, after, improved, len(train_rows), len(dev_rows), step_count, recipe
    )


def check_new_directory(output: Path) -> None:
    """Raise a `DataError` unless a pipeline can be saved as the new directory `output`."""
    if output.exists():
        raise DataError(f"{output} already exists, and is never replaced. Choose another name.")
    check_output_path(output, [], overwrite=False)


def check_row_count(texts: Sequence[str], path: Path, warnings: Sequence[str]) -> None:
    """Raise a `DataError` that includes `warnings` if `path` has too few labelled `texts`."""
    text_count = len(set(map(hash_text, texts)))
    if len(texts) < MIN_ROWS or text_count < MIN_TEXTS:
        problem = (
            f"{path} has {len(texts):,} usable row(s) of {text_count:,} text(s). Give at least "
            f"{MIN_ROWS} labelled rows, of at least {MIN_TEXTS} texts."
        )
        raise DataError(" ".join([problem, *warnings]))


def select_dev_rows(texts: Sequence[str], labels: Sequence[Hashable], seed: int) -> list[bool]:
    """Return a mask of the dev rows. Rows with the same text are in the same split.

    The sample is systematic over the texts, ordered by their rarest label, so both splits
    approximately preserve the label proportions.

    Args:
        texts: Each row's text.
        labels: Each row's label.
        seed: The seed for shuffling the texts within each label.
    """
    hashes = [hash_text(text) for text in texts]
    rank = {label: index for index, (label, _) in enumerate(Counter(labels).most_common())}
    strata: dict[str, int] = {}
    for text_hash, label in zip(hashes, labels, strict=True):
        strata[text_hash] = max(strata.get(text_hash, 0), rank[label])
    ordered = sorted(strata)
    Random(seed).shuffle(ordered)
    ordered.sort(key=strata.__getitem__)
    dev_count = min(round(len(ordered) * DEV_FRACTION), MAX_DEV_TEXTS)
    dev_hashes = {ordered[int((i + 0.5) * len(ordered) / dev_count)] for i in range(dev_count)}
    return [text_hash in dev_hashes for text_hash in hashes]


def _expand_paraphrase_rows(context: EvaluationContext, labelled: LabelledRows) -> list[StanceRow]:
    """Return a row for each paraphrase of each target, with the context prepended to the text."""
    by_row = zip(labelled.rows, labelled.contexts, context.get_paraphrases(labelled), strict=True)
    return [
        replace(row, text=with_subject(row.text, about), target=paraphrase)
        for row, about, paraphrases in by_row
        for paraphrase in paraphrases
    ]


def _record_training_texts(predictor: Predictor, texts: Sequence[str]) -> None:
    """Store the hashes of `texts`, so that evaluations exclude those rows."""
    predictor.nlp.meta[TRAINING_HASHES_KEY] = sorted(
        {*predictor.training_text_hashes, *map(hash_text, texts)}
    )
