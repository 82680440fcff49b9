"""Windows' defaults for arguments and pipes, simulated on any system."""

import io
import sys
from unittest.mock import Mock

import pytest
import typer.core

from spacy_stance import cli, workflows

ENTRY_POINTS = {"cli": cli.app, "workflow": lambda: workflows.run_app(create_workflow())}


def create_workflow():
    app = workflows.create_app()
    app.command("step")(lambda: None)
    return app


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_entry_point_disables_argument_expansion_and_escapes_output(name, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), "cp1252"))
    monkeypatch.setattr(typer.core, "_main", main := Mock())
    ENTRY_POINTS[name]()
    assert main.call_args.kwargs["windows_expand_args"] is False
    print("é → e", end="", flush=True)
    assert pipe.getvalue() == b"\xe9 \\u2192 e"
