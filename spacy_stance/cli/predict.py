"""`spacy-stance predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from spacy_stance.cli import options
from spacy_stance.cli.printers import print_pilot, print_prediction, print_summary
from spacy_stance.cli.terminal import show_progress_bar
from spacy_stance.errors import InputError
from spacy_stance.jobs.model import DEFAULT_DEVICE, DEFAULT_MODEL


def predict(
    file: options.PostsFile = None,
    target: Annotated[
        list[str] | None, Option("--target", "-t", help="A target for every row. May be repeated.")
    ] = None,
    wordings: Annotated[
        list[str] | None,
        Option(help='A target and paraphrases to average: "coal|coal power". May be repeated.'),
    ] = None,
    targets_file: Annotated[
        Path | None, Option(help="A table with a `target` column, or a .txt with one per line.")
    ] = None,
    output: options.Output = None,
    pilot: Annotated[
        int | None,
        Option(help="Score only this many random rows, to compare paraphrases and estimate time."),
    ] = None,
    seed: options.Seed = 0,
    text: options.SingleText = None,
    target_column: Annotated[str | None, Option(help="The column with each row's target.")] = None,
    text_column: options.TextColumn = "text",
    about: options.About = None,
    about_column: options.AboutColumn = None,
    humor: Annotated[bool, Option("--humor", help="Also rate each text's humor.")] = False,
    model: options.ModelName = DEFAULT_MODEL,
    early_exit: Annotated[
        bool, Option(help="Let clearly unrelated pairs exit after a few layers.")
    ] = True,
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
    """Predict each post's stance on each target. Rerun an interrupted command to resume it."""
    from spacy_stance.jobs.in_memory import run_text_job
    from spacy_stance.jobs.options import JobOptions
    from spacy_stance.jobs.run import run_file_job
    from spacy_stance.jobs.targets import merge_targets, split_paraphrases

    groups = [[name] for name in target or ()]
    groups += [split_paraphrases(line) or [""] for line in wordings or ()]
    job = JobOptions.from_arguments(locals() | {"targets": merge_targets(groups)})
    if text is not None:
        if file or output or ray or target_column or about_column or pilot or not job.targets:
            hint = "Give it a --target, and no file, column, -o, --pilot or --ray."
            raise InputError(f"--text prints a table. {hint}")
        print_prediction(*run_text_job(text, job))
    elif file is not None and pilot is not None:
        from spacy_stance.analysis.piloting import run_pilot

        print_pilot(run_pilot(file, job, pilot, seed))
    elif file is not None and output is not None:
        with show_progress_bar() as progress:
            summary = run_file_job(file, output, job, progress)
        print_summary(summary, output, exact, "pair")
    else:
        raise InputError(options.MISSING_INPUT_MESSAGE)
