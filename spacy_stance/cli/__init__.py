"""The `spacy-stance` command. Commands import their implementation lazily, so `--help` is fast."""

from importlib.metadata import version
from typing import Annotated

import typer

from spacy_stance.cli.adapt import adapt
from spacy_stance.cli.agreement import agreement
from spacy_stance.cli.command import Command, Group
from spacy_stance.cli.discover import discover
from spacy_stance.cli.download import download
from spacy_stance.cli.evaluate import evaluate
from spacy_stance.cli.predict import predict
from spacy_stance.cli.rate import rate
from spacy_stance.cli.report import report
from spacy_stance.cli.sample import sample
from spacy_stance.cli.serve import serve
from spacy_stance.cli.terminal import handle_user_errors
from spacy_stance.cli.train import train

app = typer.Typer(
    cls=Group,
    help="Detect stance, humor and offense in posts, and estimate proportions with intervals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    discover,
    predict,
    rate,
    sample,
    agreement,
    evaluate,
    adapt,
    train,
    report,
    serve,
    download,
):
    app.command(cls=Command)(handle_user_errors(command))


def _print_version(requested: bool) -> None:
    if requested:
        typer.echo(f"spacy-stance {version('spacy-stance')}")
        raise typer.Exit


@app.callback()
def _main(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass
