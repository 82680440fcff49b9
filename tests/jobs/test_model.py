"""Loading a model: names, devices and memory. No GPU is used."""

import gc
import shutil
import sys
import weakref
from pathlib import Path

import pytest
import spacy
import torch

from spacy_stance.analysis import predict, sample
from spacy_stance.errors import InputError, ModelError
from spacy_stance.jobs.metadata import read_metadata
from spacy_stance.jobs.model import load_model, load_pipeline
from tests.cli.runner import run_cli
from tests.jobs.stub_pipeline import (
    annotate_sample,
    interrupt_job,
    read_csv,
    write_csv,
    write_posts,
)


def test_load_model_frees_unreferenced_models_before_loading(stance_model):
    gc.disable()  # simulates the interval between cyclic collections
    try:
        in_use = load_model(stance_model)
        weak_network = weakref.ref(load_model(stance_model).detector.shim.network)
        load_model(stance_model)
        assert weak_network() is None
    finally:
        gc.enable()
    assert in_use.nlp("we love coal")._.stance("coal").label == "favor"


@pytest.fixture
def installed_pipeline(stance_model, tmp_path, monkeypatch):
    """Create the files of an installed wheel from `spacy package`."""
    package = tmp_path / "en_my_stance"
    shutil.copytree(stance_model, package / "en_my_stance-1.0.0")
    (package / "__init__.py").touch()
    (package / "meta.json").write_text('{"lang": "en", "name": "my_stance", "version": "1.0.0"}')
    distribution = tmp_path / "en_my_stance-1.0.0.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text("Name: en_my_stance\nVersion: 1.0.0\n")
    (distribution / "entry_points.txt").write_text("[spacy_models]\nen_my_stance = en_my_stance\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("en_my_stance", None)


@pytest.mark.usefixtures("installed_pipeline")
@pytest.mark.parametrize("name", ["en_my_stance", "en-my-stance"])
def test_load_model_loads_an_installed_pipeline_by_name(stance_model, name):
    model = load_model(name, device="cpu")
    assert (model.name, model.model_ids) == ("en_my_stance", load_model(stance_model).model_ids)


def test_load_model_rejects_a_package_that_is_not_a_pipeline():
    with pytest.raises(ModelError, match="name of an installed pipeline"):
        load_model("numpy")


@pytest.fixture
def requested_devices(monkeypatch):
    """The device names that networks request. Each resolves to the CPU."""
    names = []

    def resolve_device_to_cpu(name):
        names.append(name)
        return torch.device("cpu")

    monkeypatch.setattr("spacy_stance.models.shim.resolve_device", resolve_device_to_cpu)
    monkeypatch.setattr("spacy_stance.jobs.model.check_device", lambda name: None)
    return names


@pytest.mark.parametrize(
    "command",
    [
        "predict posts.csv -t coal -o out.csv",
        "predict posts.csv -t coal --pilot 5",
        "predict --text hello -t coal",
        "rate posts.csv -o out.csv",
        "rate --text hello",
        "discover posts.csv -o out.csv",
        "evaluate labels.csv --model fast",
        "evaluate offense.csv",
        "report results.csv -o page.html",
    ],
)
def test_every_command_passes_device_to_load_pipeline(keywords, command):
    write_posts("posts.csv", 3)
    write_csv("offense.csv", [["text", "offensive"], ["a", "yes"], ["b", "no"]])
    run_cli("predict posts.csv -t coal -o results.csv")
    run_cli("sample results.csv -o labels.csv")
    annotate_sample("labels.csv")
    assert run_cli(f"{command} --device mps").exit_code == 0
    assert keywords.devices == ["auto", "mps"]


def test_predict_resumes_on_another_device(keywords):
    write_posts("posts.csv", 100)
    interrupt_job("posts.csv", "out.csv", "coal", device="cuda")
    summary = predict("posts.csv", "out.csv", "coal", device="cpu")
    assert (summary.resumed, summary.scored, keywords.devices) == (32, 68, ["cuda", "cpu"])


def test_predict_with_ray_loads_the_driver_model_on_cpu(keywords, monkeypatch):
    def predict_requests_locally(requests, predictor, cluster):
        assert cluster.device == "cuda"
        yield predictor.predict(list(requests))

    monkeypatch.setattr(
        "spacy_stance.jobs.inference.predict_requests_on_ray", predict_requests_locally
    )
    write_posts("posts.csv", 3)
    assert predict("posts.csv", "out.csv", "coal", ray="local", device="cuda").scored == 3
    assert keywords.devices == ["cpu"]


def test_load_model_overrides_the_device_of_renamed_pipes(
    stance_model, humor_nlp, tmp_path, requested_devices
):
    nlp = spacy.load(stance_model, config={"components.stance_detector.device": "mps"})
    nlp.rename_pipe("stance_detector", "sides")
    nlp.add_pipe("humor_rater", name="jokes", source=humor_nlp)
    nlp.add_pipe("sentencizer")
    nlp.to_disk(tmp_path)
    requested_devices.clear()
    load_model(tmp_path, humor=True, device="cuda")
    assert requested_devices == ["cuda", "cuda"]


@pytest.mark.filterwarnings(r"ignore:\[W095\]")  # saved by another spaCy version
@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_load_model_sets_the_device_of_released_pipelines(root, release, requested_devices):
    load_model(root / "tests/released" / release / "pipeline", stance=False, device="cuda")
    assert requested_devices == ["cuda", "cuda"]


@pytest.mark.usefixtures("requested_devices")
def test_load_model_sets_the_device_of_every_pretrained_network():
    model = load_model("auto", humor=True, device="cuda")
    shims = [model.detector.shim, model.detector.multilingual_shim, model.rater.shim]
    assert [shim.device for shim in shims] == ["cuda"] * 3
    assert load_pipeline("fast").get_pipe("stance_detector").shim.device is None


def test_adapt_saves_no_device_in_the_config(
    stance_model, tmp_path, monkeypatch, requested_devices
):
    monkeypatch.chdir(tmp_path)
    rows = [[f"we love tea {n}", "tea", "con"] for n in range(50)]
    write_csv("labels.csv", [["text", "target", "label"], *rows])
    assert run_cli(f"adapt labels.csv -o mine --model {stance_model} --device cuda").exit_code == 0
    assert requested_devices == ["cuda"]
    assert "cuda" not in Path("mine/config.cfg").read_text(encoding="utf-8")
    assert spacy.load("mine").get_pipe("stance_detector").shim.device is None


@pytest.mark.parametrize(("device", "message"), [("gpu", "Use one of"), ("cuda", "no CUDA GPU")])
def test_load_model_rejects_an_unavailable_device(stance_model, monkeypatch, device, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=message):
        load_model(stance_model, device=device)


def test_predict_without_neutral_label_skips_emoji_only_text_without_context(
    new_pipeline, rows, tmp_path
):
    new_pipeline([row for row in rows if row.label != "neutral"])[0].to_disk(tmp_path / "model")
    write_csv(tmp_path / "posts.csv", [["text"], ["🎉"], ["we love tea"]])
    predict(tmp_path / "posts.csv", tmp_path / "results.csv", ["tea"], model=tmp_path / "model")
    assert [bool(row["stance"]) for row in read_csv(tmp_path / "results.csv")] == [False, True]
    assert sample(tmp_path / "results.csv", tmp_path / "labels.csv", 5) == 1
    options = {"about": "tea", "model": tmp_path / "model"}
    predict(tmp_path / "posts.csv", tmp_path / "replies.csv", ["tea"], **options)
    assert all(row["stance"] for row in read_csv(tmp_path / "replies.csv"))


def test_predict_keeps_early_exit_disabled_for_a_saved_pipeline(
    stance_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    spacy.load(stance_model, config={"components.stance_detector.early_exit": False}).to_disk("m")
    write_posts("in.csv", 1)
    predict("in.csv", "out.csv", "coal", model="m")
    assert read_metadata(Path("out.csv")).early_exit is False
