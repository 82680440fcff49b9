"""`spacy-stance rate`."""

from typing import Annotated

from typer import Option

from spacy_stance.cli import options
from spacy_stance.cli.printers import print_prediction, print_summary
from spacy_stance.cli.terminal import show_progress_bar
from spacy_stance.errors import InputError
from spacy_stance.jobs.model import DEFAULT_DEVICE, PRETRAINED_RATERS
from spacy_stance.records import DEFAULT_RATER


def rate(
    file: options.PostsFile = None,
    output: options.Output = None,
    text: options.SingleText = None,
    text_column: options.TextColumn = "text",
    evidence: Annotated[
        bool, Option("--evidence", help="Also output each text's most offensive sentence.")
    ] = False,
    model: Annotated[
        str, Option(help=f"{', '.join(PRETRAINED_RATERS)}, or a pipeline directory or package.")
    ] = DEFAULT_RATER,
    language: options.Language = None,
    device: options.Device = DEFAULT_DEVICE,
    encoding: options.Encoding = None,
    format: options.InputFormat = None,
    output_format: options.OutputFormat = None,
    exact: options.Exact = False,
    ray: options.Ray = None,
    workers: options.Workers = None,
    worker_memory: options.WorkerMemory = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Rate each post's humor and offense. Rerun an interrupted command to resume it."""
    from spacy_stance.jobs.in_memory import run_text_job
    from spacy_stance.jobs.options import JobOptions
    from spacy_stance.jobs.run import run_file_job

    job = JobOptions.from_arguments(locals())
    if text is not None:
        if file or output or ray:
            raise InputError("--text prints a table. Give it no file, -o or --ray.")
        print_prediction(*run_text_job(text, job))
    elif file is not None and output is not None:
        with show_progress_bar("texts") as progress:
            summary = run_file_job(file, output, job, progress)
        print_summary(summary, output, exact, "text")
    else:
        raise InputError(options.MISSING_INPUT_MESSAGE)
