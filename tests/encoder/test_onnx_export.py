"""The ONNX graphs against the torch layers that they implement."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from spacy_stance.encoder.config import FastEncoderConfig, FineTuningConfig
from spacy_stance.encoder.engines import onnx_export
from spacy_stance.encoder.engines.calibration import CalibrationEngine
from spacy_stance.encoder.engines.floating_point import build_float_engine
from spacy_stance.encoder.engines.int8 import build_int8_engine
from spacy_stance.encoder.engines.onnx_graph import GraphWriter
from spacy_stance.encoder.engines.onnx_layers import open_session
from spacy_stance.encoder.engines.quantization import (
    Smoothing,
    add_integer_product,
    quantize_weight,
)
from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.text.sequences import EncodedSequence

CONFIG = FastEncoderConfig(
    hidden_size=48,
    num_hidden_layers=3,
    max_tokens=128,
    vocab_size=50,
    intermediate_size=64,
    num_attention_heads=3,
    layer_norm_eps=1e-7,
    type_vocab_size=0,
    position_buckets=16,
)


def make_sequence(text_length, target_count):
    ids = np.random.default_rng(text_length).integers(50, size=text_length).tolist()
    sequence = EncodedSequence([], [], [], [], [] if target_count else None)
    sequence.append_tokens(ids, range(text_length), type_id=0, block_id=0)
    for block in range(1, target_count + 1):
        sequence.output_indices.append(len(sequence))
        positions = range(text_length, text_length + 2 + block % 3)
        sequence.append_tokens([block] * len(positions), positions, type_id=0, block_id=block)
    return sequence


def encode_sequences(encode_batches, sequences):
    with torch.no_grad():
        return torch.cat([states for _, states in encode_batches(sequences)])


@pytest.fixture(params=[(0, ()), (16, ()), (16, (1, 2))], ids=["absolute", "relative", "stages"])
def engines(request, tmp_path, monkeypatch):
    """The torch engine and the ONNX engine, with fp32 products in place of int8 ones."""
    buckets, early_exit_depths = request.param
    torch.manual_seed(0)
    encoder = FastEncoder(
        replace(CONFIG, position_buckets=buckets), FineTuningConfig(tune="adapter", rank=2)
    )
    encoder.early_exit_depths = early_exit_depths
    for name, parameter in encoder.named_parameters():
        torch.nn.init.normal_(parameter, mean=float(name.endswith("norm.weight")), std=0.2)
    calibration = CalibrationEngine(encoder)
    encode_sequences(calibration.encode_batches, [make_sequence(9, 2)])
    monkeypatch.setattr(
        onnx_export,
        "add_integer_product",
        lambda graph, x, weight, smoothing: graph.add_node(
            "MatMul", x, smoothing.transform_weight(weight).T
        ),
    )
    onnx_export.export_layers(encoder, calibration.get_activation_absmax(), tmp_path / "export")
    return build_float_engine(encoder, "fp32"), build_int8_engine(encoder, tmp_path / "export")


@pytest.mark.parametrize("method", ["encode_batches", "encode_with_cache"])
def test_export_layers_equals_torch_layers(engines, method):
    for target_count in (1, 3, 40):  # 40 targets take a second grid
        sequences = [make_sequence(text_length, target_count) for text_length in (1, 7, 60)]
        expected, actual = (
            encode_sequences(getattr(engine, method), sequences) for engine in engines
        )
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_export_layers_equals_torch_layers_on_every_token(engines):
    sequences = [make_sequence(text_length, 0) for text_length in (2, 30)]
    expected, actual = (encode_sequences(engine.encode_batches, sequences) for engine in engines)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("method", "target_count"),
    [("encode_batches", 40), ("encode_with_cache", 4)],
)
def test_engines_with_early_exit_omit_only_exited_targets(engines, method, target_count):
    sequences = [make_sequence(text_length, target_count) for text_length in (2, 5, 9, 30, 30)]
    depths = engines[0]._encoder.early_exit_depths
    full_states = encode_sequences(engines[0].encode_batches, sequences)
    expected = full_states[[index % 3 not in depths for index in range(len(full_states))]]

    def exit_by_index(depth, pooled, indices):
        assert len(pooled) == len(indices)
        assert all(index % 3 not in range(1, depth) for index in indices)
        return [index % 3 != depth for index in indices]

    for engine in engines:
        encode = partial(getattr(engine, method), early_exit=exit_by_index)
        torch.testing.assert_close(encode_sequences(encode, sequences), expected, atol=1e-4, rtol=0)


def test_quantize_weight_cannot_saturate_avx2():
    weight = torch.randn(8, 64)
    integers, _ = quantize_weight(weight, Smoothing(weight, torch.ones(64)))
    assert 2 * 255 * integers.abs().max().item() < 2**15


def test_integer_product_is_accurate_with_outliers_and_independent_of_the_batch(tmp_path):
    torch.manual_seed(0)
    weight, peaks = torch.randn(150, 64), torch.rand(64) * 100
    x = torch.randn(5, 64) * peaks * torch.tensor([1, 1e-3, 1e3, 1, 0])[:, None]
    smoothing = Smoothing(weight, peaks)
    with GraphWriter(tmp_path / "product.onnx") as graph:
        smoothed = smoothing.add_input_transform(graph, graph.add_input("x", np.float32))
        graph.add_output(add_integer_product(graph, smoothed, weight, smoothing))
    session = open_session(tmp_path / "product.onnx")
    [actual] = session.run(None, {"x": x.numpy()})
    expected = (x @ weight.T).numpy()
    errors = np.linalg.norm(actual - expected, axis=1)
    assert (errors <= 0.03 * np.linalg.norm(expected, axis=1)).all()
    [unbatched] = session.run(None, {"x": x[:1].numpy()})
    np.testing.assert_allclose(unbatched, actual[:1], rtol=1e-5)
