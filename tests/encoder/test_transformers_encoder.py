"""Architectures that `FastEncoder` does not support, which run on `transformers`."""

import json
import shutil
import subprocess
import sys

import pytest
import spacy
import torch
from thinc.api import Adam

from spacy_stance.encoder.auto import build_encoder, build_tokenizer, parse_encoder_config
from spacy_stance.encoder.backbone import Backbone
from spacy_stance.encoder.config import (
    FastEncoderConfig,
    FineTuningConfig,
    TransformersEncoderConfig,
)
from spacy_stance.errors import InputError, ModelError
from spacy_stance.models import serialization
from spacy_stance.text.sequences import build_text_sequence

SPECIAL_TOKEN_IDS = {
    "pad_token_id": 1,
    "bos_token_id": 2,
    "eos_token_id": 3,
    "cls_token_id": 2,
    "sep_token_id": 3,
}


@pytest.fixture(scope="module")
def modernbert(make_backbone):
    return str(make_backbone("modernbert", **SPECIAL_TOKEN_IDS)[0])


@pytest.mark.parametrize(
    ("model_type", "overrides"),
    [
        ("modernbert", SPECIAL_TOKEN_IDS),
        ("distilbert", {"hidden_dim": 64}),
        ("electra", {}),
        ("mpnet", {}),
        ("albert", {}),
        ("bert", {"hidden_act": "relu"}),
        ("deberta-v2", {"pos_att_type": ["c2p"]}),
        ("deberta-v2", {"max_relative_positions": 40}),
        ("deberta-v2", {"conv_kernel_size": 3}),
    ],
)
def test_forward_equals_transformers(make_backbone, deberta_sizes, model_type, overrides):
    directory, hf_model = make_backbone(
        model_type, **(deberta_sizes if "deberta" in model_type else {}) | overrides
    )
    backbone = Backbone(str(directory))
    config = parse_encoder_config(backbone.read_config())
    assert isinstance(config, TransformersEncoderConfig)
    encoder = build_encoder(config, FineTuningConfig(tune="adapter", rank=2)).eval()
    encoder.load_pretrained(backbone.read_config(), backbone.weight_paths)
    tokenizer = build_tokenizer(backbone.read_tokenizer_files())
    sequences = [build_text_sequence(tokenizer, list(range(4, 4 + length))) for length in (60, 7)]
    expected = [
        hf_model(torch.tensor([sequence.input_ids])).last_hidden_state[0] for sequence in sequences
    ]
    torch.testing.assert_close(encoder(sequences), torch.cat(expected), atol=1e-4, rtol=0)


def test_trained_detector_loads_without_backbone_directory(
    new_pipeline, modernbert, rows, tmp_path
):
    copy = shutil.copytree(modernbert, tmp_path / "copy")
    nlp, examples = new_pipeline(encoder=str(copy))
    optimizer = Adam(0.01)
    for _ in range(60):
        nlp.update(examples, sgd=optimizer)
    nlp.to_disk(tmp_path / "saved")
    shutil.rmtree(copy)
    assert serialization.needs_transformers(
        serialization.make_directory_reader(tmp_path / "saved/stance_detector")
    )
    for precision in ("fp32", "bf16", "auto"):
        loaded = spacy.load(
            tmp_path / "saved", config={"components.stance_detector.precision": precision}
        )
        assert [loaded(r.text)._.stance(r.target).label for r in rows] == [r.label for r in rows]


def test_trained_rater_predictions_are_equal_after_reload(
    new_rater, modernbert, humor_examples, tmp_path
):
    nlp = new_rater(steps=60, encoder=modernbert)
    nlp.to_disk(tmp_path)
    assert nlp.evaluate(humor_examples(nlp))["humor_f"] == 1
    assert spacy.load(tmp_path)("we hate tea")._.humor == nlp("we hate tea")._.humor


@pytest.mark.parametrize("implementation", ["fast", "transformers"])
@pytest.mark.parametrize(
    ("settings", "layers", "has_lora"),
    [
        ({}, {"0", "1"}, True),
        ({"frozen_layers": 1}, {"1"}, True),
        ({"layers": 1}, {"0"}, True),
        ({"tune": "all"}, {"0", "1"}, False),
        ({"tune": "none"}, set(), False),
    ],
)
def test_fine_tuning_settings_select_trainable_parameters(
    new_pipeline, backbone, modernbert, implementation, settings, layers, has_lora
):
    nlp, _ = new_pipeline(
        encoder=str(backbone) if implementation == "fast" else modernbert, **settings
    )
    encoder = nlp.get_pipe("stance_detector").shim.network.encoder
    names = [name for name, parameter in encoder.named_parameters() if parameter.requires_grad]
    assert {name.split("layers.")[1][0] for name in names if "layers." in name} == layers
    assert any(name.endswith(".up") for name in names) == has_lora


@pytest.mark.parametrize(
    ("settings", "message"), [({"frozen_layers": 99}, "from 0 to 1"), ({"rank": 0}, 'tune = "all"')]
)
def test_initialize_rejects_settings_without_trainable_parameters(new_pipeline, settings, message):
    with pytest.raises(InputError, match=message):
        new_pipeline(**settings)


def test_bertweet_tokenizer_keeps_its_merges_after_reload(make_backbone, new_pipeline, tmp_path):
    directory, _ = make_backbone("roberta")
    (directory / "tokenizer.json").unlink()
    (directory / "vocab.txt").write_text(
        "".join(f"{x} 1\n" for x in ["tea", "a", "we", "t@@", "."])
    )
    (directory / "bpe.codes").write_text("t e 9\nte a</w> 8\nw e</w> 7\n")
    (directory / "tokenizer_config.json").write_text('{"tokenizer_class": "BertweetTokenizer"}')
    nlp, _ = new_pipeline(encoder=str(directory))
    nlp.to_disk(tmp_path)
    network = spacy.load(tmp_path).get_pipe("stance_detector").shim.network
    assert isinstance(network.spec.shape, FastEncoderConfig)
    assert network.tokenizer.encode(["we tea"]) == [[6, 4]]
    assert network.tokenizer.encode_windows(["we tea . tea tea"], 4) == [[[6, 4, 8], [4, 4]]]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "gpt2"}, "no text encoder with `model_type` 'gpt2'"),
        ({"model_type": "unheard-of"}, "upgrade transformers"),
        ({"model_type": "bart", "is_encoder_decoder": True}, "decoder"),
        ({"model_type": "bert", "auto_map": {"AutoModel": "remote.Model"}}, "requires remote code"),
        (
            {"model_type": "bert", "position_embedding_type": "relative_key"},
            "must be 'absolute', got 'relative_key'",
        ),
    ],
)
def test_initialize_rejects_unsupported_config_before_loading_weights(
    new_pipeline, tmp_path, config, message
):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match=message):
        new_pipeline(encoder=str(tmp_path))


def test_initialize_rejects_pickled_weights(new_pipeline, modernbert, tmp_path):
    copy = shutil.copytree(modernbert, tmp_path / "copy")
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(ModelError, match=r"lacks model\.safetensors"):
        new_pipeline(encoder=str(copy))


def test_initialize_loads_sharded_checkpoint(make_backbone, new_pipeline, tmp_path):
    directory, model = make_backbone("bert")
    model.save_pretrained(tmp_path, max_shard_size="20KB")
    shutil.copy(directory / "tokenizer.json", tmp_path)
    unsharded, sharded = (new_pipeline(encoder=str(path))[0] for path in (directory, tmp_path))
    assert sharded("we love tea")._.stance("tea") == unsharded("we love tea")._.stance("tea")


def test_parse_encoder_config_error_reports_extra_when_transformers_is_missing(modernbert):
    code = f"""
import sys
sys.modules["transformers"] = None
from spacy_stance.encoder.auto import parse_encoder_config
parse_encoder_config({Backbone(modernbert).read_config()})
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[encoders]"' in result.stderr
