"""`spacy-stance report`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from spacy_stance.cli import options
from spacy_stance.cli.options import LabelColumns
from spacy_stance.cli.terminal import print_message, print_verbatim
from spacy_stance.jobs.model import DEFAULT_DEVICE
from spacy_stance.records import OFFENSE_THRESHOLD


def report(
    results: Annotated[Path, Argument(help="A results file from `predict` or `rate`.")],
    output: Annotated[Path, Option("--output", "-o", help="The page to write, ending in .html.")],
    labels: Annotated[
        list[Path] | None, Option(help="The labelled sample. Repeat it for each annotator's copy.")
    ] = None,
    by: Annotated[list[str] | None, Option(help="A column to group by. May be repeated.")] = None,
    time: Annotated[str | None, Option(help="A column of dates.")] = None,
    period: Annotated[
        Literal["day", "week", "month", "quarter", "year"] | None,
        Option(help="The period to group dates by."),
    ] = None,
    time_format: Annotated[
        str | None,
        Option(help="day-first, month-first, unix, excel, or a pattern such as %d/%m/%Y."),
    ] = None,
    weight: Annotated[str | None, Option(help="A column of survey weights.")] = None,
    cluster: Annotated[
        str | None, Option(help="A column of cluster IDs, such as the author, for correlated rows.")
    ] = None,
    population: Annotated[
        bool, Option("--population", help="Treat the rows as a sample of a wider population.")
    ] = False,
    on_topic: Annotated[
        bool, Option("--on-topic", help="Compare only the texts that are relevant to the target.")
    ] = False,
    assume_random: Annotated[
        bool, Option("--assume-random", help="Assume that the labelled rows are a random sample.")
    ] = False,
    margin: Annotated[
        str, Option(help="Estimate the labels needed for an interval of this half-width.")
    ] = "3%",
    difference: Annotated[
        str, Option(help="Estimate the labels needed to detect this difference between groups.")
    ] = "10%",
    export: Annotated[
        Path | None,
        Option(help="Write each row's probabilities, label and sampling design to this file."),
    ] = None,
    title: Annotated[str | None, Option(help="The page's title.")] = None,
    figures: Annotated[
        list[str] | None, Option(help="Save each chart as svg, pdf or png. May be repeated.")
    ] = None,
    offense_threshold: Annotated[
        float, Option(help="The lowest score, from 0 to 5, at which a text counts as offensive.")
    ] = OFFENSE_THRESHOLD,
    text_column: options.ResultsTextColumn = None,
    label_column: LabelColumns = None,
    label_map: options.LabelMap = None,
    about_column: Annotated[
        str | None, Option(help="The context column of the labelled file, if it is not a sample.")
    ] = None,
    encoding: options.Encoding = None,
    model: Annotated[
        str | None, Option(help="The model that produced the results, if it has moved.")
    ] = None,
    evidence: Annotated[
        bool, Option(help="Load the model to highlight evidence in examples.")
    ] = True,
    language: options.Language = None,
    device: options.Device = DEFAULT_DEVICE,
    examples: Annotated[
        Literal["masked", "verbatim", "none"], Option(help="How texts are quoted.")
    ] = "masked",
    overwrite: options.Overwrite = False,
) -> None:
    """Write one HTML page of findings, charts and methods, and its numbers as CSV."""
    from spacy_stance.report import build
    from spacy_stance.study.groups import ALL
    from spacy_stance.study.shares import RAW

    form = options.build_labelled_form(locals())
    result = build.report(
        results,
        output,
        labels=labels or None,
        by=by or (),
        time=time,
        period=period,
        time_format=time_format,
        weight=weight,
        cluster=cluster,
        population=population,
        on_topic=on_topic,
        assume_random=assume_random,
        margin=options.parse_proportion("--margin", margin) or 0,
        difference=options.parse_proportion("--difference", difference) or 0,
        export=export,
        title=title,
        figures=figures or (),
        offense_threshold=offense_threshold,
        text_column=text_column,
        form=form,
        model=model,
        evidence=evidence,
        language=language,
        device=device,
        examples=examples,
        overwrite=overwrite,
    )
    print_verbatim(*result.advice, *result.findings, "")
    print_message(f"Wrote {', '.join(map(str, result.files))}.", *result.notes)
    totals = (share for share in result.shares if not share.by and share.among == ALL)
    if not labels and (uncorrected := {share.target for share in totals if share.method == RAW}):
        print_message(
            f"The proportions for {len(uncorrected):,} target(s) are raw model counts. "
            "Pass a labelled `sample` as --labels to correct them."
        )
