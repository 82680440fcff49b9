"""The fp32, bf16, fp16 and int8 engines, and the cache of int8 exports."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import Mock

import pytest
import spacy
import torch
from filelock import FileLock

from spacy_stance.encoder import delayed_message
from spacy_stance.encoder.engines import hardware, int8, onnx_export
from spacy_stance.encoder.engines.floating_point import PackedLinear
from spacy_stance.encoder.lora import LoRALinear
from spacy_stance.models import engine_selection, pretrained, serialization
from spacy_stance.models.pretrained import find_int8_calibration, write_int8_calibration
from spacy_stance.text.queries import Query

QUERIES = [Query("we love tea today", ["tea", "the wind"]), Query("we hate coal. " * 40, ["coal"])]


@pytest.fixture(scope="module")
def deberta_model(make_backbone, new_pipeline, deberta_sizes, tmp_path_factory):
    directory = tmp_path_factory.mktemp("deberta_model")
    new_pipeline(encoder=str(make_backbone("deberta-v2", **deberta_sizes)[0]))[0].to_disk(directory)
    return directory


@pytest.fixture
def export_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(
        int8, "get_export_directory", lambda model_id: tmp_path / f"{model_id}.onnx"
    )
    return tmp_path


def load_network(directory, precision):
    nlp = spacy.load(directory, config={"components.stance_detector.precision": precision})
    return nlp.get_pipe("stance_detector").shim.network


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_engine_agrees_with_fp32(deberta_model, precision):
    expected = load_network(deberta_model, "fp32").predict(QUERIES).probabilities.numpy()
    assert load_network(deberta_model, precision).predict(
        QUERIES
    ).probabilities.numpy() == pytest.approx(expected, abs=0.03)


def test_int8_engine_exports_once_for_concurrent_loads(deberta_model, export_cache, monkeypatch):
    export_layers = Mock(wraps=onnx_export.export_layers)
    monkeypatch.setattr(onnx_export, "export_layers", export_layers)
    networks = [load_network(deberta_model, "int8") for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda network: network.engine.precision, networks)) == ["int8"] * 2
    export_layers.assert_called_once()


def test_int8_engine_agrees_with_fp32(deberta_model, export_cache):
    expected = load_network(deberta_model, "fp32").predict(QUERIES).probabilities.numpy()
    actual = load_network(deberta_model, "int8").predict(QUERIES).probabilities.numpy()
    assert actual == pytest.approx(expected, abs=0.03)


def test_int8_engine_predictions_are_equal_with_kv_cache(deberta_model, export_cache):
    expected = load_network(deberta_model, "int8").predict(QUERIES).probabilities.numpy()
    network = load_network(deberta_model, "int8")
    for index, target in enumerate(QUERIES[0].targets):  # the second call reuses the cached text
        [actual] = network.predict([Query(QUERIES[0].text, [target])]).probabilities
        assert actual.numpy() == pytest.approx(expected[index], abs=0.01)


def test_pretrained_fast_model_agrees_with_fp32_in_int8(export_cache):
    queries = [
        Query("Wind farms are the best thing that has happened to this coast.", ["wind power"]),
        Query("Coal plants poison our air, and every one should be shut down.", ["coal", "chess"]),
    ]
    probabilities = {}
    for precision in ("int8", "fp32"):
        config = {"pretrained": "fast", "precision": precision, "device": "cpu"}
        network = spacy.blank("en").add_pipe("stance_detector", config=config).shim.network
        assert network.engine.precision == precision
        probabilities[precision] = network.predict(queries).probabilities.numpy()
    labels = [network.spec.labels[index] for index in probabilities["int8"].argmax(1)]
    assert labels == ["favor", "against", "neutral"]
    assert probabilities["int8"] == pytest.approx(probabilities["fp32"], abs=0.03)


def test_int8_falls_back_to_fp32_without_retrying_inaccurate_export(
    stance_model, export_cache, monkeypatch
):
    monkeypatch.setattr(engine_selection, "MIN_AGREEMENT", 1.01)
    for _ in range(2):
        with pytest.warns(UserWarning, match="int8 would change"):
            assert load_network(stance_model, "int8").engine.precision == "fp32"
        monkeypatch.delattr(onnx_export, "export_layers", raising=False)
    assert not list(export_cache.glob("*.onnx"))


def test_int8_falls_back_to_fp32_when_cache_is_unwritable(stance_model, export_cache):
    shutil.rmtree(export_cache)
    export_cache.touch()
    with pytest.warns(UserWarning, match="HF_ASSETS_CACHE"):
        assert load_network(stance_model, "int8").engine.precision == "fp32"


def test_int8_falls_back_to_fp32_when_export_fails(stance_model, export_cache, monkeypatch):
    monkeypatch.setattr(onnx_export, "export_layers", lambda *_: 1 / 0)
    with pytest.warns(UserWarning, match="export to int8 failed"):
        assert load_network(stance_model, "int8").engine.precision == "fp32"


def test_training_without_bf16_exports_nothing(new_pipeline, export_cache, monkeypatch):
    monkeypatch.setattr(hardware, "has_bf16", lambda _: False)
    nlp, examples = new_pipeline(config={"precision": "auto"})
    nlp.update(examples)
    nlp.evaluate(examples)
    assert not list(export_cache.iterdir())


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("gelu", [False, True])
def test_packed_linear_equals_lora_linear(gelu):
    linear = LoRALinear(16, 8, rank=2, gelu=gelu)
    for parameter in linear.parameters():
        torch.nn.init.normal_(parameter)
    x = torch.randn(5, 16)
    torch.testing.assert_close(PackedLinear(linear, torch.float32)(x), linear(x), atol=1e-4, rtol=0)


def test_int8_loads_export_from_read_only_cache(stance_model, export_cache, monkeypatch):
    assert load_network(stance_model, "int8").engine.precision == "int8"

    def raise_permission_error(*_):
        raise PermissionError("read-only")

    monkeypatch.setattr(engine_selection, "FileLock", raise_permission_error)
    monkeypatch.setattr(int8.os, "utime", raise_permission_error)
    assert load_network(stance_model, "int8").engine.precision == "int8"


def test_int8_prints_message_while_waiting_for_export_lock(stance_model, tmp_path, monkeypatch):
    """The lock is released by the message, so the export cannot start before it is printed."""
    lock = FileLock(tmp_path / "model.lock", thread_local=False)
    messages = []

    def record_and_release(message, file):
        messages.append(message)
        lock.release()

    monkeypatch.setattr(int8, "get_export_directory", lambda model_id: tmp_path / "model.onnx")
    monkeypatch.setattr(engine_selection, "FileLock", partial(FileLock, timeout=60))
    monkeypatch.setattr(delayed_message, "MESSAGE_DELAY_SECONDS", 0)
    monkeypatch.setattr(delayed_message, "print", record_and_release, raising=False)
    lock.acquire()
    assert load_network(stance_model, "int8").engine.precision == "int8"
    assert messages[0] == "Waiting for another process to convert the model to int8."


def test_mark_export_used_evicts_least_recently_used_exports(export_cache):
    exports = [export_cache / f"{number}.onnx" for number in range(int8.MAX_CACHED_EXPORTS + 2)]
    for age, export in enumerate(exports):
        export.touch()
        os.utime(export, (1000 - age, 1000 - age))
    int8.mark_export_used(exports[-1])
    assert [export for export in exports if not export.exists()] == exports[-3:-1]


def test_fp16_falls_back_to_fp32_on_overflow(deberta_model):
    network = load_network(deberta_model, "fp16")
    network.encoder.layers[0].intermediate.bias.data += 1e5
    with pytest.warns(UserWarning, match="fp16 would change"):
        assert network.engine.precision == "fp32"


@pytest.mark.parametrize("corruption", ["zero", "truncate", "delete"])
@pytest.mark.parametrize("pattern", ["*.data", "*.onnx", "checksum.*"])
def test_int8_rebuilds_a_corrupt_export(stance_model, export_cache, pattern, corruption):
    expected = load_network(stance_model, "int8").predict(QUERIES).probabilities
    [path] = export_cache.glob(f"*.onnx/{pattern}")
    content = path.read_bytes()
    half = content[: len(content) // 2]
    path.unlink()
    if corruption != "delete":
        path.write_bytes(half.ljust(len(content), b"\0") if corruption == "zero" else half)
    assert torch.equal(load_network(stance_model, "int8").predict(QUERIES).probabilities, expected)
    assert path.read_bytes() == content


def test_packed_linear_limits_kernel_cache_while_packing(monkeypatch):
    """oneDNN reads the capacity then, before any batch. The default uses hundreds of MB."""
    name = "ONEDNN_PRIMITIVE_CACHE_CAPACITY"
    monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(torch.ops.mkldnn, "_reorder_linear_weight", lambda *_: os.getenv(name))
    with ThreadPoolExecutor(1) as pool:
        packed = pool.submit(PackedLinear, LoRALinear(2, 2, rank=0), torch.bfloat16)
    assert packed.result().weight == "64"
    assert name not in os.environ


def test_find_int8_calibration_covers_every_pretrained_model():
    """After replacing a model, run `python -m spacy_stance.workflows.calibrate_int8`."""
    paths = sorted(pretrained.PRETRAINED_DIRECTORY.glob(f"*/*/{serialization.INDEX_FILE}"))
    assert paths
    for path in paths:
        spec = serialization.read_spec(serialization.make_directory_reader(path.parent))
        assert len(find_int8_calibration(spec.id) or {}) == 4 * spec.shape.num_hidden_layers, path


def test_int8_with_stored_calibration_skips_probe_and_preserves_predictions(
    stance_model, export_cache, monkeypatch
):
    network = load_network(stance_model, "int8")
    expected = network.predict(QUERIES).probabilities
    peaks = engine_selection.calibrate_and_export_encoder(
        network.encoder, network.predict_probe_texts, export_cache / "export"
    )
    (directory := export_cache / "pretrained/stance/tiny").mkdir(parents=True)
    write_int8_calibration(directory, network.spec.id, peaks)
    monkeypatch.setattr(pretrained, "PRETRAINED_DIRECTORY", export_cache / "pretrained")
    monkeypatch.setattr(int8, "get_export_directory", lambda _: export_cache / "second.onnx")
    monkeypatch.delattr(engine_selection, "calibrate_and_export_encoder")
    assert torch.equal(load_network(stance_model, "int8").predict(QUERIES).probabilities, expected)
