"""`spacy-stance train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from spacy_stance.cli import options
from spacy_stance.cli.options import MODEL_HELP, LabelColumns, LabelledFiles, SampledResults
from spacy_stance.cli.printers import format_interval
from spacy_stance.cli.terminal import filter_unprinted_notes, print_message, print_table
from spacy_stance.jobs.model import DEFAULT_DEVICE

if TYPE_CHECKING:
    from spacy_stance.analysis.training import TrainingResult


def train(
    files: LabelledFiles,
    output: Annotated[Path, Option("--output", "-o", help="A new directory for the pipeline.")],
    model: Annotated[str | None, Option(help=f"The starting model: {MODEL_HELP}")] = None,
    package: Annotated[
        str | None, Option(help="Also build a wheel of the pipeline, with this name.")
    ] = None,
    device: options.Device = DEFAULT_DEVICE,
    language: options.Language = None,
    results: SampledResults = None,
    task: options.Task = None,
    cutoff: options.Cutoff = None,
    text_column: options.TextColumn = "text",
    target_column: options.TargetColumn = "target",
    target: options.SingleTarget = None,
    about: options.About = None,
    about_column: options.AboutColumn = None,
    label_column: LabelColumns = None,
    label_map: options.LabelMap = None,
    encoding: options.Encoding = None,
    seed: options.Seed = 0,
) -> None:
    """Fine-tune a pretrained model on rows labelled for stance, offense or humor."""
    from spacy_stance import analysis

    form = options.build_labelled_form(locals())
    result = analysis.train(
        files,
        output,
        model,
        form=form,
        results=results,
        task=task,
        cutoff=cutoff,
        package=package,
        seed=seed,
        device=device,
        language=language,
    )
    _print_result(result, output)


def _print_result(result: TrainingResult, output: Path) -> None:
    print_message(f"Starting model: {result.starting_model}", *filter_unprinted_notes(result.notes))
    print_table(
        f"Scores on {result.dev_row_count:,} dev rows, with 95% intervals, before and after "
        f"training on {result.train_row_count:,} other rows",
        ["", result.metric],
        [["before", format_interval(result.before)], ["after", format_interval(result.after)]],
    )
    directory = output.resolve()
    if result.improved:
        print_message(
            f"Saved the trained model. Use it with --model {directory}, or with spacy.load."
        )
    else:
        print_message(
            f"Training did not improve {result.metric}, so {directory} holds the starting model. "
            "More labels may help."
        )
    print_message(
        f"{result.run_directory} contains your texts as .spacy files, and a config for spacy train."
    )
    if result.wheel:
        package = result.wheel.name.partition("-")[0]
        print_message(f"Built {result.wheel}. Once it is installed, its name is {package}.")
