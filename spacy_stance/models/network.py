"""The base classes of the stance and humor networks."""

from collections.abc import Sequence
from typing import Any, Self, override
from uuid import uuid4

import numpy as np
import torch
from torch import Tensor, nn

from spacy_stance.encoder.auto import build_encoder, build_tokenizer, parse_encoder_config
from spacy_stance.encoder.backbone import Backbone
from spacy_stance.encoder.engines.engine import Engine
from spacy_stance.encoder.engines.hardware import has_bf16
from spacy_stance.encoder.engines.process_settings import (
    get_loading_lock,
    limit_kernel_caches,
    limit_threads_after_fork,
)
from spacy_stance.models.engine_selection import select_engine
from spacy_stance.models.spec import NetworkSpec, get_tuning_config
from spacy_stance.records import Precision
from spacy_stance.text.sequences import EncodedSequence

DEFAULT_ENCODER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"


class Network(nn.Module):
    """A torch module with a serializable spec.

    For training, a subclass converts its inputs to a batch in `prepare_batch`, and the batch to
    the named tensors that its objective reads in `forward`.

    Args:
        spec: The network's settings, labels and encoder config.
        tokenizer_files: The contents of the backbone's tokenizer files, by file name.
    """

    def __init__(self, spec: NetworkSpec, tokenizer_files: dict[str, bytes]) -> None:
        super().__init__()
        self.spec = spec
        self.tokenizer_files = tokenizer_files
        self.precision: Precision = "auto"

    @property
    def device(self) -> torch.device:
        """The device of the parameters."""
        return next(self.parameters()).device

    def prepare_batch(self, inputs: Any) -> Any:
        """Return the batch that `forward` takes.

        Args:
            inputs: The training inputs, whose type depends on the subclass.
        """
        raise NotImplementedError

    def get_encoder_parameters(self) -> list[nn.Parameter]:
        """Return the encoder's parameters. All other parameters belong to the head."""
        return []

    def set_dropout(self, rate: float) -> None:
        """Set the encoder's dropout rate. A head has its own dropout setting.

        Args:
            rate: The dropout probability.
        """

    def get_trained_state(self) -> dict[str, Tensor]:
        """Return the state dict without the frozen parameters, which equal the backbone's."""
        frozen_names = {
            name for name, parameter in self.named_parameters() if not parameter.requires_grad
        }
        state = self.state_dict()
        return {name: tensor for name, tensor in state.items() if name not in frozen_names}

    def load_trained_state(self, state: dict[str, Tensor]) -> None:
        """Load the trainable parameters and the buffers, and reset the engine.

        Args:
            state: A state dict with at least the keys of `get_trained_state`.
        """
        self.load_state_dict({name: state[name] for name in self.get_trained_state()}, strict=False)
        self.reset_engine()

    def mark_weights_changed(self) -> None:
        """Assign a new model id, which invalidates everything cached for the previous weights."""
        self.spec.id = uuid4().hex

    def reset_engine(self) -> None:
        """Discard the inference engine, if any, so that the next prediction rebuilds it."""


class TextNetwork(Network):
    """A tokenizer and an encoder. A subclass adds a head, and runs inference through `engine`."""

    def __init__(self, spec: NetworkSpec, tokenizer_files: dict[str, bytes]) -> None:
        super().__init__(spec, tokenizer_files)
        assert spec.shape is not None
        self.tokenizer = build_tokenizer(tokenizer_files)
        self.encoder = build_encoder(spec.shape, get_tuning_config(spec.settings))
        self.is_encoder_frozen = spec.settings["tune"] == "none"
        self._engine: Engine | None = None
        self._is_training = False

    @classmethod
    def from_settings(cls, settings: dict[str, Any], labels: list[str]) -> Self:
        """Return a network with a pretrained encoder and a randomly initialized head.

        The settings, config and tokenizer are validated before the weights are downloaded.

        Args:
            settings: The architecture's settings. `encoder` names the backbone.
            labels: The output labels.
        """
        settings = settings | {"encoder": settings["encoder"] or DEFAULT_ENCODER}
        backbone = Backbone(settings["encoder"])
        encoder_config = parse_encoder_config(backbone.read_config(), settings["layers"])
        get_tuning_config(settings).validate(encoder_config.num_hidden_layers)
        build_tokenizer(backbone.read_tokenizer_files())
        spec = NetworkSpec(
            settings=settings,
            labels=labels,
            shape=encoder_config,
            backbone_revision=backbone.revision,
            backbone_checksum=backbone.compute_checksum(),
        )
        return cls.from_pretrained(backbone, spec)

    @classmethod
    def from_pretrained(cls, backbone: Backbone, spec: NetworkSpec) -> Self:
        """Return a network whose encoder has a backbone's pretrained weights.

        Args:
            backbone: The Hugging Face checkpoint.
            spec: The network's spec.
        """
        network = cls(spec, backbone.read_tokenizer_files())
        network.encoder.load_pretrained(backbone.read_config(), backbone.weight_paths)
        return network

    @property
    def engine(self) -> Engine:
        """The encoder's inference engine, which is built on first access."""
        if self._engine is not None:
            return self._engine
        with get_loading_lock(), limit_threads_after_fork():
            if self._engine is None:
                self._engine = select_engine(
                    self.encoder,
                    self.precision,
                    model_id=self.spec.id,
                    probe=self.predict_probe_texts,
                    is_training=self._is_training,
                )
            return self._engine

    def predict_probe_texts(self, engine: Engine, texts: Sequence[str]) -> np.ndarray:
        """Return (predictions, classes) probabilities, by which two engines are compared.

        Args:
            engine: The engine to encode with.
            texts: The probe texts.
        """
        raise NotImplementedError

    def encode(self, sequences: Sequence[EncodedSequence]) -> Tensor:
        """Run the encoder for training, with bf16 autocast where the device supports it.

        Args:
            sequences: The token sequences.

        Returns:
            (outputs, hidden size) hidden states in fp32, the precision of the heads.
        """
        use_bf16 = self.precision != "fp32" and has_bf16(self.device)
        with limit_kernel_caches(), torch.autocast(self.device.type, torch.bfloat16, use_bf16):
            return self.encoder(sequences).float()

    @override
    def get_encoder_parameters(self) -> list[nn.Parameter]:
        return list(self.encoder.parameters())

    @override
    def set_dropout(self, rate: float) -> None:
        self.encoder.set_dropout(rate)

    @override
    def mark_weights_changed(self) -> None:
        """Assign a new model id, and reset the engine unless the encoder is frozen."""
        super().mark_weights_changed()
        self._is_training = True
        if not self.is_encoder_frozen:
            self.reset_engine()

    @override
    def reset_engine(self) -> None:
        self._engine = None
