"""`spacy-stance evaluate`."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Option, echo

from spacy_stance.cli import options
from spacy_stance.cli.options import MODEL_HELP, LabelColumns, LabelledFiles, SampledResults
from spacy_stance.cli.printers import print_evaluation, print_rater_evaluation
from spacy_stance.errors import InputError
from spacy_stance.jobs.model import DEFAULT_DEVICE, PRETRAINED_RATERS

JSON_VERSION = 1


def evaluate(
    files: LabelledFiles,
    model: Annotated[
        str | None, Option(help=f"{MODEL_HELP} The raters are {', '.join(PRETRAINED_RATERS)}.")
    ] = None,
    language: options.Language = None,
    device: options.Device = DEFAULT_DEVICE,
    results: SampledResults = None,
    task: options.Task = None,
    precision: Annotated[
        str | None, Option(help="Find a rater's threshold for this precision, such as 90%.")
    ] = None,
    budget: Annotated[
        str | None,
        Option(help="Find a rater's threshold that flags at most this many rows: 200, or 5%."),
    ] = None,
    cutoff: options.Cutoff = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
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
    """Evaluate a model on rows labelled for stance, offense or humor."""
    from spacy_stance import analysis
    from spacy_stance.analysis.rater_evaluation import RaterEvaluation
    from spacy_stance.analysis.scoring import Evaluation

    budget_value = options.parse_proportion("--budget", budget)
    if budget_value == 1 and str(budget).endswith("%"):  # In Python, 1 means one row.
        raise InputError(f"--budget is {budget}, which flags every row. Give under 100%.")
    form = options.build_labelled_form(locals())
    evaluation = analysis.evaluate(
        files,
        model,
        form=form,
        results=results,
        task=task,
        precision=options.parse_proportion("--precision", precision),
        budget=budget_value,
        cutoff=cutoff,
        seed=seed,
        language=language,
        device=device,
    )
    assert isinstance(evaluation, Evaluation | RaterEvaluation)  # The input is a file.
    if as_json:
        echo(json.dumps({"format_version": JSON_VERSION, **asdict(evaluation)}, indent=2))
    elif isinstance(evaluation, Evaluation):
        print_evaluation(evaluation)
    else:
        print_rater_evaluation(evaluation)
