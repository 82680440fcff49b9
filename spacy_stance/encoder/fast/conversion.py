"""Converts a Hugging Face checkpoint's config and state dict for `FastEncoder`."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional as F

from spacy_stance.encoder.config import FastEncoderConfig, HFConfig

type NamedTensors = Iterator[tuple[str, Tensor]]

_ROBERTA_MODEL_TYPES = ("roberta", "xlm-roberta")
_REQUIRED_KEYS = {
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_attention_heads",
    "num_hidden_layers",
    "layer_norm_eps",
    "max_position_embeddings",
    "type_vocab_size",
}
_HF_MODULE_NAMES = {
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "intermediate": "intermediate.dense",
    "output": "output.dense",
    "output_norm": "output.LayerNorm",
}
"""The name in `transformers` of each submodule of an `EncoderLayer`."""


def is_fast_architecture(hf_config: HFConfig) -> bool:
    """Return whether `FastEncoder` computes the same function as `transformers` for a checkpoint.

    Args:
        hf_config: The checkpoint's `config.json`.
    """
    if not hf_config.keys() >= _REQUIRED_KEYS or hf_config.get("hidden_act") != "gelu":
        return False
    if hf_config.get("pruned_heads") or hf_config.get("quantization_config"):
        return False
    if hf_config["model_type"] == "deberta-v2":
        return _is_deberta_v3(hf_config)
    return hf_config["model_type"] in ("bert", *_ROBERTA_MODEL_TYPES)


def convert_hf_config(hf_config: HFConfig) -> FastEncoderConfig:
    """Return a checkpoint's encoder config.

    Args:
        hf_config: A `config.json` that satisfies `is_fast_architecture`.
    """
    is_deberta = hf_config["model_type"] == "deberta-v2"
    return FastEncoderConfig(
        vocab_size=hf_config["vocab_size"],
        hidden_size=hf_config["hidden_size"],
        intermediate_size=hf_config["intermediate_size"],
        num_attention_heads=hf_config["num_attention_heads"],
        num_hidden_layers=hf_config["num_hidden_layers"],
        layer_norm_eps=hf_config["layer_norm_eps"],
        max_tokens=hf_config["max_position_embeddings"] - _get_position_offset(hf_config),
        type_vocab_size=hf_config["type_vocab_size"],
        position_buckets=hf_config["position_buckets"] if is_deberta else 0,
    )


def convert_hf_state_dict(
    hf_config: HFConfig, config: FastEncoderConfig, weight_paths: Sequence[Path]
) -> NamedTensors:
    """Yield a checkpoint's tensors one at a time, under the parameter names of `FastEncoder`.

    Args:
        hf_config: The checkpoint's `config.json`.
        config: The encoder's architecture, which may have fewer layers than the checkpoint.
        weight_paths: The checkpoint's safetensors files.
    """
    locations: dict[str, tuple[Path, str]] = {}
    for path in weight_paths:
        with safe_open(path, "pt") as file:
            locations |= {_normalize_tensor_name(key): (path, key) for key in file.offset_keys()}

    def load_tensor(name: str) -> Tensor:
        path, key = locations[name]
        with safe_open(path, "pt") as file:  # reopened, since an open file keeps its pages resident
            return file.get_tensor(key)

    yield "embeddings.words", load_tensor("embeddings.word_embeddings.weight")
    if config.type_vocab_size:
        yield "embeddings.types", load_tensor("embeddings.token_type_embeddings.weight")
    if config.position_buckets:
        yield from _project_relative_embeddings(load_tensor, config)
    else:
        positions = load_tensor("embeddings.position_embeddings.weight")
        yield "embeddings.positions", positions[_get_position_offset(hf_config) :]
    for suffix in ("weight", "bias"):
        yield f"embeddings.norm.{suffix}", load_tensor(f"embeddings.LayerNorm.{suffix}")
        for layer_index in range(config.num_hidden_layers):
            prefix, hf_prefix = f"layers.{layer_index}", f"encoder.layer.{layer_index}"
            qkv = [
                load_tensor(f"{hf_prefix}.attention.self.{projection}.{suffix}")
                for projection in ("query", "key", "value")
            ]
            yield f"{prefix}.qkv.{suffix}", torch.cat(qkv)
            for name, hf_name in _HF_MODULE_NAMES.items():
                yield f"{prefix}.{name}.{suffix}", load_tensor(f"{hf_prefix}.{hf_name}.{suffix}")


def _is_deberta_v3(hf_config: HFConfig) -> bool:
    attention_types = hf_config.get("pos_att_type") or []
    if isinstance(attention_types, str):
        attention_types = attention_types.lower().split("|")
    hidden_size = hf_config["hidden_size"]
    head_size = hidden_size // hf_config["num_attention_heads"]
    max_distance = hf_config.get("max_relative_positions", -1)
    return (
        hf_config.get("relative_attention") is True
        and hf_config.get("share_att_key") is True
        and hf_config.get("position_biased_input") is False
        and hf_config.get("norm_rel_ebd") == "layer_norm"
        and {name.strip() for name in attention_types} == {"c2p", "p2c"}
        and hf_config.get("position_buckets", -1) > 0
        and (max_distance < 1 or max_distance == hf_config["max_position_embeddings"])
        and hf_config.get("embedding_size", hidden_size) == hidden_size
        and hf_config.get("attention_head_size", head_size) == head_size
        and not hf_config.get("conv_kernel_size")
    )


def _project_relative_embeddings(
    load_tensor: Callable[[str], Tensor], config: FastEncoderConfig
) -> NamedTensors:
    """Yield each layer's key and query projections of DeBERTa's relative position embeddings."""

    def load_weight_and_bias(module_name: str) -> tuple[Tensor, Tensor]:
        prefix = f"encoder.{module_name}"
        return load_tensor(f"{prefix}.weight").float(), load_tensor(f"{prefix}.bias").float()

    embeddings = F.layer_norm(
        load_tensor("encoder.rel_embeddings.weight").float(),
        [config.hidden_size],
        *load_weight_and_bias("LayerNorm"),
        config.layer_norm_eps,
    )
    for layer_index in range(config.num_hidden_layers):
        for name, hf_name in (("position_keys", "key"), ("position_queries", "query")):
            weight, bias = load_weight_and_bias(f"layer.{layer_index}.attention.self.{hf_name}")
            projected = F.linear(embeddings, weight, bias)
            by_head = projected.unflatten(1, (config.num_attention_heads, -1)).transpose(0, 1)
            yield f"layers.{layer_index}.attention.{name}", by_head


def _get_position_offset(hf_config: HFConfig) -> int:
    """Return the first position id. RoBERTa's positions start after its padding index."""
    is_roberta = hf_config["model_type"] in _ROBERTA_MODEL_TYPES
    return hf_config.get("pad_token_id", 1) + 1 if is_roberta else 0


def _normalize_tensor_name(name: str) -> str:
    name = re.sub(r"^(bert|roberta|deberta)\.", "", name).replace("_proj.", ".")
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")
