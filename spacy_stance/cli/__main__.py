"""Run the command with `python -m spacy_stance.cli`."""

from spacy_stance.cli import app

app(prog_name="spacy-stance")
