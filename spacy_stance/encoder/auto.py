"""Selects a checkpoint's encoder and tokenizer classes, importing `transformers` only if needed."""

from collections.abc import Mapping
from dataclasses import replace

from spacy_stance.encoder.config import (
    EncoderConfig,
    FastEncoderConfig,
    FineTuningConfig,
    HFConfig,
    TransformersEncoderConfig,
)
from spacy_stance.encoder.fast.conversion import convert_hf_config, is_fast_architecture
from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.encoder.interface import Encoder
from spacy_stance.errors import ModelError
from spacy_stance.text.tokenizer import TOKENIZER_JSON, FastTokenizer, Tokenizer


def parse_encoder_config(hf_config: HFConfig, layer_count: int | None = None) -> EncoderConfig:
    """Return the encoder config of a checkpoint.

    Args:
        hf_config: The checkpoint's `config.json`.
        layer_count: The number of lowest layers to keep, or None for all layers.

    Raises:
        ModelError: The checkpoint is not a supported encoder, or `layer_count` is out of range.
    """
    _validate_encoder_architecture(hf_config)
    config: EncoderConfig
    if is_fast_architecture(hf_config):
        config = convert_hf_config(hf_config)
    else:
        from spacy_stance.encoder.transformers_encoder import parse_transformers_config

        config = parse_transformers_config(hf_config)
    if layer_count is None:
        return config
    if not 1 <= layer_count <= config.num_hidden_layers:
        raise ModelError(
            f"`layers` must be from 1 to {config.num_hidden_layers} for this encoder, "
            f"got {layer_count}."
        )
    return replace(config, num_hidden_layers=layer_count)


def build_encoder(config: EncoderConfig, fine_tuning: FineTuningConfig) -> Encoder:
    """Return an encoder whose pretrained weights are not loaded yet.

    Args:
        config: The encoder architecture. The type of `config` selects the encoder class.
        fine_tuning: Which parameters are trainable.
    """
    if isinstance(config, FastEncoderConfig):
        return FastEncoder(config, fine_tuning)
    from spacy_stance.encoder.transformers_encoder import TransformersEncoder

    assert isinstance(config, TransformersEncoderConfig)
    return TransformersEncoder(config, fine_tuning)


def build_tokenizer(files: Mapping[str, bytes]) -> Tokenizer:
    """Return the tokenizer that `files` define.

    Args:
        files: The contents of the tokenizer's files, by file name.
    """
    if TOKENIZER_JSON in files:
        return FastTokenizer(files[TOKENIZER_JSON])
    from spacy_stance.encoder.transformers_encoder import TransformersTokenizer

    return TransformersTokenizer(files)


def _validate_encoder_architecture(hf_config: HFConfig) -> None:
    hint = "Use an encoder such as BERT, DeBERTa or ModernBERT."
    if "model_type" not in hf_config:
        raise ModelError(f"The model's config.json has no `model_type`. {hint}")
    model_type = hf_config["model_type"]
    if hf_config.get("is_decoder") or hf_config.get("is_encoder_decoder"):
        raise ModelError(f"The '{model_type}' model is or has a decoder. {hint}")
    if "AutoModel" in hf_config.get("auto_map", {}):
        raise ModelError(f"The model's `auto_map` requires remote code, which is never run. {hint}")
    position_type = hf_config.get("position_embedding_type", "absolute")
    if model_type in ("bert", "roberta", "xlm-roberta") and position_type != "absolute":
        # transformers 5 would load the checkpoint and silently drop its position weights.
        raise ModelError(
            f"The model's `position_embedding_type` must be 'absolute', got '{position_type}'. "
            f"{hint}"
        )
