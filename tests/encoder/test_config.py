"""The serialized form of an encoder config, on which saved models depend."""

import json

import pytest

from spacy_stance.encoder.config import EncoderConfig, FastEncoderConfig, TransformersEncoderConfig

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "max_tokens": 128}
SERIALIZED_SIZES = {"width": 32, "layers": 2, "max_tokens": 128}
FAST_CONFIG = FastEncoderConfig(
    **SIZES,
    vocab_size=50,
    intermediate_size=64,
    num_attention_heads=4,
    layer_norm_eps=1e-7,
    type_vocab_size=0,
    position_buckets=16,
)
SERIALIZED_FAST_CONFIG = SERIALIZED_SIZES | {
    "vocabulary": 50,
    "inner_width": 64,
    "heads": 4,
    "epsilon": 1e-7,
    "types": 0,
    "buckets": 16,
}
HF_CONFIG = {"model_type": "electra", "hidden_size": 32}
CASES = pytest.mark.parametrize(
    ("config", "serialized"),
    [
        (FAST_CONFIG, SERIALIZED_FAST_CONFIG),
        (
            TransformersEncoderConfig(**SIZES, hf_config=HF_CONFIG),
            SERIALIZED_SIZES | {"config": HF_CONFIG},
        ),
    ],
)


@CASES
def test_to_dict_writes_released_keys_in_order(config, serialized):
    assert json.dumps(config.to_dict()) == json.dumps(serialized)


@CASES
def test_from_dict_reads_released_keys(config, serialized):
    assert EncoderConfig.from_dict(serialized) == config
