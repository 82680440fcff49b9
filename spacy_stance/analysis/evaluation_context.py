"""Load the model and the labelled rows that `evaluate`, `adapt` and `train` operate on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from spacy_stance.annotations.annotation_files import LabelSources
from spacy_stance.annotations.binary_labels import RATING_TASKS, STANCE_TASK
from spacy_stance.annotations.filtering import exclude_non_english_rows, exclude_training_texts
from spacy_stance.annotations.labelled import LabelledRows, read_labelled
from spacy_stance.annotations.origin import has_multiple_sources, verify_sample_design
from spacy_stance.errors import InputError, ModelError
from spacy_stance.jobs.metadata import Metadata
from spacy_stance.jobs.model import DEFAULT_MODEL, ask_as_recorded, load_model
from spacy_stance.jobs.predictor import Predictor
from spacy_stance.records import Stance
from spacy_stance.results.reader import ResultsTable
from spacy_stance.tables import LabelledForm
from spacy_stance.tables.dataframes import Frame
from spacy_stance.tables.table import make_row_error

MISSING_RESULTS_WARNING = (
    "The results that this sample was drawn from were not found. If another model predicted them, "
    "or a target had paraphrases, set `results` to their path."
)


@dataclass(frozen=True)
class EvaluationContext:
    """A stance model and its labelled evaluation rows.

    Attributes:
        predictor: The loaded model.
        labelled: The rows, without training texts and unsupported languages.
        metadata: The metadata of the results that the rows were drawn from. It may be empty.
    """

    predictor: Predictor
    labelled: LabelledRows
    metadata: Metadata

    def predict_rows(self, labelled: LabelledRows) -> list[Stance]:
        """Predict each row of `labelled`, with the paraphrases and options in `metadata`."""
        pairs = [(row.text, row.target) for row in labelled.rows]
        return ask_as_recorded(self.predictor, self.metadata, pairs, labelled.contexts)

    def get_paraphrases(self, labelled: LabelledRows) -> list[list[str]]:
        """Return the paraphrases of each row's target in `labelled`, including the target."""
        get_paraphrases = cache(self.metadata.get_paraphrases)
        return [get_paraphrases(row.target) for row in labelled.rows]


def check_task(
    task: str, file: LabelSources, results: str | Path | Frame | None, **rater_options: float | None
) -> None:
    """Raise an `InputError` if `task` is unknown or incompatible with another argument.

    Args:
        task: `stance`, `offense` or `humor`.
        file: The labelled files. Only the `stance` task accepts more than one.
        results: The caller's `results`, which only the `stance` task accepts.
        **rater_options: The arguments that apply only to offense and humor.
    """
    if task not in (STANCE_TASK, *RATING_TASKS):
        raise InputError(
            f"`task` must be {STANCE_TASK}, {' or '.join(RATING_TASKS)}, got {task!r}."
        )
    if task != STANCE_TASK and (results is not None or has_multiple_sources(file)):
        raise InputError(f"For {task}, give one labelled file, and no `results`.")
    for name, value in rater_options.items():
        if task == STANCE_TASK and value is not None:
            raise InputError(
                f"`{name}` is {value:g}, but it applies only to offense and humor. "
                "Omit it, or add `task='offense'` or `task='humor'`."
            )


def load_evaluation_context(
    file: LabelSources,
    form: LabelledForm,
    model: str | Path | None,
    results: ResultsTable | None,
    device: str,
    language: str | None = None,
    prepare_model: Callable[[Predictor], None] | None = None,
) -> EvaluationContext:
    """Load a stance model and its labelled evaluation rows.

    Args:
        file: The labelled files.
        form: The column options of `file`.
        model: The model's name or directory. Defaults to the model recorded in `results`, or else
            `auto`.
        results: The results that the rows were drawn from, if any.
        device: The compute device.
        language: The language code of all texts, or None for the language recorded in `results`.
        prepare_model: A callback that runs before the rows are read. It may change the model's
            labels.
    """
    metadata = results.metadata if results else Metadata()
    language = language or metadata.language
    is_recorded = model is None and metadata.model is not None
    if model is None and metadata.model is not None:
        predictor = _load_recorded_model(metadata.model, device, language)
    else:
        predictor = load_model(model or DEFAULT_MODEL, device=device, language=language)
    has_changed = is_recorded and metadata.model_ids.get("stance") != predictor.model_ids["stance"]
    if prepare_model is not None:
        prepare_model(predictor)
    labelled = verify_sample_design(
        _read_evaluation_rows(predictor, file, form), file, form, results
    )
    if has_changed:
        warning = f"The weights of {predictor.name} have changed since they made the results."
        labelled.warnings.append(warning)
    if model is None and not is_recorded and labelled.result_rows:
        labelled.warnings.append(MISSING_RESULTS_WARNING)
    return EvaluationContext(predictor, labelled, metadata)


def _load_recorded_model(name: str, device: str, language: str | None) -> Predictor:
    try:
        return load_model(name, device=device, language=language)
    except ModelError as error:
        problem = "The model that predicted the results cannot be loaded. Set `model` to its path."
        raise ModelError(f"{problem} {error}") from error


def _read_evaluation_rows(model: Predictor, file: LabelSources, form: LabelledForm) -> LabelledRows:
    """Read the evaluation rows for `model` from `file`, and validate targets and contexts."""
    detector = model.detector
    labelled = exclude_training_texts(
        read_labelled(file, detector.labels, form), model.training_text_hashes
    )
    if detector.is_english_only:
        labelled = exclude_non_english_rows(labelled, model.language)
    check_target = cache(detector.check_target)
    check_context = cache(detector.check_context)
    if form.about:
        check_context(form.about)
    for item in labelled.items:
        try:
            check_target(item.target)
            if item.context:
                check_context(item.context)
        except InputError as error:
            raise make_row_error(item.path, item.row_number, str(error)) from error
    return labelled
