"""`spacy-stance agreement`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from spacy_stance.cli import options
from spacy_stance.cli.options import LabelColumns
from spacy_stance.cli.printers import format_example
from spacy_stance.cli.terminal import print_message, print_table
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL

if TYPE_CHECKING:
    from spacy_stance.annotations.agreement import Agreement

MAX_PRINTED_DISAGREEMENTS = 10


def agreement(
    files: options.LabelledFiles,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write all annotations here for adjudication.")
    ] = None,
    text_column: options.TextColumn = "text",
    target_column: options.TargetColumn = "target",
    target: options.SingleTarget = None,
    label_column: LabelColumns = None,
    label_map: options.LabelMap = None,
    about_column: options.AboutColumn = None,
    model_label: Annotated[
        list[str] | None, Option(help="A label of a model with custom labels. Repeat it for each.")
    ] = None,
    encoding: options.Encoding = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure inter-annotator agreement, and list the rows to adjudicate."""
    from spacy_stance.analysis import coders

    form = options.build_labelled_form(locals())
    labels = model_label or (FAVOR, AGAINST, NEUTRAL)
    result = coders.agreement(files, output, labels=labels, form=form, overwrite=overwrite)
    _print_result(result, output)


def _print_result(result: Agreement, output: Path | None) -> None:
    alpha = "undefined" if result.alpha is None else f"{result.alpha:.3f}"
    print_message(
        f"{result.rows:,} rows have a label, and {result.shared:,} have more than one.",
        f"Krippendorff's alpha: {alpha}.",
        f"Disagreements: {len(result.disagreements):,}, of which {result.unsettled:,} are not "
        f"adjudicated and {result.ties:,} are ties. Unsure: {result.unsure:,}.",
        *result.notes,
    )
    print_table("Annotators", ["annotator", "rows"], result.coders.items())
    if pending := [item for item in result.disagreements if not item.adjudicated_label]:
        rows = [
            [
                f"{item.path.name}, row {item.row_number}",
                format_example(item.text),
                item.target,
                ", ".join(item.answers.values()),
            ]
            for item in pending[:MAX_PRINTED_DISAGREEMENTS]
        ]
        print_table("First rows to adjudicate", ["input", "text", "target", "annotations"], rows)
    if output:
        print_message(
            "", f"Wrote {output}, with the disagreements first. Fill in their `settled` column."
        )
    elif pending:
        print_message("", "Pass -o FILE to write all disagreements for adjudication.")
