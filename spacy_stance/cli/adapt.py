"""`spacy-stance adapt`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from spacy_stance.cli import options
from spacy_stance.cli.options import MODEL_HELP, LabelColumns, LabelledFiles, SampledResults
from spacy_stance.cli.printers import format_score_row
from spacy_stance.cli.terminal import filter_unprinted_notes, print_message, print_table
from spacy_stance.jobs.model import DEFAULT_DEVICE, PRETRAINED_DETECTORS

if TYPE_CHECKING:
    from spacy_stance.analysis.adaptation import Adaptation

MIN_ROWS_TO_SUGGEST_TUNING = 400


def adapt(
    files: LabelledFiles,
    output: Annotated[Path, Option("--output", "-o", help="A new directory for the pipeline.")],
    model: Annotated[str | None, Option(help=MODEL_HELP)] = None,
    device: options.Device = DEFAULT_DEVICE,
    language: options.Language = None,
    results: SampledResults = None,
    tune: Annotated[bool, Option("--tune", help="Fine-tune the encoder, as `train` does.")] = False,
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
    """Adapt a model to your labelled rows, and keep the change if it improves the fit."""
    from spacy_stance import analysis

    form = options.build_labelled_form(locals())
    result = analysis.adapt(
        files,
        output,
        model,
        form=form,
        results=results,
        tune=tune,
        seed=seed,
        device=device,
        language=language,
    )
    _print_result(result, output, tune)


def _print_result(result: Adaptation, output: Path, tune: bool) -> None:
    before, after = result.before.overall, result.after.overall
    labels = result.before.labels
    print_message(
        f"Starting model: {result.before.model}", *filter_unprinted_notes(result.before.notes)
    )
    title = "Cross-validated F1, before and after adaptation"
    if tune:
        title = f"F1 on held-out rows, before and after fine-tuning on {result.tuned_rows:,} others"
    print_table(
        title,
        ["", "rows", "macro", *labels],
        [format_score_row("before", before, labels), format_score_row("after", after, labels)],
    )
    if not result.improved:
        print_message(
            f"Adaptation did not help, so {output} holds the starting model. More labels may help."
        )
    else:
        directory = f"./{output}" if str(output) in PRETRAINED_DETECTORS else output
        print_message(
            f"Saved the model, fitted to {result.tuned_rows:,} rows. Use --model {directory}."
        )
        if after.macro_f1.value <= before.macro_f1.value:
            print_message("Macro-F1 did not increase, but the probabilities fit these rows better.")
        if not tune:
            print_message("You can reuse these labels to correct this model's proportions.")
    if not tune and before.rows >= MIN_ROWS_TO_SUGGEST_TUNING:
        print_message("With this many rows, --tune may improve the model further.")
