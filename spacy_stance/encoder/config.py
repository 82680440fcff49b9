"""The encoder config, which defines an architecture, and the fine-tuning config."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from spacy_stance.errors import InputError
from spacy_stance.records import TuningMode

type HFConfig = dict[str, Any]
"""The contents of a Hugging Face checkpoint's `config.json`."""

_SERIALIZED_KEYS = {
    "hidden_size": "width",
    "num_hidden_layers": "layers",
    "vocab_size": "vocabulary",
    "intermediate_size": "inner_width",
    "num_attention_heads": "heads",
    "layer_norm_eps": "epsilon",
    "type_vocab_size": "types",
    "position_buckets": "buckets",
    "hf_config": "config",
}
"""Maps a field name to its key in `model.json`, where they differ. Saved models use these keys."""
_FIELD_NAMES = {key: name for name, key in _SERIALIZED_KEYS.items()}


@dataclass(frozen=True, kw_only=True)
class EncoderConfig:
    """The hyperparameters that every encoder has, named as in `transformers`.

    Attributes:
        hidden_size: The dimension of a token's hidden state.
        num_hidden_layers: The number of layers, which may be fewer than the checkpoint has.
        max_tokens: The maximum sequence length, special tokens included.
    """

    hidden_size: int
    num_hidden_layers: int
    max_tokens: int

    @staticmethod
    def from_dict(serialized: Mapping[str, Any]) -> EncoderConfig:
        """Deserialize a `FastEncoderConfig` or a `TransformersEncoderConfig`.

        Args:
            serialized: The result of `to_dict`.
        """
        fields = {_FIELD_NAMES.get(key, key): value for key, value in serialized.items()}
        if "hf_config" in fields:
            return TransformersEncoderConfig(**fields)
        return FastEncoderConfig(**fields)

    def to_dict(self) -> dict[str, Any]:
        """Serialize the config under the keys that `model.json` stores."""
        return {_SERIALIZED_KEYS.get(name, name): value for name, value in asdict(self).items()}


@dataclass(frozen=True, kw_only=True)
class FastEncoderConfig(EncoderConfig):
    """The hyperparameters of a `FastEncoder`.

    Attributes:
        vocab_size: The number of word embeddings.
        intermediate_size: The inner dimension of the feed-forward block.
        num_attention_heads: The number of attention heads in each layer.
        layer_norm_eps: The epsilon of each layer normalization.
        type_vocab_size: The number of token type embeddings, which may be 0.
        position_buckets: DeBERTa's relative position buckets on each side of a token, or 0 for
            absolute position embeddings.
    """

    vocab_size: int
    intermediate_size: int
    num_attention_heads: int
    layer_norm_eps: float
    type_vocab_size: int
    position_buckets: int


@dataclass(frozen=True, kw_only=True)
class TransformersEncoderConfig(EncoderConfig):
    """The hyperparameters of a `TransformersEncoder`.

    Attributes:
        hf_config: The backbone's `config.json`, from which `transformers` builds the model.
    """

    hf_config: HFConfig


@dataclass(frozen=True, kw_only=True)
class FineTuningConfig:
    """The settings that select an encoder's trainable parameters.

    Attributes:
        tune: "adapter" trains LoRA matrices, biases and layer norms. "all" trains every layer's
            weights, and "none" trains nothing.
        rank: The LoRA rank.
        frozen_layers: The number of lowest layers that are frozen, and so need no backpropagation.
        train_embeddings: Whether the embedding tables are trained too.
    """

    tune: TuningMode
    rank: int = 0
    frozen_layers: int = 0
    train_embeddings: bool = False

    def validate(self, layer_count: int) -> None:
        """Validate `rank` and `frozen_layers` for an encoder with `layer_count` layers.

        Args:
            layer_count: The encoder's number of layers.

        Raises:
            InputError: `rank` or `frozen_layers` is out of range.
        """
        if self.tune == "adapter" and self.rank < 1:
            raise InputError(
                f"`rank` must be at least 1 for an adapter, got {self.rank}. To train every weight "
                'of the encoder, set `tune = "all"`. To train none, set `tune = "none"`.'
            )
        if not 0 <= self.frozen_layers < layer_count:
            raise InputError(
                f"`frozen_layers` must be from 0 to {layer_count - 1} for an encoder of "
                f'{layer_count} layers, got {self.frozen_layers}. Set `tune = "none"` to train '
                "only the head."
            )

    def get_lora_rank(self, layer_index: int) -> int:
        """Return the LoRA rank of one layer, or 0 if the layer has no adapter.

        Args:
            layer_index: The layer's index, from 0 for the lowest.
        """
        return self.rank if self.tune == "adapter" and layer_index >= self.frozen_layers else 0
