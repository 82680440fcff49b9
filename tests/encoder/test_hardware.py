"""Device and precision selection, and recovery from GPU failures. The GPU is a mock."""

from unittest.mock import Mock

import pytest
import spacy
import torch

from spacy_stance.encoder.engines import hardware
from spacy_stance.encoder.engines.engine import Engine
from spacy_stance.errors import InputError, ModelError
from spacy_stance.models.network import Network
from spacy_stance.text.queries import Query

NO_KERNEL = "CUDA error: no kernel image is available"
QUERIES = [
    Query(f"we {verb} tea{' today' * count}", ["tea", "rain", "coal"][: 1 + count % 3])
    for verb in ("love", "hate")
    for count in range(8)
]


@pytest.fixture
def cuda_probe(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "_run_cuda_kernels", run := Mock())
    return run


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_resolve_device_returns_available_gpu(cuda_probe, name):
    assert hardware.resolve_device(name).type == "cuda"
    cuda_probe.assert_called_once()


def test_resolve_device_falls_back_to_the_cpu_only_for_auto(cuda_probe):
    cuda_probe.side_effect = RuntimeError(f"{NO_KERNEL}\nFor debugging, consider...")
    with pytest.warns(UserWarning, match=rf"runs on the CPU.*\({NO_KERNEL}\)"):
        assert hardware.resolve_device("auto").type == "cpu"
    with pytest.raises(InputError, match=NO_KERNEL):
        hardware.resolve_device("cuda")
    assert hardware.resolve_device("cpu").type == "cpu"


@pytest.mark.parametrize("name", ["cuda", "mps"])
def test_load_rejects_unavailable_device(stance_model, name, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert hardware.resolve_device("auto") == torch.device("cpu")
    with pytest.raises(InputError, match=f"`device` is '{name}'"):
        spacy.load(stance_model, config={"components.stance_detector.device": name})


@pytest.mark.parametrize(
    ("device", "bf16", "is_training", "expected"),
    [
        ("cpu", True, False, "bf16"),
        ("cpu", False, False, "int8"),
        ("cpu", False, True, "fp32"),
        ("cuda", True, False, "fp16"),
    ],
)
def test_select_precision_matches_hardware_support(
    monkeypatch, device, bf16, is_training, expected
):
    monkeypatch.setattr(hardware, "has_bf16", lambda _: bf16)
    assert hardware.select_precision(torch.device(device), can_export=not is_training) == expected


def test_load_falls_back_to_cpu_on_out_of_memory_only_for_auto(
    stance_model, cuda_probe, monkeypatch
):
    monkeypatch.setattr(Network, "to", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.warns(UserWarning, match="does not fit on the GPU"):
        nlp = spacy.load(stance_model, config={"components.stance_detector.device": "auto"})
    assert nlp.get_pipe("stance_detector").shim.network.device.type == "cpu"
    with pytest.raises(torch.OutOfMemoryError):
        spacy.load(stance_model, config={"components.stance_detector.device": "cuda"})


def limit_batch_size(monkeypatch, max_batch_size):
    """Raise `OutOfMemoryError` after the encoder has run and called its early-exit filter."""
    encode_batch, batch_sizes = Engine._encode_batch, []

    def encode_with_limit(self, sequences, cache, early_exit):
        hidden_states = encode_batch(self, sequences, cache, early_exit)
        batch_sizes.append(len(sequences))
        if len(sequences) > max_batch_size:
            raise torch.OutOfMemoryError
        return hidden_states

    monkeypatch.setattr(Engine, "_encode_batch", encode_with_limit)
    return batch_sizes


@pytest.mark.parametrize("early_exit", [False, True])
@pytest.mark.parametrize("max_batch_size", [1, 5])
def test_predict_halves_batch_on_out_of_memory_and_preserves_predictions(
    stance_model, monkeypatch, early_exit, max_batch_size
):
    network = spacy.load(stance_model).get_pipe("stance_detector").shim.network
    torch.manual_seed(0)
    network.add_relevance_head()
    network.add_early_exit(depth=1, threshold=1.0).eval()
    network.screen.threshold = network.predict(QUERIES, early_exit=True).relevance.quantile(0.5)
    expected = network.predict(QUERIES, early_exit=early_exit)

    batch_sizes = limit_batch_size(monkeypatch, max_batch_size)
    actual = network.predict(QUERIES, early_exit=early_exit)
    torch.testing.assert_close(actual[:2], expected[:2], rtol=0, atol=1e-5)
    assert batch_sizes[0] == len(QUERIES)

    batch_sizes.clear()
    network.predict(QUERIES, early_exit=early_exit)
    assert max(batch_sizes) <= max_batch_size


def test_predict_raises_when_one_sequence_exceeds_device_memory(stance_model, monkeypatch):
    network = spacy.load(stance_model).get_pipe("stance_detector").shim.network
    limit_batch_size(monkeypatch, 0)
    with pytest.raises(ModelError, match="too little free memory for one sequence"):
        network.predict(QUERIES)
