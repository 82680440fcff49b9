"""`predict` and `rate`: run a file or a DataFrame of posts through a model."""

from pathlib import Path

from spacy_stance.arguments import check_arguments_with_hints
from spacy_stance.errors import InputError
from spacy_stance.jobs.in_memory import run_frame_job
from spacy_stance.jobs.model import DEFAULT_DEVICE, DEFAULT_MODEL
from spacy_stance.jobs.options import JobOptions
from spacy_stance.jobs.progress import ProgressCallback
from spacy_stance.jobs.run import Summary, run_file_job
from spacy_stance.jobs.targets import Targets
from spacy_stance.records import DEFAULT_RATER
from spacy_stance.tables.dataframes import Frame, is_frame

TEXT_LIST_HINT = 'For a list of texts, write `pandas.DataFrame({"text": texts})`.'
TARGETS_HINT = 'Name any targets, as in `predict(frame, targets=["coal"])`.'


@check_arguments_with_hints(file=TEXT_LIST_HINT, output=TARGETS_HINT)
def predict(
    file: str | Path | Frame,
    output: str | Path | None = None,
    targets: Targets | None = (),
    *,
    targets_file: str | Path | None = None,
    text_column: str = "text",
    target_column: str | None = None,
    about: str | None = None,
    about_column: str | None = None,
    model: str | Path = DEFAULT_MODEL,
    humor: bool = False,
    early_exit: bool = True,
    language: str | None = None,
    device: str = DEFAULT_DEVICE,
    encoding: str | None = None,
    format: str | None = None,
    output_format: str | None = None,
    exact: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    worker_memory: float | None = None,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Summary | Frame:
    """Predict the stance of each row on each target. An interrupted run resumes when repeated.

    Args:
        file: The table of posts, `-` for standard input, or a pandas or Polars DataFrame.
        output: The results file, or `-` for standard output. Omit it if `file` is a DataFrame.
        targets: The targets to predict for every row. A dict maps each target to its paraphrases,
            and the predictions for the target and its paraphrases are averaged. A DataFrame has the
            same columns as `targets_file`.
        targets_file: Additional targets: a table with `target` and optionally `wordings`, or a
            `.txt` file with one target per line.
        text_column: The text column's name, or a nested field path such as `data.text`.
        target_column: A column with a target for each row.
        about: The context of every text, such as a survey's question.
        about_column: A column with a context for each row.
        model: `auto`, `base`, `fast`, `large`, `multilingual`, a pipeline's directory, or an
            installed pipeline's name.
        humor: Also rate each text's humor.
        early_exit: Skip the later encoder layers for low-relevance pairs, to reduce run time.
        language: The language code of all texts. By default it is detected for each text.
        device: The compute device: `auto`, `cpu`, `cuda` or `mps`.
        encoding: The encoding of a text file. By default it is detected.
        format: The input format, such as `jsonl`. By default it is inferred from the extension.
        output_format: The format of standard output. Standard input and output default to CSV.
        exact: Disable formula escaping in CSV and TSV output.
        ray: The address of a Ray cluster to score on, or `local`.
        workers: The number of Ray workers.
        worker_memory: The memory that each Ray worker reserves, in GB.
        overwrite: Replace an output, or saved progress, that was written by a different job.
        progress: A callback that receives, at each checkpoint, the completed and total distinct
            pair counts. If `file` is a DataFrame, the callback replaces the progress bar.

    Returns:
        For file input, the counts of rows, pairs and languages, and any warnings. If `file` is a
        DataFrame, a new DataFrame of the same type, with the same columns as an output file.
    """
    return _run_job(file, output, JobOptions.from_arguments(locals()), progress)


@check_arguments_with_hints(file=TEXT_LIST_HINT)
def rate(
    file: str | Path | Frame,
    output: str | Path | None = None,
    *,
    text_column: str = "text",
    model: str | Path = DEFAULT_RATER,
    evidence: bool = False,
    language: str | None = None,
    device: str = DEFAULT_DEVICE,
    encoding: str | None = None,
    format: str | None = None,
    output_format: str | None = None,
    exact: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    worker_memory: float | None = None,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Summary | Frame:
    """Rate the humor and offense of each row. An interrupted run resumes when repeated.

    Args:
        file: The table of posts, `-` for standard input, or a pandas or Polars DataFrame.
        output: The results file, or `-` for standard output. Omit it if `file` is a DataFrame.
        text_column: The text column's name, or a nested field path such as `data.text`.
        model: `auto`, `base`, `fast`, `multilingual`, or the directory or package name of a
            pipeline with a rater.
        evidence: Also output each text's most offensive sentence.
        language: The language code of all texts. By default it is detected for each text.
        device: The compute device: `auto`, `cpu`, `cuda` or `mps`.
        encoding: The encoding of a text file. By default it is detected.
        format: The input format, such as `jsonl`. By default it is inferred from the extension.
        output_format: The format of standard output. Standard input and output default to CSV.
        exact: Disable formula escaping in CSV and TSV output.
        ray: The address of a Ray cluster to score on, or `local`.
        workers: The number of Ray workers.
        worker_memory: The memory that each Ray worker reserves, in GB.
        overwrite: Replace an output, or saved progress, that was written by a different job.
        progress: A callback that receives, at each checkpoint, the completed and total distinct
            text counts. If `file` is a DataFrame, the callback replaces the progress bar.

    Returns:
        For file input, the counts of rows, texts and languages, and any warnings. If `file` is a
        DataFrame, a new DataFrame of the same type, with the same columns as an output file.
    """
    return _run_job(file, output, JobOptions.from_arguments(locals()), progress)


def _run_job(
    posts: str | Path | Frame,
    output: str | Path | None,
    options: JobOptions,
    progress: ProgressCallback | None,
) -> Summary | Frame:
    if is_frame(posts):
        if output is not None or options.output_format:
            raise InputError(
                f"A DataFrame's results are returned, so give no output. {TARGETS_HINT}"
            )
        return run_frame_job(posts, options, progress)
    if output is None:
        raise InputError("Give an output for a file's results, or give the posts as a DataFrame.")
    return run_file_job(posts, output, options, progress)
