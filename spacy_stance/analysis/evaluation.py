"""`evaluate`: score a stance model or a rater on labelled rows."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from spacy_stance.analysis.evaluation_context import check_task, load_evaluation_context
from spacy_stance.analysis.rater_evaluation import RaterEvaluation, evaluate_rater
from spacy_stance.analysis.scoring import Evaluation, score_answers
from spacy_stance.annotations.annotation_files import LabelSources
from spacy_stance.annotations.binary_labels import RATING_TASKS, infer_task
from spacy_stance.annotations.origin import (
    emit_reader_warnings,
    find_source_results,
    get_first_source,
    open_first_table,
    read_saved_predictions,
)
from spacy_stance.arguments import check_arguments
from spacy_stance.errors import emit_warnings
from spacy_stance.jobs.model import DEFAULT_DEVICE
from spacy_stance.tables import LabelledForm
from spacy_stance.tables.dataframes import Frame, convert_to_frame_type, is_frame

SCORE_FRAME_COLUMNS = ["metric", "value", "low", "high", "rows"]
type ScoreRecord = dict[str, object]


@check_arguments
def evaluate(
    file: LabelSources,
    model: str | Path | None = None,
    *,
    form: LabelledForm | None = None,
    results: str | Path | Frame | None = None,
    task: str | None = None,
    precision: float | None = None,
    budget: float | None = None,
    cutoff: float | None = None,
    seed: int = 0,
    language: str | None = None,
    device: str = DEFAULT_DEVICE,
) -> Evaluation | RaterEvaluation | Frame:
    """Score a model on labelled rows.

    Args:
        file: A table of texts and labels, with targets for stance, or a list of annotators' files.
        model: A pretrained model's name, a pipeline's directory, or an installed pipeline's name.
            By default, the saved predictions of `file` or of its results are scored. If there
            are none, the task's default model is used.
        form: The column names and context of `file`, if they differ from the `sample` format.
        results: The results that `file` was sampled from, if the recorded path is no longer valid.
        task: `stance`, `offense` or `humor`. By default it is inferred from the column names.
        precision: For offense or humor, find the threshold with this precision, such as 0.9.
        budget: For offense or humor, find the threshold that flags at most this proportion of the
            rows, such as 0.05, or this number of rows.
        cutoff: For offense or humor, the minimum rating that is a positive label. The default is 1.
        seed: The seed of the bootstrap.
        language: The language code of all texts. By default it is detected for each text.
        device: The compute device: `auto`, `cpu`, `cuda` or `mps`.

    Returns:
        For file input, an `Evaluation` for stance or else a `RaterEvaluation`. If `file` is a
        DataFrame, a DataFrame of the same type with a row for each score.
    """
    form = form or LabelledForm()
    table = open_first_table(file, form)
    task = task or infer_task(table, form)
    check_task(task, file, results, precision=precision, budget=budget, cutoff=cutoff)
    emitted = emit_reader_warnings(file, form)
    scores: Evaluation | RaterEvaluation
    if task in RATING_TASKS:
        scores = evaluate_rater(
            table,
            task,
            model,
            form,
            device,
            precision=precision,
            budget=budget,
            cutoff=cutoff,
            language=language,
        )
    else:
        scores = _evaluate_stance(file, model, form, results, seed, device, language)
    source = get_first_source(file)
    if not is_frame(source):
        return scores
    emit_warnings(note for note in scores.notes if note not in emitted)
    return convert_to_frame_type(source, _build_score_frame(scores))


def _evaluate_stance(
    file: LabelSources,
    model: str | Path | None,
    form: LabelledForm,
    explicit_results: str | Path | Frame | None,
    seed: int,
    device: str,
    language: str | None,
) -> Evaluation:
    """Score the saved predictions, unless `model`, `language` or a context in `form` is set."""
    results = find_source_results(file, form, explicit_results, requires_model=model is None)
    if results and model is None and not (form.about or form.about_column or language):
        labelled, stances = read_saved_predictions(
            results, file, form, is_explicit=explicit_results is not None
        )
        scores = score_answers(labelled, stances, results.labels, seed)
        return replace(scores, model=results.metadata.model, results=str(results.table.path))
    context = load_evaluation_context(file, form, model, results, device, language)
    stances = context.predict_rows(context.labelled)
    scores = score_answers(context.labelled, stances, context.predictor.labels, seed)
    return replace(scores, model=context.predictor.name)


def _build_score_frame(evaluation: Evaluation | RaterEvaluation) -> pd.DataFrame:
    """Return a row for each score of `evaluation`."""
    if isinstance(evaluation, Evaluation):
        keys, records = ["target", "label"], _iter_stance_scores(evaluation)
    else:
        keys, records = ["chosen_for", "threshold"], _iter_rater_scores(evaluation)
    frame = pd.DataFrame(list(records), columns=[*keys, *SCORE_FRAME_COLUMNS])
    frame.insert(0, "model", evaluation.model)
    return frame.astype({"low": float, "high": float})


def _iter_stance_scores(evaluation: Evaluation) -> Iterator[ScoreRecord]:
    for target, scores in [(None, evaluation.overall), *evaluation.by_target.items()]:
        keys: ScoreRecord = {"target": target, "rows": scores.rows}
        yield keys | {"metric": "macro_f1"} | asdict(scores.macro_f1)
        for label, f1 in scores.f1.items():
            yield keys | {"metric": "f1", "label": label} | asdict(f1)
        yield keys | {"metric": "accuracy", "value": scores.accuracy}
        if target is None:
            yield keys | {"metric": "calibration_error", "value": evaluation.calibration_error}


def _iter_rater_scores(evaluation: RaterEvaluation) -> Iterator[ScoreRecord]:
    yield {"metric": "auroc", "rows": evaluation.rows} | asdict(evaluation.auroc)
    for name, category in evaluation.categories.items():
        auroc = asdict(category.auroc) if category.auroc else {}
        yield {"metric": f"{name}_auroc", "rows": category.rows} | auroc
    for goal, threshold in [
        *((None, threshold) for threshold in evaluation.thresholds),
        *evaluation.chosen.items(),
    ]:
        if threshold is None:
            yield {"chosen_for": goal, "metric": "flagged", "rows": evaluation.rows}
            continue
        keys: ScoreRecord = {"chosen_for": goal, "threshold": threshold.threshold}
        yield keys | {
            "metric": "flagged",
            "value": threshold.flagged_share,
            "rows": evaluation.rows,
        }
        if threshold.precision:
            yield (
                keys
                | {"metric": "precision", "rows": threshold.flagged}
                | asdict(threshold.precision)
            )
        yield keys | {"metric": "recall", "rows": evaluation.yes_rows} | asdict(threshold.recall)
