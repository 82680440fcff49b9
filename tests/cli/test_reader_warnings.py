"""Commands print the table reader's warnings once, before they load a model."""

from pathlib import Path

import pytest

from spacy_stance.errors import ModelError
from tests.cli.runner import run_cli
from tests.jobs.stub_pipeline import keywords  # noqa: F401

pytestmark = pytest.mark.usefixtures("keywords")

ENCODING_WARNING = "Read as "


def write_cp1252_labels():
    rows = [
        f"I {verb} coal at the café and it’s a naïve idea {index},coal,{label},{offensive}"
        for index in range(20)
        for verb, label, offensive in [("love", "favor", "no"), ("hate", "against", "yes")]
    ]
    Path("in.csv").write_text("\n".join(["text,target,label,offensive", *rows]), encoding="cp1252")


@pytest.mark.parametrize(
    "command",
    [
        "predict in.csv --pilot 5",
        "discover in.csv -o out.csv",
        "evaluate in.csv",
        "evaluate in.csv --task offense",
        "adapt in.csv -o model",
        "train in.csv -o model",
        "train in.csv -o model --task offense",
    ],
)
def test_command_prints_detected_encoding_before_loading_model(command, monkeypatch):
    def raise_model_error(*args, **kwargs):
        raise ModelError("The model is unavailable.")

    monkeypatch.setattr("spacy_stance.jobs.model.load_pipeline", raise_model_error)
    write_cp1252_labels()
    stderr = run_cli(command).stderr
    assert stderr.index(ENCODING_WARNING) < stderr.index("The model is unavailable.")


@pytest.mark.parametrize(
    "command",
    [
        "predict in.csv --pilot 5",
        "discover in.csv -o out.csv",
        "evaluate in.csv",
        "evaluate in.csv --task offense --label-column offensive",
    ],
)
def test_command_prints_detected_encoding_once(command):
    write_cp1252_labels()
    result = run_cli(command)
    assert (result.exit_code, result.output.count(ENCODING_WARNING)) == (0, 1)
