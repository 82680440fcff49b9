"""`compare`: return stance shares and their differences as DataFrames."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from spacy_stance.annotations.annotation_files import AnnotationFiles, LabelSources
from spacy_stance.arguments import check_arguments
from spacy_stance.errors import InputWarning, emit_warnings
from spacy_stance.results.reader import open_results
from spacy_stance.study.differences import Difference
from spacy_stance.study.groups import AnalysisOptions
from spacy_stance.study.runner import check_label_options, run_study, tabulate_records
from spacy_stance.study.shares import Share
from spacy_stance.tables import LabelledForm
from spacy_stance.tables.dataframes import Frame, convert_to_frame_type, is_frame


class Comparison(NamedTuple):
    """The result of `compare`: two DataFrames, with the columns of the report's CSV files."""

    shares: Frame
    differences: Frame


@check_arguments
def compare(
    results: str | Path | Frame,
    labels: LabelSources | None = None,
    *,
    by: str | Sequence[str] = (),
    time: str | None = None,
    period: str | None = None,
    time_format: str | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    population: bool = False,
    on_topic: bool = False,
    assume_random: bool = False,
    text_column: str | None = None,
    form: LabelledForm | None = None,
) -> Comparison:
    """Return the stance shares and their differences as DataFrames.

    The tables are pandas DataFrames, or Polars DataFrames if `results` is a Polars DataFrame. The
    notes that `report` would show are emitted as warnings.

    Args:
        results: A file or DataFrame from `predict`.
        labels: A labelled sample of the results, or one per annotator. Used to correct the shares
            and to compute their confidence intervals.
        by: Column names or nested field paths to group each target's rows by.
        time: The date column's name or nested field path.
        period: `day`, `week`, `month`, `quarter` or `year`.
        time_format: `day-first`, `month-first`, `unix`, `excel`, or a `strptime` format.
        weight: A column of survey weights. It implies `population`.
        cluster: A column of cluster ids, such as the author. It implies `population`.
        population: Treat the rows as a sample, and compute confidence intervals for the population.
        on_topic: Also estimate the shares and differences among the on-topic texts.
        assume_random: Treat the labelled rows as a random sample, even if `sample` did not draw
            them or annotators skipped some rows.
        text_column: The text column's name, if `results` has no metadata file.
        form: The column names of `labels`, if they differ from the `sample` format.
    """
    options = AnalysisOptions(
        by, time, period, time_format, weight, cluster, population, on_topic, assume_random
    )
    check_label_options(labels, form, options)
    source = open_results(results, text_column)
    files = None if labels is None else AnnotationFiles(labels, source.labels, form)
    study = run_study(source, files, options)
    emit_warnings(study.warnings, InputWarning)
    frames = [_build_frame(Share, study.shares), _build_frame(Difference, study.differences)]
    return Comparison(
        *(convert_to_frame_type(results, frame) if is_frame(results) else frame for frame in frames)
    )


def _build_frame[T: (Share, Difference)](record_type: type[T], records: list[T]) -> pd.DataFrame:
    """Return `records` as a DataFrame whose dtypes follow `record_type`, even if it is empty."""
    names, rows = tabulate_records(record_type, records)
    dtypes = {
        field.name: field.type if field.type in (str, int) else float
        for field in fields(record_type)
    }
    return pd.DataFrame(rows, columns=names).astype(dtypes)
