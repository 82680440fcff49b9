"""Score a file: validate it, predict each distinct pair once, then write the results."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from spacy_stance.errors import DataError, InputWarning, emit_warnings
from spacy_stance.files import (
    check_output_path,
    compute_path_checksum,
    inherit_permissions,
    write_atomically,
)
from spacy_stance.jobs.columns import RELEVANCE, Cells
from spacy_stance.jobs.corpus import Corpus, open_corpus
from spacy_stance.jobs.inference import iterate_requests, predict_pending_requests
from spacy_stance.jobs.metadata import (
    FORMAT_VERSION,
    Metadata,
    PredictionSketch,
    get_score_columns,
    parse_metadata,
    read_metadata,
    read_verified_metadata,
    serialize_metadata,
)
from spacy_stance.jobs.model import load_model
from spacy_stance.jobs.options import JobOptions
from spacy_stance.jobs.output import OutputRows, get_added_columns
from spacy_stance.jobs.predictor import Paraphrases, Predictor
from spacy_stance.jobs.preflight import RowCounts, check_output_limits, count_rows
from spacy_stance.jobs.progress import ProgressCallback
from spacy_stance.jobs.progress_store import ProgressStore, get_progress_path, open_progress_store
from spacy_stance.jobs.streams import STANDARD_STREAM, resolve_output_path
from spacy_stance.tables.formats import resolve_format
from spacy_stance.tables.formula_escaping import escape_content
from spacy_stance.tables.metadata_file import get_metadata_path
from spacy_stance.tables.table import TableContent, has_predictions
from spacy_stance.text.language import find_most_frequent_language

LANGUAGE_SAMPLE_SIZE = 1000
"""The number of texts that are sampled to find a corpus's most frequent language."""
PREDICTION_KEYS = {
    "input_sha256": "the input file",
    "model_ids": "the model, or `humor`",
    "targets": "the list of targets",
    "wordings": "the paraphrases of a target",
    "evidence": "`evidence`",
    "early_exit": "`early_exit=False`",
    "language": "`language`",
    "text_column": "the text column",
    "target_column": "the target column",
    "about": "`about`",
    "about_column": "`about_column`",
}
"""The metadata keys that the predictions depend on, with their names in error messages."""
OUTPUT_KEYS = {
    "exact": "`exact`",
    "encoding": "`encoding`",
    "input_rows": "how the input is read",
    "output_rows": "how the input is read",
    "without_text": "how the input is read",
}
"""The metadata keys that affect only the output. They do not invalidate saved progress."""
KEYS_WITHOUT_DEFAULT = {"early_exit", *OUTPUT_KEYS}
"""The metadata keys that are not compared if an earlier run did not record them."""


@dataclass(frozen=True)
class Summary:
    """The outcome of a job.

    Attributes:
        counts: The numbers of rows read, written, and without a text or a target.
        notes: Warnings about assumptions and skipped data.
        scored: The number of distinct pairs, or texts for `rate`, that this run scored.
        resumed: The number of pairs or texts that were restored from an interrupted run.
        already_done: Whether the output was complete before this run.
        languages: The number of input rows with a text and a target, by language code, in
            descending order.
        other_language: The number of rows in `languages` that an English-only detector skipped.
        without_humor: The number of rows in `languages` whose language the rater does not support.
    """

    counts: RowCounts
    notes: list[str]
    scored: int = 0
    resumed: int = 0
    already_done: bool = False
    languages: dict[str, int] = field(default_factory=dict)
    other_language: int = 0
    without_humor: int = 0


def run_file_job(
    file: str | Path,
    output: str | Path,
    options: JobOptions,
    progress: ProgressCallback | None = None,
) -> Summary:
    """Write the rows of `file` with their predictions, resuming from any saved progress.

    Args:
        file: The table of posts, or `-` for standard input.
        output: The results file, or `-` for standard output.
        options: The job's options.
        progress: Called with the completed and the total number of distinct pairs.
    """
    if options.targets_file and str(output) != STANDARD_STREAM:
        check_output_path(Path(output), [Path(options.targets_file)], overwrite=True)
    with (
        resolve_output_path(output, options.output_format) as output_path,
        open_corpus(file, options, output_path) as corpus,
        inherit_permissions(corpus.files),
    ):
        return _run_job(corpus, output_path, options, progress or (lambda completed, total: None))


def load_job_model(options: JobOptions, paraphrases: Paraphrases) -> Predictor:
    """Load and configure the predictor of a job.

    Args:
        options: The model, device and prediction settings.
        paraphrases: The paraphrases to average for each target.
    """
    device = "cpu" if options.ray else options.device  # With Ray, the driver only validates input.
    has_targets = options.targets is not None
    predictor = load_model(options.model, options.humor, has_targets, device, options.language)
    early_exit = predictor.early_exit and bool(options.early_exit)
    return replace(
        predictor, paraphrases=paraphrases, evidence=bool(options.evidence), early_exit=early_exit
    )


def load_corpus_model(options: JobOptions, corpus: Corpus) -> Predictor:
    """Load the predictor of a job, with the corpus's most frequent language as its default.

    Args:
        options: The model, device and prediction settings.
        corpus: The job's input.
    """
    predictor = load_job_model(options, corpus.paraphrases)
    if predictor.language:
        return predictor
    language = find_most_frequent_language(corpus.sample_texts(LANGUAGE_SAMPLE_SIZE))
    return replace(predictor, default_language=language)


def _run_job(
    corpus: Corpus, output: Path, options: JobOptions, progress: ProgressCallback
) -> Summary:
    output_format = resolve_format(output)
    previous = read_metadata(output) if output.exists() else Metadata()
    check_output_path(output, corpus.files, options.overwrite or previous.exists)
    counts = count_rows(corpus, output_format)
    check_output_limits(corpus, output_format)
    warnings = list(corpus.table.warnings)
    if counts.truncated:
        warnings.append(f"{counts.truncated:,} row(s) have a text that the export truncated.")
    emit_warnings(warnings, InputWarning)

    predictor = load_corpus_model(options, corpus)
    columns = corpus.get_output_columns(get_added_columns(corpus, predictor))
    if output_format.check_limits:
        output_format.check_limits(TableContent(columns, list))
    metadata = _build_metadata(corpus, predictor).replace(
        **asdict(counts), exact=bool(options.exact)
    )
    if previous.exists and _is_output_complete(output, previous, metadata, options.overwrite):
        by_language = previous.model_dump(include={"languages", "other_language", "without_humor"})
        return Summary(counts, warnings, already_done=True, **by_language)
    if metadata.relevance_column not in (None, RELEVANCE):
        warnings.append(
            f"The input already has a column {RELEVANCE!r}, "
            f"so the predicted relevance is in {metadata.relevance_column!r}."
        )

    with open_progress_store(get_progress_path(output)) as store:
        can_resume = _can_resume_job(output, store, metadata, options.overwrite)
        description = metadata.model_dump(exclude_unset=True)
        store.add_requests(description, iterate_requests(corpus, predictor), resume=can_resume)
        store.clear_invalid_predictions(predictor.is_valid_prediction)
        resumed = store.count_labelled_pairs()
        predict_pending_requests(store, predictor, options.cluster, progress)
        scored = store.count_labelled_pairs() - resumed
        rows = OutputRows(corpus, predictor, store, counts.output_rows)
        _write_results(output, columns, rows, metadata, options)
    if rows.without_words:
        warnings.append(
            f"{rows.without_words:,} row(s) have no words, so their prediction is empty."
        )
    return Summary(counts, warnings, scored, resumed, **rows.get_language_counts())


def _write_results(
    output: Path, columns: list[str], rows: OutputRows, metadata: Metadata, options: JobOptions
) -> None:
    """Write the results and metadata to temporary files, then rename the results file first.

    Renaming the results file can fail, for example if a spreadsheet has the file open.
    """
    corpus = rows.corpus
    score_columns = get_score_columns(metadata.labels)
    sketch = PredictionSketch([columns.index(name) for name in score_columns])

    def iterate_rows() -> Iterator[Cells]:
        for cells in rows:
            sketch.add_row(cells)
            yield cells

    output_format = resolve_format(output)
    content = TableContent(columns, iterate_rows, corpus.table.arrow_types)
    if output_format.evaluates_formulas and not options.exact:
        content = escape_content(content)
    metadata_path = get_metadata_path(output)
    with (
        write_atomically(metadata_path) as temporary_metadata,
        write_atomically(output) as temporary_results,
    ):
        output_format.write(temporary_results, content)
        corpus.verify_checksum()
        check_output_path(output, corpus.files, options.overwrite)
        metadata = metadata.replace(
            **rows.get_language_counts(),
            output_sha256=compute_path_checksum(temporary_results),
            prediction_hashes=sketch.hashes,
        )
        serialized = serialize_metadata(metadata, metadata_path.parent)
        temporary_metadata.write_text(serialized, encoding="utf-8")


def _build_metadata(corpus: Corpus, predictor: Predictor) -> Metadata:
    columns = corpus.table.columns
    context, context_index = corpus.contexts
    has_relevance = RELEVANCE in predictor.columns
    metadata = Metadata(
        format_version=FORMAT_VERSION,
        input=corpus.table.path.name,
        input_sha256=corpus.checksum,
        encoding=corpus.source.explicit_encoding if corpus.source else None,
        text_column=columns[corpus.text_index],
        target_column=None if corpus.target_index is None else columns[corpus.target_index],
        targets=corpus.targets,
        wordings={target: list(values) for target, values in corpus.paraphrases.items()},
        evidence=predictor.evidence,
        early_exit=predictor.early_exit,
        language=predictor.language,
        default_language=predictor.default_language,
        about=context,
        about_column=None if context_index is None else columns[context_index],
        relevance_column=corpus.get_unused_name(RELEVANCE) if has_relevance else None,
        model=predictor.name,
        backbone=predictor.backbone,
        model_ids=predictor.model_ids,
        labels=predictor.labels,
        adapted=predictor.is_adapted,
        tuned_on=predictor.training_text_hashes,
    )
    if not corpus.has_targets and has_predictions(corpus.table):
        return metadata.replace(stance_record=read_verified_metadata(corpus.table).stance_metadata)
    return metadata


def _describe_changes(previous: Metadata, current: Metadata, keys: dict[str, str]) -> str:
    """Return the names of the `keys` whose values differ between two runs."""
    unknown = KEYS_WITHOUT_DEFAULT - previous.model_fields_set
    changed = (k for k in keys if k not in unknown and getattr(previous, k) != getattr(current, k))
    return "; ".join(dict.fromkeys(keys[key] for key in changed))


def _is_output_complete(
    output: Path, previous: Metadata, current: Metadata, overwrite: bool
) -> bool:
    """Return whether `output` is this job's unmodified result.

    Raise an error if `output` exists with other content and `overwrite` is False.
    """
    changes = _describe_changes(previous, current, PREDICTION_KEYS)
    changes = changes or _describe_changes(previous, current, OUTPUT_KEYS)
    if not changes and previous.output_sha256 != compute_path_checksum(output):
        changes = "the output itself"
    if changes and not overwrite:
        raise DataError(
            f"{output} already exists, and this has changed since it was written: {changes}. "
            "Choose another name, or pass `overwrite=True`."
        )
    return not changes


def _can_resume_job(output: Path, store: ProgressStore, current: Metadata, overwrite: bool) -> bool:
    """Return whether `store` holds progress of the job that `current` describes.

    Raise an error if `store` belongs to another job and `overwrite` is False.
    """
    description = store.read_job_description()
    if description is None:
        return False
    previous = parse_metadata(description, get_progress_path(output))
    changes = _describe_changes(previous, current, PREDICTION_KEYS)
    if changes and not overwrite:
        raise DataError(
            f"A run that writes {output} was interrupted, and this has changed since: {changes}. "
            "Repeat the earlier command to resume it, or pass `overwrite=True` to restart."
        )
    return not changes
