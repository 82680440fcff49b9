"""`discover`: lists the targets of the texts in a file or a DataFrame."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from spacy_stance.arguments import check_arguments
from spacy_stance.discovery.results import Claim, Discovery, Topic
from spacy_stance.errors import InputError, InputWarning, ModelError, emit_warnings
from spacy_stance.files import check_output_path, inherit_permissions
from spacy_stance.jobs.model import DEFAULT_DEVICE, DEFAULT_MODEL, load_model
from spacy_stance.jobs.progress import ProgressCallback, show_tqdm_progress
from spacy_stance.jobs.streams import STANDARD_STREAM, resolve_input_path, resolve_output_path
from spacy_stance.records import AGAINST, FAVOR
from spacy_stance.tables.dataframes import (
    Frame,
    convert_frame_to_table,
    convert_to_frame_type,
    is_frame,
)
from spacy_stance.tables.formats import open_source, resolve_format, write_table
from spacy_stance.tables.source import TableSource

MAX_TOP = 500


@check_arguments
def discover(
    file: str | Path | Frame,
    output: str | Path | None = None,
    *,
    claims: bool = False,
    text_column: str = "text",
    sum_columns: str | Sequence[str] = (),
    top: int = 50,
    max_texts: int = 10_000,
    seed: int = 0,
    model: str | Path = DEFAULT_MODEL,
    device: str = DEFAULT_DEVICE,
    language: str | None = None,
    encoding: str | None = None,
    format: str | None = None,
    output_format: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Discovery | Frame:
    """List the targets in a corpus, ranked by their number of non-neutral predictions.

    Args:
        file: The table of posts, `-` for standard input, or a pandas or Polars DataFrame.
        output: The file to write the targets to, if any, or `-` for standard output.
        claims: Return claims (sentences that make a proposal) instead of noun phrases.
        text_column: The text column's name, or a nested field path such as `data.text`.
        sum_columns: Numeric columns to sum over each target's texts for each stance. `"agrees"`
            adds the columns `agrees_favor` and `agrees_against`.
        top: The maximum number of targets, up to 500.
        max_texts: The maximum number of distinct texts. A larger input is sampled at random.
        seed: The random seed for sampling `max_texts` texts.
        model: `auto`, `base`, `fast`, `large`, `multilingual`, or a saved pipeline's directory.
        device: The compute device: `auto`, `cpu`, `cuda` or `mps`.
        language: The language of every text, such as `en`. By default it is detected.
        encoding: The encoding of a text file. By default it is detected.
        format: The input format, such as `jsonl`. By default it is inferred from the extension.
        output_format: The format of standard output. Standard input and output default to CSV.
        overwrite: Replace `output` if it exists.
        progress: A callback that receives the completed and total pair counts. Defaults to a
            progress bar if `file` is a DataFrame.

    Returns:
        For file input, a `Discovery`. If `file` is a DataFrame, a DataFrame of the same type with a
        row for each target, and a warning if the texts were sampled.
    """
    # Deferred import: the lexicons are slow to load, and no other command needs them.
    from spacy_stance.discovery.claims import discover_claims
    from spacy_stance.discovery.corpus import build_corpus, sample_texts
    from spacy_stance.discovery.topics import discover_topics

    sum_columns = [sum_columns] if isinstance(sum_columns, str) else list(sum_columns)
    _validate_arguments(file, output, top, max_texts, sum_columns)
    row_type, discover_targets = (Claim, discover_claims) if claims else (Topic, discover_topics)
    with ExitStack() as stack:
        path = (
            None
            if output is None
            else stack.enter_context(resolve_output_path(output, output_format))
        )
        input_paths = []
        if is_frame(file):
            table = convert_frame_to_table(file)
            progress = progress or stack.enter_context(show_tqdm_progress("pair"))
        else:
            input_path = stack.enter_context(resolve_input_path(file, format, path or Path()))
            name = Path("standard input" if str(file) == STANDARD_STREAM else file)
            table = open_source(TableSource(input_path, name, text_column, encoding), format)
            input_paths.append(input_path)
        if path:
            resolve_format(path)
            check_output_path(path, input_paths, overwrite)
        sample = sample_texts(table, text_column, max_texts, seed, sum_columns)
        emit_warnings(table.warnings, InputWarning)
        predictor = load_model(model, device=device, language=language)
        if not {FAVOR, AGAINST} <= set(predictor.labels):
            raise ModelError(
                f"model {str(model)!r} must have the labels {FAVOR!r} and {AGAINST!r}, "
                f"got {predictor.labels}."
            )
        corpus = build_corpus(sample, predictor)
        result = discover_targets(corpus, predictor.detector, top, progress)
        columns = [*row_type._fields, *result.sums]
        rows = [
            (*target, *sums)
            for target, *sums in zip(result.targets, *result.sums.values(), strict=True)
        ]
        if path:
            check_output_path(path, input_paths, overwrite)  # `path` may exist by now.
            with inherit_permissions(input_paths):
                write_table(path, columns, rows)
    if not is_frame(file):
        return result

    import pandas as pd

    if result.texts < sample.distinct_count:
        emit_warnings([" ".join(result.notes)])
    return convert_to_frame_type(
        file, pd.DataFrame(rows, columns=columns).astype(row_type.__annotations__)
    )


def _validate_arguments(
    file: object, output: str | Path | None, top: int, max_texts: int, sum_columns: list[str]
) -> None:
    if not 1 <= top <= MAX_TOP:
        raise InputError(f"`top` must be from 1 to {MAX_TOP}, got {top}.")
    if max_texts < 1:
        raise InputError(f"`max_texts` must be at least 1, got {max_texts}.")
    for column in sum_columns:
        if f"{column}_{FAVOR}" in Topic._fields:
            raise InputError(
                f"`sum_columns` cannot include {column!r}: the result already has a column "
                f"'{column}_{FAVOR}'. Rename the input's column."
            )
    if output is None and not is_frame(file) and str(file) == STANDARD_STREAM:
        raise InputError("`output` is required when the input is '-'. Use '-' for standard output.")
