"""`train`: fine-tune a model on a labelled table, save it, and optionally build a wheel."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from spacy_stance.analysis.evaluation_context import (
    EvaluationContext,
    check_task,
    load_evaluation_context,
)
from spacy_stance.analysis.finetuning import (
    FinetuningRun,
    check_new_directory,
    check_row_count,
    finetune_rater_model,
    finetune_stance_model,
)
from spacy_stance.analysis.model_card import render_model_card
from spacy_stance.annotations.annotation_files import LabelSources
from spacy_stance.annotations.binary_labels import (
    DEFAULT_CUTOFF,
    STANCE_TASK,
    infer_task,
    read_binary_labels,
)
from spacy_stance.annotations.label_sets import find_new_label_set
from spacy_stance.annotations.labelled import read_labelled
from spacy_stance.annotations.origin import (
    emit_reader_warnings,
    find_source_results,
    list_sources,
    open_first_table,
)
from spacy_stance.arguments import check_arguments
from spacy_stance.errors import DataError, ModelError
from spacy_stance.estimation.intervals import Interval
from spacy_stance.files import inherit_permissions, write_atomically
from spacy_stance.jobs.model import DEFAULT_DEVICE, load_model
from spacy_stance.jobs.predictor import Predictor
from spacy_stance.records import DEFAULT_RATER
from spacy_stance.tables import LabelledForm, Table
from spacy_stance.tables.dataframes import Frame
from spacy_stance.text_keys import contains_text

RUN_DIRECTORY_SUFFIX = ".training"


@dataclass(frozen=True)
class TrainingResult:
    """The result of `train`.

    Attributes:
        task: `stance`, `offense` or `humor`.
        starting_model: The name or directory of the model that training started from.
        labels: The saved model's stance labels. Empty for a rater.
        metric: `macro-F1` for stance, and otherwise `AUROC`.
        before: The starting model's score on the dev rows, from 0 to 1, with its 95% interval.
        after: The trained model's score on the same rows.
        improved: True if the trained model was saved, False if the starting model was saved.
        train_row_count: The number of training rows.
        dev_row_count: The number of dev rows.
        notes: Warnings about assumptions and excluded rows.
        run_directory: The directory of the config and the `.spacy` files.
        wheel: The wheel's path, if `package` was given.
    """

    task: str
    starting_model: str
    labels: list[str]
    metric: str
    before: Interval
    after: Interval
    improved: bool
    train_row_count: int
    dev_row_count: int
    notes: list[str]
    run_directory: Path
    wheel: Path | None = None


@check_arguments
def train(
    file: LabelSources,
    output: str | Path,
    model: str | Path | None = None,
    *,
    form: LabelledForm | None = None,
    results: str | Path | Frame | None = None,
    task: str | None = None,
    cutoff: float | None = None,
    package: str | None = None,
    seed: int = 0,
    device: str = DEFAULT_DEVICE,
    language: str | None = None,
) -> TrainingResult:
    """Fine-tune a pretrained model on labelled rows, and save a pipeline that `spacy.load` opens.

    An interrupted run resumes when it is called again with the same arguments.

    Args:
        file: A table of texts and labels, with targets for stance, or a list of annotators' files.
        output: A new directory for the pipeline. The config and the `.spacy` files, which hold
            the texts, are written to a sibling directory with the suffix `.training`.
        model: The model to start from: a pretrained model's name, a saved pipeline's directory, or
            an installed pipeline's name. By default it is the model that `evaluate` would score.
        form: The column names and context of `file`, if they differ from the `sample` format.
        results: The results that `file` was sampled from, if the recorded path is no longer valid.
        task: `stance`, `offense` or `humor`. By default it is inferred from the column names.
        cutoff: For offense or humor, the minimum rating that is a positive label. The default is 1.
        package: A name for a wheel of the pipeline, written to the parent directory of `output`.
        seed: The seed of the split, the training and the bootstrap.
        device: The compute device: `auto`, `cpu`, `cuda` or `mps`. The pipeline does not store it.
        language: The language code of all texts. If set, language detection is skipped.
    """
    from spacy_stance.training.packaging import check_package_name

    output = Path(output)
    check_new_directory(output)
    if package is not None:
        check_package_name(package)
    form = form or LabelledForm()
    table = open_first_table(file, form)
    task = task or infer_task(table, form)
    check_task(task, file, results, cutoff=cutoff)
    emit_reader_warnings(file, form)
    run_directory = output.with_name(output.name + RUN_DIRECTORY_SUFFIX)
    with inherit_permissions(list_sources(file)):
        if task == STANCE_TASK:
            source = find_source_results(file, form, results, requires_model=model is None)
            adopt_label_set = _LabelSetAdopter(file, form)
            context = load_evaluation_context(
                file, form, model, source, device, language, adopt_label_set
            )
            predictor = context.predictor
            run, warnings = _train_stance_model(
                context, adopt_label_set.labels, seed, run_directory
            )
        else:
            name = model or DEFAULT_RATER
            predictor = load_model(name, stance=False, device=device, language=language)
            texts, is_positive, warnings = _read_rater_rows(table, task, form, cutoff, predictor)
            run = finetune_rater_model(predictor, task, texts, is_positive, seed, run_directory)
        result = TrainingResult(
            task=task,
            starting_model=predictor.name,
            labels=predictor.labels,
            metric="macro-F1" if task == STANCE_TASK else "AUROC",
            before=run.before,
            after=run.after,
            improved=run.improved,
            train_row_count=run.train_row_count,
            dev_row_count=run.dev_row_count,
            notes=warnings,
            run_directory=run_directory,
        )
        _save_pipeline(predictor, run, result, output)
        if package is None:
            return result
        return replace(result, wheel=_package_pipeline(predictor, run, result, output, package))


@dataclass
class _LabelSetAdopter:
    """Callback that applies the files' custom label set to a model, and stores it in `labels`."""

    file: LabelSources
    form: LabelledForm
    labels: Sequence[str] = ()

    def __call__(self, model: Predictor) -> None:
        tables = [open_first_table(source, self.form) for source in list_sources(self.file)]
        if sources := find_new_label_set(tables, self.form, model.labels):
            self.labels = list(sources)
            rows = read_labelled(self.file, self.labels, self.form).rows
            model.detector.select_model_to_train([row.text for row in rows])
            model.detector.replace_labels(sources)


def _train_stance_model(
    context: EvaluationContext, new_labels: Sequence[str], seed: int, run_directory: Path
) -> tuple[FinetuningRun[Interval], list[str]]:
    """Fine-tune the stance model. Return the run, scored by macro-F1, and the warnings."""
    labelled = context.labelled
    check_row_count([row.text for row in labelled.rows], labelled.path, labelled.warnings)
    if len(labels := {row.label for row in labelled.rows}) < 2:
        raise DataError(
            f"Every row of {labelled.path} is labelled {labels.pop()!r}. Training needs at least "
            "two labels."
        )
    run = finetune_stance_model(context, seed, run_directory, new_labels=bool(new_labels))
    warnings = list(run.before.notes)
    if new_labels:
        warnings.append(
            f"The model takes the file's label set: {', '.join(new_labels)}. To keep the starting "
            "model's labels instead, set `label_map`."
        )
    fields = vars(run).copy()
    fields.update(before=run.before.overall.macro_f1, after=run.after.overall.macro_f1)
    return FinetuningRun(**fields), warnings


def _save_pipeline(
    model: Predictor, run: FinetuningRun[Interval], result: TrainingResult, output: Path
) -> None:
    """Write the run's config and the pipeline. Delete the checkpoint after both succeed."""
    from spacy_stance.training.finetune import write_run_config
    from spacy_stance.training.trainer import CHECKPOINT_FILE

    write_run_config(model.nlp, run.step_count, output, result.run_directory)
    with write_atomically(output) as temporary_path:
        model.nlp.to_disk(temporary_path)
        model_card = render_model_card(result, run.recipe, output.name)
        (temporary_path / "README.md").write_text(model_card, encoding="utf-8")
    (result.run_directory / CHECKPOINT_FILE).unlink(missing_ok=True)


def _package_pipeline(
    model: Predictor, run: FinetuningRun[Interval], result: TrainingResult, output: Path, name: str
) -> Path:
    """Build the wheel. Its version is a timestamp, since pip does not reinstall a version."""
    from spacy_stance.training.packaging import build_wheel

    prefix = f"{model.nlp.lang}_"
    model_card = render_model_card(result, run.recipe, prefix + name.removeprefix(prefix))
    now = datetime.now(UTC)
    version = f"{now.year}.{now.month}.{now.day}.{int(now.strftime('%H%M%S'))}"
    return build_wheel(output, name, version, model_card, output.parent)


def _read_rater_rows(
    table: Table, task: str, form: LabelledForm, cutoff: float | None, model: Predictor
) -> tuple[list[str], list[bool], list[str]]:
    """Return the rater's training texts from `table`, their binary labels, and warnings."""
    from spacy_stance.pipeline.humor.rater import HumorRater
    from spacy_stance.pipeline.validation import has_alphanumeric

    if not isinstance(model.rater, HumorRater):
        raise ModelError(
            f"The rater in {model.name} listens to a transformer. Train it with `spacy train`."
        )
    binary_labels = read_binary_labels(
        table, task, form, DEFAULT_CUTOFF if cutoff is None else cutoff
    )
    excluded = Counter({"with no text": binary_labels.empty_text_count})
    excluded["with no label"] = binary_labels.unlabelled_count
    trained_hashes = set(model.training_text_hashes)
    languages = model.rater.languages
    texts, is_positive = [], []
    for text, label in zip(binary_labels.texts, binary_labels.is_positive, strict=True):
        if not has_alphanumeric(text):
            excluded["with no words"] += 1
        elif contains_text(trained_hashes, text):
            excluded["that the model was tuned on"] += 1
        elif languages is not None and model.detect_rater_language(text) not in languages:
            excluded["in a language that the rater cannot read"] += 1
        else:
            texts.append(text)
            is_positive.append(label)
    warnings = binary_labels.warnings + [
        f"Left out {count:,} row(s) {reason}." for reason, count in excluded.items() if count
    ]
    check_row_count(texts, table.path, warnings)
    return texts, is_positive, warnings
