"""Score a DataFrame or a single text, without writing to disk."""

from collections.abc import Iterator
from contextlib import nullcontext

from spacy_stance.errors import InputError, emit_warnings
from spacy_stance.jobs.corpus import Corpus, open_corpus
from spacy_stance.jobs.inference import iterate_requests, predict_pending_requests
from spacy_stance.jobs.model import MULTILINGUAL_HINT
from spacy_stance.jobs.options import JobOptions
from spacy_stance.jobs.output import LanguageCounts, OutputRows, get_added_columns
from spacy_stance.jobs.predictor import PredictionRequest, PredictionResult, Predictor
from spacy_stance.jobs.progress import ProgressCallback, show_tqdm_progress
from spacy_stance.jobs.progress_store import open_in_memory_store
from spacy_stance.jobs.run import load_corpus_model, load_job_model
from spacy_stance.tables.cells import normalize_whitespace, to_text
from spacy_stance.tables.dataframes import Frame, NewColumn, extend_frame
from spacy_stance.tables.table import make_row_error


def run_frame_job(frame: Frame, options: JobOptions, progress: ProgressCallback | None) -> Frame:
    """Return a frame of the same type as `frame`, with one row per input row and target.

    Args:
        frame: A pandas or Polars DataFrame.
        options: The job's options.
        progress: The progress callback. None shows a progress bar.
    """
    with open_corpus(frame, options) as corpus, open_in_memory_store() as store:
        row_indices = _get_row_indices(corpus)
        predictor = load_corpus_model(options, corpus)
        new_columns = _create_output_columns(corpus, predictor, len(frame.columns))
        store.add_requests({}, iterate_requests(corpus, predictor), resume=False)
        unit = "pair" if corpus.has_targets else "text"
        with nullcontext(progress) if progress else show_tqdm_progress(unit) as callback:
            predict_pending_requests(store, predictor, options.cluster, callback)
        rows = OutputRows(corpus, predictor, store, len(row_indices))
        for cells in rows:
            for column, cell in zip(new_columns, cells[len(frame.columns) :], strict=True):
                column.cells.append(cell)
    emit_warnings(_iterate_language_warnings(rows.get_language_counts()))
    return extend_frame(frame, row_indices, new_columns)


def run_text_job(text: str, options: JobOptions) -> tuple[Predictor, PredictionResult]:
    """Return the predictor, which describes the columns, and its result for `text`.

    Args:
        text: The text to score.
        options: The model, targets and context.
    """
    if not text.strip():
        raise InputError("`text` is empty. Give a text to score.")
    targets = options.targets or {}
    predictor = load_job_model(options, targets)
    context = normalize_whitespace(options.about) or None
    [result] = predictor.predict([PredictionRequest(0, to_text(text), list(targets), context)])
    return predictor, result


def _get_row_indices(corpus: Corpus) -> list[int]:
    """Return the index in the input frame of each output row."""
    indices: list[int] = []
    for row, _, targets, _ in corpus.iterate_posts():
        index = row.number - 1
        if indices and indices[-1] == index:
            problem = "it has a list of texts, targets or contexts. Call `.explode` on that column."
            raise make_row_error(corpus.table.path, row.number, problem)
        indices += [index] * len(targets)
    return indices


def _create_output_columns(
    corpus: Corpus, predictor: Predictor, input_column_count: int
) -> list[NewColumn]:
    """Return the new output columns, without cells.

    The string columns for expanded field paths and for the target come first.
    """
    columns = get_added_columns(corpus, predictor)
    names = corpus.get_output_columns(columns)[input_column_count:]
    dtypes = [str] * (len(names) - len(columns)) + list(columns.values())
    return [NewColumn(name, dtype, []) for name, dtype in zip(names, dtypes, strict=True)]


def _iterate_language_warnings(counts: LanguageCounts) -> Iterator[str]:
    problem = "row(s) are in an unsupported language, and have no"
    if row_count := counts["other_language"]:
        yield f"{row_count:,} {problem} stance. {MULTILINGUAL_HINT}"
    if row_count := counts["without_humor"]:
        yield f"{row_count:,} {problem} humor rating."
