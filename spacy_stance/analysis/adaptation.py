"""`adapt`: fit a correction to a stance model, or fine-tune it, on labelled rows."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from spacy_stance.analysis.evaluation_context import EvaluationContext, load_evaluation_context
from spacy_stance.analysis.finetuning import (
    check_new_directory,
    check_row_count,
    finetune_stance_model,
)
from spacy_stance.analysis.scoring import Evaluation, score_answers
from spacy_stance.annotations.annotation_files import LabelSources
from spacy_stance.annotations.origin import emit_reader_warnings, find_source_results, list_sources
from spacy_stance.arguments import check_arguments
from spacy_stance.errors import DataError
from spacy_stance.files import inherit_permissions, write_atomically
from spacy_stance.jobs.model import DEFAULT_DEVICE
from spacy_stance.jobs.predictor import average_stances
from spacy_stance.records import Stance
from spacy_stance.tables import LabelledForm
from spacy_stance.tables.dataframes import Frame

MAX_ROWS = 50_000
MAX_PAIRS = 250_000
"""The maximum number of (text, paraphrase) pairs. All pair vectors are held in memory."""


@dataclass(frozen=True)
class Adaptation:
    """The result of `adapt`.

    Attributes:
        before: The scores of the starting model.
        after: The out-of-sample scores on the same rows.
        tuned_rows: The number of rows that the model was fitted on.
        improved: True if `output` is a new model, False if it is a copy of the starting model.
    """

    before: Evaluation
    after: Evaluation
    tuned_rows: int
    improved: bool


@check_arguments
def adapt(
    file: LabelSources,
    output: str | Path,
    model: str | Path | None = None,
    *,
    form: LabelledForm | None = None,
    results: str | Path | Frame | None = None,
    tune: bool = False,
    seed: int = 0,
    device: str = DEFAULT_DEVICE,
    language: str | None = None,
) -> Adaptation:
    """Fit a correction to a model. Cross-fitting lets the same labels evaluate the result.

    Args:
        file: A table of texts, targets and labels, or a list of annotators' files.
        output: A new directory for the pipeline.
        model: A pretrained model's name, or a pipeline's directory. By default it is the model
            that predicted a sample's results, or else `auto`.
        form: The column names and context of `file`, if they differ from the `sample` format.
        results: The results that `file` was sampled from, if the recorded path is no longer valid.
        tune: Fine-tune the encoder, as `train` does, instead of fitting a correction. The training
            rows are then excluded from later evaluations.
        seed: The seed of the folds, the fine-tuning and the bootstrap.
        device: The compute device: `auto`, `cpu`, `cuda` or `mps`. The pipeline does not store it.
        language: The language code of all texts. If set, language detection is skipped.
    """
    output = Path(output)
    check_new_directory(output)
    form = form or LabelledForm()
    emit_reader_warnings(file, form)
    source_results = find_source_results(file, form, results, requires_model=model is None)
    context = load_evaluation_context(file, form, model, source_results, device, language)
    _check_dataset_size(context)
    result = _finetune_encoder(context, seed) if tune else _fit_correction(context, seed)
    predictor = context.predictor
    with inherit_permissions(list_sources(file)), write_atomically(output) as temporary_path:
        predictor.nlp.to_disk(temporary_path)
    return replace(
        result,
        before=replace(result.before, model=predictor.name),
        after=replace(result.after, model=str(output.resolve()) if result.improved else None),
    )


def _fit_correction(context: EvaluationContext, seed: int) -> Adaptation:
    """Fit the correction on all rows, and score the out-of-fold predictions."""
    from spacy_stance.pipeline.stance.prediction import PairKey
    from spacy_stance.training.correction import WeightedLabel, correct_detector

    labelled = context.labelled
    by_row = zip(labelled.rows, labelled.contexts, context.get_paraphrases(labelled), strict=True)
    row_labels = [
        [
            WeightedLabel((row.text, paraphrase, about), row.label, 1 / len(paraphrases))
            for paraphrase in paraphrases
        ]
        for row, about, paraphrases in by_row
    ]
    predictor = context.predictor
    result = correct_detector(predictor.detector, list(chain.from_iterable(row_labels)), seed)

    def score_predictions(predictions: dict[PairKey, Stance]) -> Evaluation:
        stances = [
            average_stances(row.target, [predictions[label.pair] for label in labels])
            for row, labels in zip(labelled.rows, row_labels, strict=True)
        ]
        return score_answers(labelled, stances, predictor.labels, seed)

    row_count = sum(labels[0].pair in result.corrected_pairs for labels in row_labels)
    before, after = score_predictions(result.before), score_predictions(result.after)
    return Adaptation(before, after, row_count, improved=row_count > 0)


def _finetune_encoder(context: EvaluationContext, seed: int) -> Adaptation:
    run = finetune_stance_model(context, seed)
    return Adaptation(run.before, run.after, run.train_row_count, run.improved)


def _check_dataset_size(context: EvaluationContext) -> None:
    labelled = context.labelled
    check_row_count([row.text for row in labelled.rows], labelled.path, labelled.warnings)
    if len(labelled.rows) > MAX_ROWS:
        raise DataError(
            f"{labelled.path} has {len(labelled.rows):,} usable rows. The limit is {MAX_ROWS:,}."
        )
    if (pair_count := sum(map(len, context.get_paraphrases(labelled)))) > MAX_PAIRS:
        raise DataError(
            f"With all paraphrases, the rows of {labelled.path} make {pair_count:,} pairs. "
            f"The limit is {MAX_PAIRS:,}. Give fewer rows."
        )
