"""Locate the results that labelled rows were sampled from, to identify the model."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from spacy_stance.annotations.annotation_files import (
    SAMPLE_SHEET_WARNING,
    AnnotationFiles,
    LabelSources,
)
from spacy_stance.annotations.filtering import (
    exclude_non_english_rows,
    exclude_training_rows,
    filter_rows,
)
from spacy_stance.annotations.gold import load_labelled_results
from spacy_stance.annotations.items import (
    PROVENANCE_ADAPTER,
    PROVENANCE_COLUMN,
    STRATUM_COLUMN,
    SampleProvenance,
    make_ascii_key,
)
from spacy_stance.annotations.labelled import LabelledRows, read_labelled
from spacy_stance.annotations.matching import match_evaluation_rows, match_labelled_rows
from spacy_stance.errors import DataError, InputError, InputWarning, emit_warnings
from spacy_stance.files import resolve_portable_path
from spacy_stance.jobs.metadata import Metadata, read_metadata
from spacy_stance.records import FAVOR, Stance
from spacy_stance.results.reader import ResultsTable, open_results
from spacy_stance.tables import LabelledForm, Table, open_table
from spacy_stance.tables.cells import to_text
from spacy_stance.tables.dataframes import Frame, convert_frame_to_table, is_frame
from spacy_stance.tables.metadata_file import METADATA_SUFFIX
from spacy_stance.tables.table import RESULT_ROW_COLUMN, has_predictions


def list_sources(file: LabelSources) -> list[str | Path | Frame]:
    """Normalize `file`, a single source or a sequence of sources, to a list."""
    if isinstance(file, list | tuple):
        return list(file)
    return [cast("str | Path | Frame", file)]


def get_first_source(file: LabelSources) -> str | Path | Frame:
    """Return the first labelled file in `file`."""
    if not (sources := list_sources(file)):
        raise InputError("`file` is an empty list. Give at least one labelled file.")
    return sources[0]


def has_multiple_sources(file: LabelSources) -> bool:
    """Return whether `file` lists more than one labelled file."""
    return len(list_sources(file)) > 1


def open_first_table(file: LabelSources, form: LabelledForm) -> Table:
    """Open the first labelled table in `file`, with the text column and encoding of `form`."""
    source = get_first_source(file)
    if is_frame(source):
        return convert_frame_to_table(source)
    if not isinstance(source, str | Path):
        raise DataError(f"`file` must be a path or a DataFrame, got {source!r:.40}.")
    return open_table(source, form.text_column, encoding=form.encoding)


def emit_reader_warnings(file: LabelSources, form: LabelledForm) -> list[str]:
    """Emit and return the table reader's warnings, such as a detected encoding.

    Args:
        file: The labelled files.
        form: The text column and encoding of `file`.
    """
    tables = (open_first_table(source, form) for source in list_sources(file))
    distinct = dict.fromkeys(warning for table in tables for warning in table.warnings)
    warnings = [warning for warning in distinct if warning != SAMPLE_SHEET_WARNING]
    emit_warnings(warnings, InputWarning)
    return warnings


def find_source_results(
    file: LabelSources,
    form: LabelledForm,
    explicit_results: str | Path | Frame | None,
    *,
    requires_model: bool,
) -> ResultsTable | None:
    """Return the results that a sample was drawn from, or `file` if it is a results table.

    Args:
        file: The labelled files.
        form: The column options of `file`.
        explicit_results: The caller's `results`, or None to use the path recorded in the sample.
        requires_model: Whether the model is taken from the results, as well as the paraphrases.
    """
    if explicit_results is not None:
        return open_results(explicit_results)
    table = open_first_table(file, form)
    if table.find_column(RESULT_ROW_COLUMN) is None:
        if not _is_results_table(table) or form.target_column != "target":
            return None
        return open_results(get_first_source(file), form.text_column, form.encoding)
    provenance = _read_provenance(table)
    if provenance is None or provenance.results_path is None:
        return _search_results(table, file, form, requires_model)
    results = _open_recorded_results(provenance.results_path, table.path.parent)
    # With an explicit model, unrelated results at the recorded path are ignored.
    if results is None or requires_model or _is_possible_source(results, file, form):
        return results
    return None


def is_stratified_sample(table: Table) -> bool:
    """Return whether `table` has stratum columns, or records that it was drawn with strata."""
    provenance = _read_provenance(table)
    return table.find_column(STRATUM_COLUMN) is not None or bool(provenance and provenance.stratify)


def _read_provenance(sample: Table) -> SampleProvenance | None:
    """Return the first valid provenance cell of `sample`, or None."""
    index = sample.find_column(PROVENANCE_COLUMN)
    if index is not None:
        for row in sample.rows():
            with suppress(ValueError):  # The label reader reports a malformed cell.
                return PROVENANCE_ADAPTER.validate_json(to_text(row.cells[index]))
    return None


def _open_recorded_results(reference: str, sample_directory: Path) -> ResultsTable | None:
    """Open the results at the path `reference`, even if the sample has been moved."""
    for directory in (sample_directory, Path.cwd()):
        for path in (resolve_portable_path(reference, directory), directory / Path(reference).name):
            if path.is_file():
                return open_results(path)
    return None


def _search_results(
    table: Table, file: LabelSources, form: LabelledForm, requires_model: bool
) -> ResultsTable | None:
    """Search the sample's directory for its source results.

    A sample records no results path if it was drawn from a DataFrame or by version 0.4.0.
    """
    candidates = _open_results_in_directory(table.path.parent)
    if not requires_model and not any(results.metadata.wordings for results in candidates):
        return None
    matches = [results for results in candidates if _is_possible_source(results, file, form)]
    if len({_serialize_settings(results.metadata, requires_model) for results in matches}) > 1:
        names = ", ".join(f"{match.table.path.name} ({match.metadata.model})" for match in matches)
        raise DataError(
            f"{table.path} matches several results with different settings: {names}. "
            "Set `results` to the ones that it was drawn from."
        )
    return matches[0] if matches else None


def read_saved_predictions(
    results: ResultsTable, file: LabelSources, form: LabelledForm, *, is_explicit: bool
) -> tuple[LabelledRows, list[Stance]]:
    """Return the evaluation rows in `file`, and the prediction saved in `results` for each.

    Args:
        results: The results table.
        file: The labelled files.
        form: The column options of `file`.
        is_explicit: Whether the caller passed `results`. If False, `file` is a sample or a results
            table.
    """
    labelled = verify_sample_design(read_labelled(file, results.labels, form), file, form, results)
    if is_explicit or labelled.result_rows or has_multiple_sources(file):
        labelled, matches = match_evaluation_rows(results, labelled)
        return labelled, [result.stance for result in matches]
    by_number = {result.row.number: result for result in results}
    if results.metadata.other_language:
        labelled = exclude_non_english_rows(labelled, results.metadata.language)
    predicted = filter_rows(labelled, [number in by_number for number in labelled.row_numbers])
    if not predicted.rows:
        raise DataError(f"No labelled row of {labelled.path} has an answer. Set `model`.")
    if excluded_count := len(labelled.rows) - len(predicted.rows):
        predicted.warnings.append(
            f"Left out {excluded_count:,} labelled row(s) that have no answer."
        )
    is_training_row = [results.is_training_text(by_number[n]) for n in predicted.row_numbers]
    predicted = exclude_training_rows(predicted, is_training_row)
    return predicted, [by_number[number].stance for number in predicted.row_numbers]


def verify_sample_design(
    labelled: LabelledRows, file: LabelSources, form: LabelledForm, results: ResultsTable | None
) -> LabelledRows:
    """Return `labelled`, with `has_known_weights` cleared if its sampling design was deleted.

    A simple random sample of version 0.4.0 has the same columns as a stratified sample whose hidden
    columns were deleted. The sample is identified as simple random only if some seed reproduces it
    from `results`.

    Args:
        labelled: The rows that were read from `file`.
        file: The labelled files.
        form: The column options of `file`.
        results: The results that `labelled` was sampled from, if known.
    """
    if not labelled.result_rows or any(item.provenance or item.stratum for item in labelled.items):
        return labelled
    with suppress(DataError):  # Without matching results, infer the design from the columns.
        if results := results or find_source_results(file, form, None, requires_model=True):
            _, gold = load_labelled_results(results, AnnotationFiles(file, results.labels, form))
            return replace(labelled, has_known_weights=gold.design.has_known_weights)
    return labelled


def _is_results_table(table: Table) -> bool:
    has_known_labels = f"p_{FAVOR}" in table.columns or read_metadata(table.path).exists
    return has_known_labels and has_predictions(table)


def _open_results_in_directory(directory: Path) -> list[ResultsTable]:
    """Open the results in `directory`, skipping other programs' files with the same suffix."""
    tables = []
    for path in sorted(directory.glob(f"*{METADATA_SUFFIX}")):
        with suppress(DataError, OSError):
            tables.append(open_results(path.with_name(path.name.removesuffix(METADATA_SUFFIX))))
    return tables


def _is_possible_source(results: ResultsTable, file: LabelSources, form: LabelledForm) -> bool:
    """Return whether every row of `file` is in `results`.

    The targets are compared first, so that a mismatch avoids reading `results`.
    """
    try:
        labelled = read_labelled(file, results.labels, form)
        targets = set(map(make_ascii_key, results.metadata.targets))
        has_all_targets = targets and not results.metadata.target_column
        if has_all_targets and make_ascii_key(labelled.rows[0].target) not in targets:
            return False
        match_labelled_rows(results, labelled)
    except DataError:
        return False
    return True


def _serialize_settings(metadata: Metadata, requires_model: bool) -> str:
    """Return the settings that two results must share to be interchangeable, as JSON."""
    settings: list[object] = [metadata.wordings]
    if requires_model:
        model = metadata.model_ids.get("stance")
        settings += [model, metadata.about, metadata.about_column]
    return json.dumps(settings, sort_keys=True)
