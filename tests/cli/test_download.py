"""`spacy-stance download` and a job's preflight, with tiny models on a mock Hub."""

import json
import shutil
from pathlib import Path

import pytest
import spacy
from huggingface_hub import constants
from huggingface_hub.errors import OfflineModeIsEnabled

from spacy_stance.encoder.engines import hardware, onnx_export
from spacy_stance.models import serialization
from tests.cli.runner import run_cli
from tests.jobs.stub_pipeline import GERMAN, SPANISH, read_csv, write_csv

REVISION = "0" * 40


def set_hf_home(monkeypatch, directory):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(directory / "hub"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(directory / "assets"))


@pytest.fixture
def hub_repositories(stance_model, humor_nlp, backbone, tmp_path, monkeypatch):
    """The set of repositories that can be downloaded. Each pretrained model has its own."""
    detector = spacy.load(stance_model).get_pipe("stance_detector")
    pipes = dict.fromkeys(["stance/base", "stance/multilingual"], detector)
    raters = ["humor/fast", "humor/base", "humor/multilingual"]
    pipes |= dict.fromkeys(raters, humor_nlp.get_pipe("humor_rater"))
    for name, pipe in pipes.items():
        files = serialization.serialize_adapter(pipe.shim.network)
        index = json.loads(files[serialization.INDEX_FILE])
        index["spec"]["settings"]["encoder"] = name
        if name == "humor/multilingual":
            index["spec"]["settings"]["languages"] = ["en", "es"]
        index["spec"] |= {"backbone_revision": REVISION, "id": name}
        files[serialization.INDEX_FILE] = json.dumps(index).encode()
        serialization.write_model_files(tmp_path / "pretrained" / name, files)
    repositories = set(pipes)

    def download_file(name, file, revision):
        if name not in repositories:
            raise OfflineModeIsEnabled
        repository = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
        (directory := repository / "snapshots" / revision).mkdir(parents=True, exist_ok=True)
        return shutil.copy(backbone / file, directory)

    monkeypatch.setattr(
        "spacy_stance.models.pretrained.PRETRAINED_DIRECTORY", tmp_path / "pretrained"
    )
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_file)
    monkeypatch.setattr(hardware, "has_bf16", lambda _: False)
    monkeypatch.setattr("spacy_stance.models.engine_selection.MIN_AGREEMENT", 0)
    monkeypatch.chdir(tmp_path)
    set_hf_home(monkeypatch, tmp_path / "home")
    return repositories


@pytest.mark.parametrize("copied", [False, True])
def test_download_enables_offline_predict_and_rate(hub_repositories, copied, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:  # the offline machine's CPU may differ
        patch.setattr(hardware, "has_bf16", lambda _: copied)
        options = "-o models" if copied else ""
        assert run_cli(f"download auto humor humor/fast {options}").exit_code == 0
    hub_repositories.clear()
    monkeypatch.delattr(onnx_export, "export_layers")
    if copied:
        set_hf_home(monkeypatch, Path("models").rename(tmp_path / "copy"))
        shutil.rmtree("home")
    write_csv("posts.csv", [["text"], ["we love tea"], [SPANISH]])
    assert run_cli("predict posts.csv -t tea -o out.csv").exit_code == 0
    assert all(row["stance"] for row in read_csv("out.csv"))
    assert run_cli("rate posts.csv --model fast -o rated.csv").exit_code == 0
    assert run_cli("rate posts.csv -o auto.csv").exit_code == 0
    assert all(row["humor_offense"] for row in read_csv("auto.csv"))


def test_download_reports_the_cause_of_a_failure(hub_repositories):
    hub_repositories.clear()
    result = run_cli("download base")
    assert result.exit_code == 1
    assert "Offline mode is on" in result.output


@pytest.mark.parametrize("name", ["fats", "humor/large"])
def test_download_lists_valid_arguments_for_an_unknown_model(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run_cli(f"download {name}")
    assert result.exit_code == 1
    assert result.output.splitlines()[-1] == (
        f"Error: There is no model or saved pipeline called '{name}'. Give a stance model "
        "(auto, base, fast, large, multilingual), a rater (humor, humor/auto, humor/base, "
        "humor/fast, humor/multilingual), a directory that has a config.cfg, or the name of an "
        "installed pipeline."
    )


@pytest.mark.parametrize(
    ("last_text", "exit_code"), [(SPANISH, 1), ("we hate the wind today", 0)], ids=["es", "en"]
)
def test_predict_requires_the_multilingual_model_upfront_only_for_non_english_text(
    hub_repositories, last_text, exit_code, monkeypatch
):
    hub_repositories.remove("stance/multilingual")
    if exit_code:
        monkeypatch.delattr("spacy_stance.jobs.predictor.Predictor.predict")
    write_csv("posts.csv", [["text"], *([f"we love tea {n}"] for n in range(40)), [last_text]])
    result = run_cli("predict posts.csv -t tea -o out.csv")
    assert result.exit_code == exit_code
    assert ("need the multilingual model" in result.output) == bool(exit_code)


@pytest.mark.parametrize(
    ("last_text", "exit_code"),
    [(f"I will see you at the station tomorrow, as we all agreed. {SPANISH}", 1), (GERMAN, 0)],
    ids=["mixed", "unsupported"],
)
def test_rate_requires_the_multilingual_model_upfront_only_for_its_languages(
    hub_repositories, last_text, exit_code, monkeypatch
):
    hub_repositories.remove("humor/multilingual")
    if exit_code:
        monkeypatch.delattr("spacy_stance.jobs.predictor.Predictor.predict")
    write_csv("posts.csv", [["text"], ["we love tea"], [last_text]])
    result = run_cli("rate posts.csv -o out.csv")
    assert result.exit_code == exit_code
    assert ("need the multilingual model" in result.output) == bool(exit_code)
