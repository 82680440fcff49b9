"""Print the results of commands: job summaries, single predictions, pilots and evaluations."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from spacy_stance.cli.terminal import (
    filter_unprinted_notes,
    print_message,
    print_table,
    print_verbatim,
)
from spacy_stance.jobs.columns import CATEGORY_COLUMNS, EVIDENCE_COLUMNS, HUMOR_COLUMNS
from spacy_stance.jobs.model import MULTILINGUAL_HINT
from spacy_stance.jobs.predictor import PredictionResult, Predictor

if TYPE_CHECKING:
    from spacy_stance.analysis.piloting import Pilot, TargetPilot
    from spacy_stance.analysis.rater_evaluation import RaterEvaluation
    from spacy_stance.analysis.scoring import Evaluation, Scores
    from spacy_stance.estimation.intervals import Interval
    from spacy_stance.estimation.thresholds import Threshold
    from spacy_stance.jobs.run import Summary


MAX_EXAMPLE_CHARS = 200
MAX_PRINTED_TARGETS = 30
THRESHOLD_HEADER = ["threshold", "flagged", "precision", "recall"]
THRESHOLD_GOALS = {
    "precision": "--precision, on these rows",
    "sure_precision": "--precision, at the interval's lower bound",
    "budget": "--budget",
}


def print_prediction(predictor: Predictor, result: PredictionResult) -> None:
    """Print one text's prediction, as one table per pipe.

    Args:
        predictor: The model that produced `result`.
        result: The prediction.
    """
    if predictor.stance_columns:
        _print_stances(predictor, result)
    if predictor.humor_columns:
        _print_humor(predictor, result)


def print_summary(summary: Summary, output: Path, exact: bool, unit: str) -> None:
    """Print a job's row counts, and the warnings that have not been printed yet.

    Args:
        summary: The job's outcome.
        output: The results file. If it is `-`, the summary goes to standard error.
        exact: Whether formula escaping was disabled.
        unit: The unit of work: "pair" or "text".
    """
    from spacy_stance.jobs.streams import STANDARD_STREAM

    counts = summary.counts
    is_piped = str(output) == STANDARD_STREAM
    name = "standard output" if is_piped else output
    headline = f"Wrote {counts.output_rows:,} rows to {name}, from {counts.input_rows:,} rows."
    if summary.already_done:
        headline = f"{output} is already complete, with {counts.output_rows:,} rows."
    unsupported = "row(s) are in an unsupported language, and have no"
    count_by_message = {
        f"distinct {unit}(s) were scored.": summary.scored,
        f"distinct {unit}(s) were restored from the interrupted run.": summary.resumed,
        "row(s) have no text, so their prediction is empty.": counts.without_text,
        "of those have a missing value, such as NA or [deleted].": counts.marked_missing,
        "row(s) have no target, so their prediction is empty.": counts.without_target,
        f"{unsupported} stance. {MULTILINGUAL_HINT}": summary.other_language,
        f"{unsupported} humor rating.": summary.without_humor,
    }
    if not summary.already_done:
        advice = "It is escaped with an apostrophe; --exact disables that."
        if exact:
            advice = "With --exact it is not escaped: do not open the results in a spreadsheet."
        message = f"row(s) have a cell that a spreadsheet would evaluate as a formula. {advice}"
        count_by_message[message] = counts.like_formulas
    lines = [f"{count:,} {message}" for message, count in count_by_message.items() if count]
    if summary.languages:
        languages = ", ".join(f"{code} {count:,}" for code, count in summary.languages.items())
        lines.append(f"Rows by language: {languages}.")
    print_message(headline, *lines, *filter_unprinted_notes(summary.notes), stderr=is_piped)


def print_pilot(pilot: Pilot) -> None:
    """Print the proportions and examples for each target of `pilot`, and its time estimate."""
    print_message(f"Pilot on {pilot.sampled:,} random rows of {pilot.rows:,}. Nothing was written.")
    for target, result in pilot.targets.items():
        _print_proportions(target, result)
        _print_examples(result)
    duration = format_duration(pilot.seconds)
    print_message("", *filter_unprinted_notes(pilot.notes))
    print_message(f"The full run should take {duration} on this machine, without Ray.")


def print_evaluation(evaluation: Evaluation) -> None:
    """Print the F1 scores, confusion matrix, calibration and worst errors in `evaluation`."""
    labels = evaluation.labels
    scores_by_name = [
        ("All targets", evaluation.overall),
        *islice(evaluation.by_target.items(), MAX_PRINTED_TARGETS),
    ]
    print_message(
        _format_model_line(evaluation.model, evaluation.results),
        *filter_unprinted_notes(evaluation.notes),
    )
    print_table(
        "F1 on rows with a definite label, with 95% bootstrap intervals",
        ["target", "rows", "macro", *labels],
        (format_score_row(name, scores, labels) for name, scores in scores_by_name),
    )
    if (target_count := len(evaluation.by_target)) > MAX_PRINTED_TARGETS:
        print_message(f"These are the most frequent of {target_count:,} targets; --json lists all.")
    print_table(
        f"Confusion matrix: accuracy {evaluation.overall.accuracy:.1%}",
        ["label", *(f"model: {label}" for label in labels)],
        ([label, *counts.values()] for label, counts in evaluation.confusion.items()),
    )
    print_table(
        f"Calibration: expected calibration error {evaluation.calibration_error:.1%}",
        ["confidence", "accuracy", "rows"],
        ([f"{b.confidence:.1%}", f"{b.accuracy:.1%}", b.rows] for b in evaluation.calibration),
    )
    if evaluation.worst_errors:
        rows = (
            [e.row, e.target, e.label, f"{e.predicted} {e.confidence:.0%}", format_example(e.text)]
            for e in evaluation.worst_errors
        )
        print_table("Most confident errors", ["row", "target", "label", "model", "text"], rows)


def print_rater_evaluation(evaluation: RaterEvaluation) -> None:
    """Print the AUROC and the threshold tables in `evaluation`."""
    print_message(
        _format_model_line(evaluation.model, evaluation.results),
        *filter_unprinted_notes(evaluation.notes),
        f"Scored {evaluation.rows:,} rows for {evaluation.task}, of which "
        f"{evaluation.yes_rows:,} are labelled yes. AUROC: {format_interval(evaluation.auroc)}",
    )
    print_table(
        f"Flagging each text whose {evaluation.score} is at least the threshold; 95% intervals",
        THRESHOLD_HEADER,
        map(_format_threshold_cells, evaluation.thresholds),
    )
    if evaluation.chosen:
        rows = (
            [THRESHOLD_GOALS[goal], *_format_threshold_cells(threshold)]
            for goal, threshold in evaluation.chosen.items()
        )
        print_table("Requested thresholds", ["for", *THRESHOLD_HEADER], rows)
    if evaluation.categories:
        rows = (
            [name, score.label_column, score.rows, score.yes_rows, format_interval(score.auroc)]
            for name, score in evaluation.categories.items()
        )
        header = ["category", "label column", "rows", "labelled yes", "AUROC"]
        print_table("Abuse categories, with 95% intervals", header, rows)


def format_score_row(name: str, scores: Scores, labels: list[str]) -> list[object]:
    """Return a table row: the name, the row count, macro-F1, and each label's F1.

    Args:
        name: The first cell.
        scores: The scores to format.
        labels: The order of the per-label cells.
    """
    intervals = [scores.macro_f1, *map(scores.f1.get, labels)]
    return [name, scores.rows, *map(format_interval, intervals)]


def format_interval(score: Interval | None) -> str:
    """Format `score` with its confidence interval, as in "0.71 (0.65-0.77)".

    The result is "0.71" if `score` has no bounds, and "-" if `score` is None.
    """
    if score is None:
        return "-"
    bounds = "" if score.low is None else f" ({score.low:.2f}-{score.high:.2f})"
    return f"{score.value:.2f}{bounds}"


def format_duration(seconds: float) -> str:
    """Format `seconds` as an approximate number of minutes or hours."""
    minutes = seconds / 60
    if minutes < 2:
        return "under 2 minutes"
    return f"about {minutes:.0f} minutes" if minutes < 90 else f"about {minutes / 60:,.1f} hours"


def format_example(text: str) -> str:
    """Return `text` as one printable line, truncated to `MAX_EXAMPLE_CHARS`."""
    from spacy_stance.tables.cells import to_printable

    return to_printable(text, MAX_EXAMPLE_CHARS)


def _print_stances(predictor: Predictor, result: PredictionResult) -> None:
    if not predictor.supports_language(result.language):
        print_message(
            "No stance: the model supports only English, and the text is in another language "
            f"({result.language}). {MULTILINGUAL_HINT}"
        )
        return
    rows = (_format_cells([target, *cells]) for target, cells in result.stance_cells.items())
    header = [name.removeprefix("stance_") for name in predictor.stance_columns]
    print_table("Stance", ["target", *header], rows)


def _print_humor(predictor: Predictor, result: PredictionResult) -> None:
    cells = dict(zip(predictor.humor_columns, result.humor_cells, strict=True))
    if cells["is_humor"] is None:
        print_message("No humor rating: all or part of the text is in an unsupported language.")
        return
    for title, columns in {"Humor": HUMOR_COLUMNS, "Abuse categories": CATEGORY_COLUMNS}.items():
        if columns.keys() <= cells.keys():
            header = [name.removeprefix("humor_") for name in columns]
            print_table(title, header, [_format_cells(cells[name] for name in columns)])
    if any(evidence := [cells.get(name) for name in EVIDENCE_COLUMNS]):
        header = ["sentence", "start", "end", "offense"]
        print_table("The most offensive sentence", header, [_format_cells(evidence)])


def _print_proportions(target: str, result: TargetPilot) -> None:
    title = f"{target}: uncorrected proportions of {result.rows:,} rows"
    header = ["paraphrase", *result.shares]
    mean_cells = list(map(_format_percent, result.shares.values()))
    if len(result.wording_shares) == 1:
        print_table(title, header, [[target, *mean_cells]])
        print_message("This target has no paraphrases. Add some with --wordings to compare them.")
        return
    rows = [
        [paraphrase, *map(_format_percent, [*shares.values(), result.wording_differs[paraphrase]])]
        for paraphrase, shares in result.wording_shares.items()
    ]
    print_table(title, [*header, "differs from mean"], [*rows, ["(mean)", *mean_cells, ""]])
    disagreement = _format_percent(result.disagreement)
    print_message(f"The paraphrases disagree on {disagreement} of the rows.")


def _print_examples(result: TargetPilot) -> None:
    for label, texts in result.examples.items():
        if texts:
            print_verbatim("", f"{label}:", *(f"  - {format_example(text)}" for text in texts))
    if result.disputed:
        print_message("", "disputed:")
    for text, labels in result.disputed.items():
        predictions = "; ".join(f"{paraphrase}: {label}" for paraphrase, label in labels.items())
        print_verbatim(f"  - {format_example(text)}", f"    ({predictions})")


def _format_cells(cells: Iterable[object]) -> list[object]:
    return [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in cells]


def _format_percent(proportion: float) -> str:
    return f"{proportion:.0%}"


def _format_model_line(model: str | None, results: str | None) -> str:
    source = f", from its predictions in {results}" if results else ""
    return f"Model: {model or 'not recorded'}{source}"


def _format_threshold_cells(result: Threshold | None) -> list[object]:
    if result is None:
        return ["not attainable", "-", "-", "-"]
    flagged = f"{result.flagged:,} ({result.flagged_share:.1%})"
    precision, recall = format_interval(result.precision), format_interval(result.recall)
    return [result.threshold, flagged, precision, recall]
