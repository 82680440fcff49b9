"""The encoder and tokenizer for architectures that need `transformers`. Imported lazily."""

import tempfile
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from spacy_stance.encoder.config import FineTuningConfig, HFConfig, TransformersEncoderConfig
from spacy_stance.encoder.interface import EarlyExitFilter, Encoder, KeyValueCache
from spacy_stance.encoder.lora import LoRALinear
from spacy_stance.errors import InputError, ModelError
from spacy_stance.text.sequences import EncodedSequence
from spacy_stance.text.tokenizer import (
    SENTENCE_ENDS,
    SURROGATE_REPLACEMENT,
    TokenIds,
    TokenizedText,
    Tokenizer,
)
from spacy_stance.unicode_forms import replace_lone_surrogates

try:
    import transformers
except ImportError as error:
    raise ModelError(
        "This encoder is not a BERT, RoBERTa or DeBERTa-v3 with a tokenizer.json, so it needs "
        '`transformers`. In the project directory, run: pip install ".[encoders]"'
    ) from error

_MAX_POSITION_OFFSET = 2
"""The maximum offset of the first position id, which is 2 in RoBERTa-style models."""


def parse_transformers_config(hf_config: HFConfig) -> TransformersEncoderConfig:
    """Return the encoder config of a checkpoint that runs on `transformers`.

    Args:
        hf_config: The checkpoint's `config.json`.

    Raises:
        ModelError: `transformers` has no masked language model of that `model_type`.
    """
    model_type = hf_config["model_type"]
    if (
        model_type not in transformers.CONFIG_MAPPING
        or transformers.CONFIG_MAPPING[model_type] not in transformers.MODEL_FOR_MASKED_LM_MAPPING
    ):
        raise ModelError(
            f"transformers {transformers.__version__} has no text encoder with `model_type` "
            f"'{model_type}'. Use one such as BERT, DeBERTa or ModernBERT, or upgrade transformers."
        )
    model_config = transformers.AutoConfig.for_model(**hf_config)
    return TransformersEncoderConfig(
        hidden_size=model_config.hidden_size,
        num_hidden_layers=model_config.num_hidden_layers,
        max_tokens=getattr(model_config, "max_position_embeddings", 512) - _MAX_POSITION_OFFSET,
        hf_config=hf_config,
    )


class TransformersEncoder(Encoder):
    """An `AutoModel` with LoRA. Without block attention masks, a sequence has only one target.

    Args:
        config: The architecture.
        fine_tuning: Which parameters are trainable.
    """

    supports_read_once = False
    config: TransformersEncoderConfig

    def __init__(self, config: TransformersEncoderConfig, fine_tuning: FineTuningConfig) -> None:
        super().__init__()
        self.config = config
        self.model = transformers.AutoModel.from_config(self._build_model_config()).float()
        self.model.requires_grad_(False)
        if fine_tuning.tune != "none":
            self._enable_fine_tuning(fine_tuning)

    def forward(
        self,
        sequences: Sequence[EncodedSequence],
        cache: KeyValueCache | None = None,
        early_exit: EarlyExitFilter | None = None,
    ) -> Tensor:
        """See `Encoder.forward`. `cache` and `early_exit` are ignored."""
        pad_token_id = self.model.config.pad_token_id or 0
        inputs = {
            "input_ids": self._pad_batch([s.input_ids for s in sequences], pad_token_id),
            "attention_mask": self._pad_batch([[1] * len(s) for s in sequences], 0),
        }
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = self._pad_batch([s.token_type_ids for s in sequences], 0)
        hidden_states = self.model(**inputs).last_hidden_state
        outputs = [
            states[: len(s)] if s.output_indices is None else states[s.output_indices]
            for s, states in zip(sequences, hidden_states, strict=True)
        ]
        return torch.cat(outputs).float()

    def load_pretrained(self, hf_config: HFConfig, weight_paths: Sequence[Path]) -> None:
        """See `Encoder.load_pretrained`."""
        pretrained, loading_info = transformers.AutoModel.from_pretrained(
            weight_paths[0].parent,
            config=self._build_model_config(),
            use_safetensors=True,
            output_loading_info=True,
        )
        if missing := sorted(name for name in loading_info["missing_keys"] if "pooler" not in name):
            raise ModelError(
                f"'{weight_paths[0]}' lacks the tensor {missing[0]}. Use a complete checkpoint."
            )
        # Not strict, since the checkpoint has no LoRA matrices.
        self.model.load_state_dict(pretrained.state_dict(), strict=False)

    def _build_model_config(self) -> transformers.PreTrainedConfig:
        model_config = transformers.AutoConfig.for_model(**self.config.hf_config)
        layer_count = self.config.num_hidden_layers
        if layer_count < model_config.num_hidden_layers:
            model_config.num_hidden_layers = layer_count
            if getattr(model_config, "layer_types", None):
                model_config.layer_types = model_config.layer_types[:layer_count]
        return model_config

    def _enable_fine_tuning(self, fine_tuning: FineTuningConfig) -> None:
        for layer_index, layer in enumerate(self._find_layers(fine_tuning)):
            if layer_index >= fine_tuning.frozen_layers:
                layer.requires_grad_(True)
                _inject_lora(layer, fine_tuning.get_lora_rank(layer_index))
        if fine_tuning.train_embeddings and not fine_tuning.frozen_layers:
            for module in self.model.modules():
                if isinstance(module, nn.Embedding):
                    module.requires_grad_(True)

    def _find_layers(self, fine_tuning: FineTuningConfig) -> nn.ModuleList:
        """Return the model's first `ModuleList`, which holds the encoder layers.

        In ALBERT, the list has fewer entries than there are layers, since layers share weights.
        """
        layers = next(m for m in self.model.modules() if isinstance(m, nn.ModuleList))
        if fine_tuning.frozen_layers and len(layers) != self.config.num_hidden_layers:
            raise InputError(
                "`frozen_layers` must be 0 for an encoder whose layers are not separate modules, "
                f"got {fine_tuning.frozen_layers}."
            )
        return layers

    def _pad_batch(self, batch: Sequence[Sequence[int]], padding_value: int) -> Tensor:
        tensors = [torch.tensor(values) for values in batch]
        return pad_sequence(tensors, batch_first=True, padding_value=padding_value).to(self.device)


class TransformersTokenizer(Tokenizer):
    """An `AutoTokenizer`, for a checkpoint that has no `tokenizer.json`, such as BERTweet.

    Args:
        files: The contents of the tokenizer's files, by file name.
    """

    def __init__(self, files: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as directory:
            for name, content in files.items():
                Path(directory, name).write_bytes(content)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                directory, trust_remote_code=False, split_special_tokens=True
            )
        pair = self._tokenizer(
            "a", "a", return_special_tokens_mask=True, return_token_type_ids=True
        )
        special_ids = list(compress(pair["input_ids"], pair["special_tokens_mask"]))
        super().__init__(files, special_ids, pair["token_type_ids"][-1])

    def encode(self, texts: Sequence[str]) -> list[TokenIds]:
        """See `Tokenizer.encode`."""
        return [self.encode_with_sentence_ends(text).ids for text in texts]

    def encode_with_sentence_ends(self, text: str) -> TokenizedText:
        """See `Tokenizer.encode_with_sentence_ends`."""
        valid_text = replace_lone_surrogates(text, SURROGATE_REPLACEMENT)
        all_ids = self._tokenizer.encode(valid_text, add_special_tokens=False, verbose=False)
        ids = list(filter(self.is_text_token, all_ids))
        tokens = self._tokenizer.convert_ids_to_tokens(ids)
        return TokenizedText(ids, [token[-1:] in SENTENCE_ENDS for token in tokens])

    def get_vocabulary(self) -> Collection[str]:
        """See `Tokenizer.get_vocabulary`."""
        return self._tokenizer.get_vocab()


def _inject_lora(module: nn.Module, rank: int) -> None:
    """Replace each `nn.Linear` within `module` by a `LoRALinear` of rank `rank`."""
    for name, child in module.named_children():
        if type(child) is nn.Linear:
            has_bias = child.bias is not None
            linear = LoRALinear(child.in_features, child.out_features, rank=rank, bias=has_bias)
            setattr(module, name, linear)
        else:
            _inject_lora(child, rank)
