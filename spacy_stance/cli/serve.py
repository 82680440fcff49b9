"""`spacy-stance serve`."""

from pathlib import Path
from typing import Annotated, get_args

from typer import Option
from typer.models import OptionInfo

from spacy_stance.cli.options import Device, Language
from spacy_stance.cli.terminal import print_message
from spacy_stance.jobs.model import DEFAULT_DEVICE
from spacy_stance.records import HumorModel, StanceModel


def _create_model_option(route: str, pretrained_names: object) -> OptionInfo:
    names = ", ".join(get_args(pretrained_names))
    choices = f"For {route}: {names}, a pipeline directory or package, or none."
    return Option(help=choices, show_default="the pipe's default")


def serve(
    host: Annotated[
        str, Option(help="The address to listen on. A non-loopback address requires a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port; 0 for any free one.")] = 8000,
    model: Annotated[str | None, _create_model_option("/stance", StanceModel)] = None,
    rater: Annotated[str | None, _create_model_option("/humor", HumorModel)] = None,
    language: Language = None,
    device: Device = DEFAULT_DEVICE,
    token_file: Annotated[
        Path | None, Option(help="A file with the clients' token, instead of SPACY_STANCE_TOKEN.")
    ] = None,
    queue_size: Annotated[
        int,
        Option(min=1, help="The capacity of each request queue: for small and for large requests."),
    ] = 256,
    shutdown_timeout: Annotated[
        int, Option(min=0, help="The seconds to wait for running requests after SIGTERM or Ctrl-C.")
    ] = 25,
) -> None:
    """Serve predictions over HTTP, at POST /stance and POST /humor."""
    from spacy_stance import service

    service.serve(
        host=host,
        port=port,
        model=model,
        rater=rater,
        language=language,
        device=device,
        token_file=token_file,
        queue_size=queue_size,
        shutdown_timeout=shutdown_timeout,
        announce=lambda line: print_message(line, stderr=True),
    )
