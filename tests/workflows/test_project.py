"""Checks `project.yml` against the command lines that it calls, without running them."""

import shlex
from importlib import import_module

import typer
from weasel.util import load_project_config


def test_project_scripts_are_valid_workflow_commands(root):
    commands = load_project_config(root)["commands"]
    scripts = [shlex.split(script) for command in commands for script in command["script"]]
    workflow_scripts = [script[2:] for script in scripts if script[2].startswith("spacy_stance.")]
    assert len(workflow_scripts) > 50
    for module, *arguments in workflow_scripts:
        command = typer.main.get_command(import_module(module).app)
        if subcommands := getattr(command, "commands", None):
            command = subcommands[arguments.pop(0)]
        command.make_context(module, arguments)  # Raises for a missing or unknown argument.
