"""The steps of `project.yml`. Each is a Typer application that runs from the project root."""

import sys
from pathlib import Path

import typer

from spacy_stance.environment import escape_unencodable_output
from spacy_stance.errors import SpacyStanceError

ASSETS_DIR = Path("assets")
RAW_DIR = ASSETS_DIR / "raw"
CORPUS_DIR = Path("corpus")
METRICS_DIR = Path("metrics")
ACCURACY_METRICS_DIR = METRICS_DIR / "accuracy"
PAPER_METRICS_DIR = METRICS_DIR / "papers"
SPEED_METRICS_DIR = METRICS_DIR / "speed"


def create_app() -> typer.Typer:
    """Return a Typer application without commands."""
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)


def run_app(app: typer.Typer) -> None:
    """Run `app`. On a `SpacyStanceError`, print its message and exit with status 1."""
    escape_unencodable_output()
    try:
        app(windows_expand_args=False)
    except SpacyStanceError as error:
        sys.exit(f"Error: {error}")
