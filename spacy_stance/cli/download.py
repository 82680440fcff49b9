"""`spacy-stance download`."""

from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

from spacy_stance.cli.terminal import print_message
from spacy_stance.jobs.model import DEFAULT_MODEL
from spacy_stance.records import HumorModel, StanceModel

_MODEL_HELP = (
    f"Stance models: {', '.join(get_args(StanceModel))}. Raters: humor for the default one, "
    f"{', '.join(f'humor/{name}' for name in get_args(HumorModel))}. Or a saved pipeline."
)


def download(
    models: Annotated[
        list[str] | None,
        Argument(metavar="[MODEL]...", help=_MODEL_HELP, show_default=DEFAULT_MODEL),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            file_okay=False,
            help="Also copy them to this directory, for use as HF_HOME on an offline machine.",
        ),
    ] = None,
) -> None:
    """Download and prepare models, so that later commands work offline."""
    from spacy_stance.jobs.download import download_model

    for name in dict.fromkeys(models or [DEFAULT_MODEL]):
        print_message(f"Preparing {name}.", stderr=True)
        download_model(name, output)
    if output is None:
        print_message("The models are ready for offline use.")
    else:
        print_message(
            f"Wrote {output}. Copy it to the offline machine, and set HF_HOME there to its path."
        )
