"""`FastEncoder` against `transformers`, and against itself with each optimization."""

import copy
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.encoder.auto import build_tokenizer, parse_encoder_config
from spacy_stance.encoder.backbone import Backbone
from spacy_stance.encoder.config import FineTuningConfig
from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.encoder.lora import LoRALinear
from spacy_stance.text.sequences import (
    EncodedSequence,
    build_pair_sequences,
    build_read_once_sequences,
    build_text_sequence,
)

TOKEN_IDS = st.lists(st.integers(4, 60), min_size=1, max_size=8)


@pytest.fixture(scope="module", params=["bert", "roberta", "deberta-v2"])
def models(request, make_backbone, deberta_sizes):
    directory, hf_model = make_backbone(
        request.param, **deberta_sizes if request.param == "deberta-v2" else {}
    )
    backbone = Backbone(str(directory))
    encoder = FastEncoder(
        parse_encoder_config(backbone.read_config()), FineTuningConfig(tune="adapter", rank=2)
    )
    encoder.load_pretrained(backbone.read_config(), backbone.weight_paths)
    return encoder, hf_model, build_tokenizer(backbone.read_tokenizer_files())


def test_forward_equals_transformers_on_single_texts(models):
    encoder, hf_model, tokenizer = models
    sequences = [
        build_text_sequence(tokenizer, list(range(4, 4 + length))) for length in (100, 0, 7)
    ]
    expected = [
        hf_model(torch.tensor([sequence.input_ids])).last_hidden_state[0] for sequence in sequences
    ]
    torch.testing.assert_close(encoder(sequences), torch.cat(expected), atol=1e-4, rtol=0)


def test_forward_equals_transformers_on_pairs(models):
    encoder, hf_model, tokenizer = models
    [sequence] = build_pair_sequences(tokenizer, [5, 6, 7], [], [[8, 9]])
    assert (sequence.input_ids, sequence.token_type_ids) == (
        [2, 5, 6, 7, 3, 8, 9, 3],
        [0] * 5 + [1] * 3,
    )
    expected = hf_model(
        torch.tensor([sequence.input_ids]), token_type_ids=torch.tensor([sequence.token_type_ids])
    )
    torch.testing.assert_close(
        encoder([sequence]), expected.last_hidden_state[:, 0], atol=1e-4, rtol=0
    )


@given(text=TOKEN_IDS, targets=st.lists(TOKEN_IDS, min_size=1, max_size=5))
def test_forward_with_key_value_cache_equals_read_once_batch(models, text, targets):
    encoder, _, tokenizer = models
    batched_states, cache = (
        encoder(list(build_read_once_sequences(tokenizer, text, [9], targets))),
        [],
    )
    for expected, target in zip(batched_states, targets, strict=True):
        cached_states = encoder(
            list(build_read_once_sequences(tokenizer, text, [9], [target])), cache
        )
        torch.testing.assert_close(cached_states[0], expected, atol=1e-4, rtol=0)


def test_lora_linear_adds_low_rank_product():
    linear, x = LoRALinear(5, 3, rank=2), torch.randn(4, 5)
    for parameter in linear.parameters():
        torch.nn.init.normal_(parameter)
    expected = x @ (linear.weight + linear.up @ linear.down).T + linear.bias
    torch.testing.assert_close(linear(x), expected)
    torch.testing.assert_close(x @ linear.compute_merged_weight().T + linear.bias, expected)


@given(
    texts=st.lists(TOKEN_IDS, min_size=1, max_size=3),
    targets=st.lists(TOKEN_IDS, min_size=20, max_size=30),
)
def test_forward_with_two_attention_grids_equals_one_grid(models, texts, targets):
    encoder, _, tokenizer = models
    sequences = [
        sequence
        for text in texts
        for sequence in build_read_once_sequences(tokenizer, text, [9], targets * 2)
    ]
    with torch.no_grad():
        two_grid_states = encoder(sequences)
    torch.testing.assert_close(two_grid_states, encoder(sequences), atol=1e-4, rtol=0)


@given(targets=st.lists(st.tuples(TOKEN_IDS, st.booleans()), min_size=1, max_size=6))
def test_forward_with_early_exit_omits_only_exited_targets(models, targets):
    encoder, _, tokenizer = models
    target_ids, target_mask = map(list, zip(*targets, strict=True))
    sequences = [
        sequence
        for text in ([5, 6], [7])
        for sequence in build_read_once_sequences(tokenizer, text, [9], target_ids)
    ]
    expected = encoder(sequences)
    filter_inputs = []

    def make_filter(mask):
        return lambda depth, pooled, indices: filter_inputs.append(pooled) or mask

    with patch.object(encoder, "early_exit_depths", (1,)):
        torch.testing.assert_close(encoder(sequences), expected, atol=1e-4, rtol=0)
        batch_mask = target_mask + [not is_kept for is_kept in target_mask]
        torch.testing.assert_close(
            encoder(sequences, None, make_filter(batch_mask)),
            expected[batch_mask],
            atol=1e-4,
            rtol=0,
        )
        cache = []
        for _ in range(2):  # the second call reads the cache
            actual = encoder(sequences[:1], cache, make_filter(target_mask))
            torch.testing.assert_close(
                actual, expected[: len(target_ids)][target_mask], atol=1e-4, rtol=0
            )
            torch.testing.assert_close(
                filter_inputs[-1], filter_inputs[0][: len(target_ids)], atol=1e-4, rtol=0
            )


def test_load_pretrained_keeps_frozen_weights_in_fp16(make_backbone, tmp_path):
    directory, hf_model = make_backbone("bert")
    copy.deepcopy(hf_model).half().save_pretrained(tmp_path)
    config = Backbone(str(directory)).read_config()
    outputs = []
    for tune, dtype in (("adapter", torch.float16), ("all", torch.float32)):
        encoder = FastEncoder(parse_encoder_config(config), FineTuningConfig(tune=tune, rank=2))
        encoder.load_pretrained(config, [tmp_path / "model.safetensors"])
        assert encoder.layers[0].output.weight.dtype == dtype
        outputs.append(encoder([EncodedSequence([2, 5, 3], [0, 1, 2], [0] * 3, [0] * 3, None)]))
    torch.testing.assert_close(*outputs)
