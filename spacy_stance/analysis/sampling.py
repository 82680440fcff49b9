"""`sample`: draw a random sample of results for annotation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spacy_stance.annotations.annotation_files import AnnotationFiles, LabelSources
from spacy_stance.annotations.items import MAX_LABELLED_ROWS
from spacy_stance.annotations.samples import extend_items, sample_items, tabulate_sample
from spacy_stance.annotations.workbook import write_annotation_table
from spacy_stance.arguments import check_arguments
from spacy_stance.errors import InputError
from spacy_stance.files import check_output_path, get_portable_path, inherit_permissions
from spacy_stance.results.reader import open_results
from spacy_stance.tables.dataframes import Frame, is_frame
from spacy_stance.tables.formats import resolve_format


@check_arguments
def sample(
    results: str | Path | Frame,
    output: str | Path,
    n: int = 200,
    *,
    stratify: str | Sequence[str] = (),
    extend: LabelSources | None = None,
    seed: int = 0,
    text_column: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
) -> int:
    """Write a random sample of the predicted rows, without the predictions.

    The row order is random, so every prefix is also a random sample, and a larger sample with the
    same `seed` has the smaller sample as a prefix.

    Args:
        results: A file or DataFrame from `predict`.
        output: The output file, which annotators fill in.
        n: The number of rows to draw.
        stratify: Column names or nested field paths in `results`. Each combination of their values
            gets an equal allocation. `stance` is the model's prediction.
        extend: A labelled sample of these results, or each annotator's copy. `output` contains the
            rows and labels of `extend`, followed by `n` new rows, allocated to minimize the width
            of the confidence intervals.
        seed: The random seed. With `extend`, the seed of that sample is used instead.
        text_column: The text column's name, if `results` has no metadata file.
        encoding: The encoding of `results`, if another program re-encoded the file.
        overwrite: Replace `output` if it exists.

    Returns:
        The number of rows drawn.
    """
    if not 1 <= n <= MAX_LABELLED_ROWS:
        raise InputError(f"`n` must be from 1 to {MAX_LABELLED_ROWS:,}, got {n}.")
    source = open_results(results, text_column, encoding)
    files = None if extend is None else AnnotationFiles(extend, source.labels)
    output = Path(output)
    resolve_format(output)
    input_paths = list(filter(Path.exists, [source.table.path, *(files.paths if files else [])]))
    check_output_path(output, input_paths, overwrite)
    columns = tuple(dict.fromkeys([stratify] if isinstance(stratify, str) else stratify))
    if files is None:
        items = sample_items(source, n, columns, seed)
        count = len(items)
    else:
        items, count = extend_items(source, files, n, columns)
    results_path = (
        None if is_frame(results) else get_portable_path(source.table.path, output.parent)
    )
    for item in items:
        item.provenance = item.provenance and replace(item.provenance, results_path=results_path)
    with inherit_permissions(input_paths):
        write_annotation_table(output, tabulate_sample(items), "label", source.labels)
    return count
