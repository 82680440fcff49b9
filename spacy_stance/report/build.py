"""The `report` function: validate the options, compute the contents and write the files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spacy_stance.analysis.scoring import score_answers
from spacy_stance.annotations.annotation_files import AnnotationFiles, LabelSources
from spacy_stance.arguments import check_arguments
from spacy_stance.errors import DataError, InputError
from spacy_stance.files import check_output_path, inherit_permissions, write_atomically, write_text
from spacy_stance.jobs.model import DEFAULT_DEVICE
from spacy_stance.records import MAX_RATING, OFFENSE_THRESHOLD
from spacy_stance.report.examples import (
    load_evidence_model,
    select_rated_examples,
    select_stance_examples,
)
from spacy_stance.report.figures import FIGURE_FORMATS, render_figure_files
from spacy_stance.report.masking import mask_stance
from spacy_stance.report.page import Report, render_page
from spacy_stance.results.ratings import has_ratings
from spacy_stance.results.reader import (
    ResultsTable,
    find_result_columns,
    find_text_column,
    open_table_with_metadata,
)
from spacy_stance.study.differences import Difference
from spacy_stance.study.groups import DEFAULT_DIFFERENCE, DEFAULT_MARGIN, AnalysisOptions
from spacy_stance.study.rating_summaries import Rating, summarize_ratings
from spacy_stance.study.row_export import tabulate_rows
from spacy_stance.study.runner import Study, check_label_options, run_study, tabulate_records
from spacy_stance.study.shares import Share
from spacy_stance.tables import LabelledForm, write_table
from spacy_stance.tables.cells import to_printable
from spacy_stance.tables.dataframes import Frame, is_frame
from spacy_stance.tables.formats import resolve_format
from spacy_stance.tables.table import has_predictions
from spacy_stance.text.masking import mask_text

TABLE_NAMES = ("shares", "differences", "claims", "humor")
EXAMPLE_MODES = ("masked", "verbatim", "none")


@check_arguments
def report(
    results: str | Path | Frame,
    output: str | Path,
    *,
    labels: LabelSources | None = None,
    by: str | Sequence[str] = (),
    time: str | None = None,
    period: str | None = None,
    time_format: str | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    population: bool = False,
    on_topic: bool = False,
    assume_random: bool = False,
    margin: float = DEFAULT_MARGIN,
    difference: float = DEFAULT_DIFFERENCE,
    export: str | Path | None = None,
    title: str | None = None,
    figures: str | Sequence[str] = (),
    offense_threshold: float = OFFENSE_THRESHOLD,
    text_column: str | None = None,
    form: LabelledForm | None = None,
    model: str | Path | None = None,
    evidence: bool = True,
    language: str | None = None,
    device: str = DEFAULT_DEVICE,
    examples: str = "masked",
    overwrite: bool = False,
) -> Report:
    """Write an HTML report to `output`, with its CSV tables and figures in the same directory.

    Args:
        results: A file or DataFrame from `predict` or `rate`.
        output: The path of the page, ending in `.html`.
        labels: A labelled sample of the results, or one per annotator. Used to correct the shares
            and to compute their confidence intervals.
        by: Column names or nested field paths to group each target's rows by.
        time: The date column's name or nested field path.
        period: `day`, `week`, `month`, `quarter` or `year`.
        time_format: `day-first`, `month-first`, `unix`, `excel`, or a `strptime` format.
        weight: A column of survey weights. It implies `population`.
        cluster: A column, such as the author, whose rows are correlated. It implies `population`.
        population: Compute intervals for the population from which the rows were sampled.
        on_topic: Chart and compare the shares among the texts that are about the target.
        assume_random: Treat the labelled rows as a random sample, even if `sample` did not draw
            them or annotators skipped some rows.
        margin: The interval half-width for which to compute the required number of labels.
        difference: The group difference for which to compute the required number of labels.
        export: A file for each row's probabilities, label, inclusion probability and cluster.
        title: The page's title.
        figures: Formats to save every chart in: `svg`, `pdf` or `png`.
        offense_threshold: The minimum offense rating, from 0 to 5, at which a text is classified as
            offensive.
        text_column: The text column's name, if `results` has no metadata file.
        form: The column names of `labels`, if they differ from the `sample` format.
        model: The model that produced the results, if its recorded path is no longer valid.
        evidence: Load the model, to highlight the evidence in the examples.
        language: The language code of the examples. Defaults to the language recorded in `results`,
            or else to language detection.
        device: The model's device: `auto`, `cpu`, `cuda` or `mps`.
        examples: How texts are quoted: `masked`, `verbatim` or `none`.
        overwrite: Replace existing output files.

    Returns:
        The report's contents, and the paths of the files that were written.
    """
    output = Path(output)
    figure_formats = [figures] if isinstance(figures, str) else list(dict.fromkeys(figures))
    _check_options(output, examples, figure_formats, offense_threshold)
    options = AnalysisOptions(
        by=by,
        time=time,
        period=period,
        time_format=time_format,
        weight=weight,
        cluster=cluster,
        population=population,
        on_topic=on_topic,
        assume_random=assume_random,
        margin=margin,
        difference=difference,
    )
    check_label_options(labels, form, options)
    table, metadata = open_table_with_metadata(results)
    is_rated = has_ratings(table)
    has_stances = has_predictions(table) or not is_rated
    stance_results = find_result_columns(table, metadata, text_column) if has_stances else None
    if stance_results is None and (labels is not None or on_topic or export):
        raise InputError(
            f"{table.path} has ratings, but no stances. Omit `labels`, `on_topic` and `export`. "
            "`evaluate` scores ratings against labels."
        )
    annotations = None
    if stance_results and labels is not None:
        annotations = AnnotationFiles(labels, stance_results.labels, form)

    has_table = {
        "shares": has_stances,
        "differences": has_stances and bool(by or time),
        "humor": is_rated,
    }
    table_paths = {name: _get_table_path(output, name) for name in has_table if has_table[name]}
    if export is not None:
        table_paths["rows"] = _validate_export_path(Path(export), output)
    inputs = list(filter(Path.exists, [table.path, *(annotations.paths if annotations else [])]))
    for path in [output, *table_paths.values()]:
        check_output_path(path, inputs, overwrite)
    if figure_formats:
        _check_figure_directory(_get_figure_directory(output), overwrite)

    default_title = "Stance" if has_stances else "Humor and offense"
    default_title += "" if is_frame(results) else f" in {table.path.name}"
    result = Report(
        to_printable(title or default_title),
        stance_results.metadata if stance_results else metadata,
        options,
        examples,
        notes=list(table.warnings),
    )
    if stance_results:
        study = _add_study(result, stance_results, annotations)
        if study.claims:
            table_paths["claims"] = _get_table_path(output, "claims")
            check_output_path(table_paths["claims"], inputs, overwrite)
        if examples != "none":
            predictor = None
            if evidence:
                predictor = load_evidence_model(
                    stance_results, model, device, language, result.notes
                )
            result.examples = select_stance_examples(study, result.targets, predictor)
    if is_rated:
        text_index = find_text_column(table, metadata, text_column)
        result.ratings = summarize_ratings(table, text_index, options, offense_threshold)
        if examples != "none":
            result.highest_rated = select_rated_examples(table, text_index)
    if not result.study and not result.ratings:
        raise DataError(f"{table.path} has no row with a rating. Give a file that `rate` wrote.")
    if examples != "verbatim":
        _mask_examples(result)
    with inherit_permissions(inputs):
        _write_files(result, output, table_paths, figure_formats)
    return result


def _get_table_path(output: Path, table_name: str) -> Path:
    return output.with_suffix(f".{table_name}.csv")


def _get_figure_directory(output: Path) -> Path:
    return output.with_suffix(".figures")


def _check_options(
    output: Path, examples: str, figure_formats: list[str], offense_threshold: float
) -> None:
    if examples not in EXAMPLE_MODES:
        raise InputError(f"`examples` must be one of {', '.join(EXAMPLE_MODES)}, got {examples!r}.")
    if unknown := [name for name in figure_formats if name not in FIGURE_FORMATS]:
        expected = ", ".join(FIGURE_FORMATS)
        raise InputError(f"`figures` must be among {expected}, got {unknown[0]!r}.")
    if not 0 <= offense_threshold <= MAX_RATING:
        raise InputError(
            f"`offense_threshold` must be from 0 to {MAX_RATING}, got {offense_threshold}."
        )
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"`output` must end in .html, got {str(output)!r}.")


def _validate_export_path(export: Path, output: Path) -> Path:
    """Return `export`. Raise an error if its format is unknown or a report table has its path."""
    resolve_format(export)
    if export.resolve() in {_get_table_path(output, name).resolve() for name in TABLE_NAMES}:
        raise InputError(f"`export` is {str(export)!r}, a file of the report. Choose another.")
    return export


def _check_figure_directory(directory: Path, overwrite: bool) -> None:
    if directory.exists() and not (overwrite and directory.is_dir()):
        raise DataError(
            f"{directory} already exists. Choose another name, or pass `overwrite=True`."
        )


def _add_study(result: Report, results: ResultsTable, annotations: AnnotationFiles | None) -> Study:
    """Estimate the shares, score the model against any gold labels, and store both in `result`."""
    result.study = study = run_study(results, annotations, result.plan)
    result.notes = list(study.warnings)
    if study.gold.labelled is not None:
        result.validation = score_answers(study.gold.labelled, study.gold.stances, results.labels)
    return study


def _mask_examples(result: Report) -> None:
    """Mask every text in `result`. With `examples="none"`, remove the misclassified texts."""
    for target, stances in result.examples.items():
        result.examples[target] = list(map(mask_stance, stances))
    for heading, examples in result.highest_rated.items():
        result.highest_rated[heading] = [(score, mask_text(text)) for score, text in examples]
    if result.validation:
        errors = result.validation.worst_errors if result.quoting == "masked" else []
        masked_errors = [replace(error, text=mask_text(error.text)) for error in errors]
        result.validation = replace(result.validation, worst_errors=masked_errors)


def _write_files(
    result: Report, output: Path, table_paths: dict[str, Path], figure_formats: list[str]
) -> None:
    """Render all outputs and then write them, so that an interrupted render changes no file."""
    page = render_page(result)
    sections = [*result.stance_sections, *result.rating_sections]
    charts = [card.chart for section in sections for card in section.cards]
    charts += [result.claim_card.chart] if result.claim_card else []
    figure_directory = _get_figure_directory(output)
    figure_files = {
        figure_directory / name: content
        for name, content in render_figure_files(charts, figure_formats, result.notes)
    }
    tables: dict[str, tuple[type, Sequence[Share | Difference | Rating]]] = {
        "shares": (Share, result.shares),
        "differences": (Difference, result.differences),
        "claims": (Share, [share for claim in result.claims for share in claim]),
        "humor": (Rating, result.ratings.groups if result.ratings else []),
    }
    for name, path in table_paths.items():
        if name == "rows" and result.study:
            write_table(path, *tabulate_rows(result.study))
        else:
            write_table(path, *tabulate_records(*tables[name]))
    result.files = [output, *table_paths.values()]
    if figure_formats:
        figure_directory.mkdir(exist_ok=True)
        for path, content in figure_files.items():
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(content)
        result.files.append(figure_directory)
    write_text(output, page)
    if stale_paths := _find_stale_files(output, {*result.files, *figure_files}):
        result.notes.append(
            f"{len(stale_paths):,} file(s) are not from this report, such as {stale_paths[0]}. "
            "If an earlier report wrote them, delete them."
        )


def _find_stale_files(output: Path, written_paths: set[Path]) -> list[Path]:
    """Return the existing files that match the output file names but are not in `written_paths`."""
    directory = _get_figure_directory(output)
    paths = [_get_table_path(output, name) for name in TABLE_NAMES]
    paths += sorted(path for suffix in FIGURE_FORMATS for path in directory.glob(f"*.{suffix}"))
    return [path for path in paths if path.exists() and path not in written_paths]
