import ast
import re

import pytest
from typer.main import get_command

from spacy_stance.cli import app
from spacy_stance.cli.parameters import format_parameters, use_options


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Set `text_column`.", "Set --text-column."),
        ("Set `output` or `targets`.", "Set --output or --target."),
        ("Pass `overwrite=True`.", "Pass --overwrite."),
        ("Pass `early_exit=False`.", "Pass --no-early-exit."),
        ("Pass `format='txt'`.", "Pass --format txt."),
        ("Pass `about='a b'` or `workers=2`.", "Pass --about 'a b' or --workers 2."),
        ("Run `predict` on the column 'model'.", "Run `predict` on the column 'model'."),
    ],
)
def test_format_parameters_returns_command_line_options(message, expected):
    with use_options(get_command(app).commands["predict"].params):
        assert format_parameters(message) == expected


def test_format_parameters_keeps_python_names_outside_a_command():
    assert format_parameters("Set `text_column`.") == "Set `text_column`."


def test_no_string_outside_the_cli_names_a_command_line_option(root):
    """`workflows/` is excluded, because it defines separate command-line interfaces."""
    commands = get_command(app).commands.values()
    flags = {flag for c in commands for p in c.params for flag in (*p.opts, *p.secondary_opts)}
    violations = []
    for path in (root / "spacy_stance").rglob("*.py"):
        if path.parent.name in ("cli", "workflows"):
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                words = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", node.value)
                violations += [(path.name, node.lineno, word) for word in words if word in flags]
    assert violations == []


def test_every_inference_command_has_a_language_option():
    for name, command in get_command(app).commands.items():
        parameters = {parameter.name for parameter in command.params}
        assert "language" in parameters or not {"model", "device"} <= parameters, name
