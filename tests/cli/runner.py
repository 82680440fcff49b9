"""Run the command line in the test process."""

import shlex

from typer.testing import CliRunner

from spacy_stance.cli import app


def run_cli(command, stdin=None):
    return CliRunner().invoke(app, shlex.split(command), stdin, catch_exceptions=False)
