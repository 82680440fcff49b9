"""The thinc shim that trains, serializes and lazily loads a `Network`."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import srsly
import torch
from thinc.api import Model, Optimizer, Shim, get_torch_default_device
from torch import Tensor
from torch.nn.utils import get_total_norm

from spacy_stance.encoder.engines.hardware import resolve_device
from spacy_stance.encoder.engines.process_settings import get_loading_lock, limit_threads_after_fork
from spacy_stance.errors import ModelError
from spacy_stance.models import serialization
from spacy_stance.models.network import Network
from spacy_stance.models.objectives import TensorDict
from spacy_stance.models.optimizer import NetworkOptimizer, get_trainable_parameters
from spacy_stance.models.serialization import FileReader, ModelFiles
from spacy_stance.models.spec import NetworkSpec
from spacy_stance.records import Device, Precision

Backprop = Callable[[TensorDict], None]
"""Backpropagates the gradients of a network's named outputs."""


class NetworkShim[N: Network](Shim):
    """A thinc shim for a network, which is loaded on first access.

    Args:
        network_class: The network's class.
        settings: The architecture's settings for a new network.
        head_rate: The head's learning rate, as a multiple of the encoder's.
    """

    def __init__(self, network_class: type[N], settings: dict[str, Any], head_rate: float) -> None:
        super().__init__(None)
        self.network_class = network_class
        self.settings = settings
        self.head_rate = head_rate
        self.precision: Precision = "auto"
        self.device: Device | None = None
        self.backbone_directory: str | None = None
        self._adapter_reader: FileReader | None = None
        self._adapter_spec: NetworkSpec | None = None
        # Thinc's default device is thread-local, and another thread may trigger the loading.
        self._thinc_device = get_torch_default_device()

    @property
    def spec(self) -> NetworkSpec | None:
        """The network's spec, or None if it is untrained. Reading it loads no weights."""
        return self._adapter_spec if self._model is None else self._model.spec

    @property
    def is_loaded(self) -> bool:
        """Whether the network is in memory."""
        return self._model is not None

    @property
    def network(self) -> N:
        """The network. A pending adapter and its backbone are loaded on first access."""
        if self._model is None:
            with get_loading_lock(), limit_threads_after_fork():
                if (
                    self._model is None
                ):  # Another thread may have loaded the network during the wait for the lock.
                    self.set_network(self._load_adapter())
        return self._model

    @property
    def optimizer(self) -> NetworkOptimizer:
        """The network's optimizer, which is created on first access."""
        if self._optimizer is None:
            self._optimizer = NetworkOptimizer(self.network, self.head_rate)
        return self._optimizer

    def set_adapter(self, read_file: FileReader) -> None:
        """Replace the network with an adapter, which is loaded on the next access to `network`.

        Args:
            read_file: The reader of the adapter's files.
        """
        self.set_network(None)
        self._adapter_reader = read_file
        self._adapter_spec = serialization.read_spec(read_file)

    def set_network(self, network: N | None) -> None:
        """Replace the network, and discard the optimizer state.

        Args:
            network: The new network, which is moved to the shim's device, or None.
        """
        if network is not None:
            network.precision = self.precision
            self._move_to_device(network).eval()
        self._model = network
        self._optimizer = None
        self._adapter_reader = None
        self._adapter_spec = None

    def __call__(self, inputs: Any, is_train: bool) -> tuple[TensorDict, Backprop]:
        """Return the network's outputs, plus `squared_norm` (‖Θ‖²), and the backprop callback.

        Args:
            inputs: The argument of the network's `prepare_batch`.
            is_train: Whether to apply dropout and record gradients.
        """
        network = self.network
        batch = network.prepare_batch(inputs)
        with torch.set_grad_enabled(is_train):
            outputs = network.train(is_train)(batch)
        network.eval()
        parameters = get_trainable_parameters(network)
        squared_norm = get_total_norm(parameters).square().requires_grad_(is_train)
        outputs["squared_norm"] = squared_norm

        def backprop(gradients: TensorDict) -> None:
            torch.autograd.backward([outputs[name] for name in gradients], [*gradients.values()])
            if squared_norm.grad is not None:
                _add_norm_gradient(parameters, squared_norm.grad.item())

        return outputs, backprop

    @limit_threads_after_fork()
    def finish_update(self, optimizer: Optimizer) -> None:
        """Take one optimizer step, if any parameter has a gradient.

        Args:
            optimizer: The thinc optimizer that supplies the hyperparameters.
        """
        if any(parameter.grad is not None for parameter in get_trainable_parameters(self.network)):
            self.optimizer.step(optimizer)
            self.network.mark_weights_changed()

    @limit_threads_after_fork()
    def to_files(self, *, include_backbone: bool = True) -> ModelFiles:
        """Serialize the network to file contents by name.

        Args:
            include_backbone: If false, an adapter that is not loaded yet is returned unchanged.
        """
        if self._adapter_reader is not None and not include_backbone:
            return serialization.read_adapter_files(self._adapter_reader)
        return serialization.serialize_network(self.network if self.spec else None)

    @limit_threads_after_fork()
    def load_files(self, read_file: FileReader) -> None:
        """Replace the network with a deserialized network. An adapter is loaded lazily.

        Args:
            read_file: The reader of the files that `to_files` returned.
        """
        if serialization.is_adapter(read_file):
            self.set_adapter(serialization.read_adapter_files(read_file).__getitem__)
        else:
            self.set_network(serialization.load_network(self.network_class, read_file))

    def to_bytes(self) -> bytes:
        """Serialize the result of `to_files` with msgpack."""
        return srsly.msgpack_dumps(self.to_files())

    def from_bytes(self, data: bytes) -> Self:
        """Replace the network with the one serialized in `data`, and return the shim.

        Args:
            data: The result of `to_bytes`.
        """
        self.load_files(srsly.msgpack_loads(data).__getitem__)
        return self

    def to_device(self, device_type: str, device_id: int) -> None:
        """Move the network to a device.

        Args:
            device_type: "cpu" or "gpu".
            device_id: The CUDA device index. It is ignored for "cpu".
        """
        self._thinc_device = torch.device("cpu" if device_type == "cpu" else f"cuda:{device_id}")
        self.network.to(self._thinc_device).reset_engine()

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker receives plain bytes. torch would send tensors through shared memory,
        # which is small in a container.
        files = self.to_files() if self.is_loaded else None
        return vars(self) | {"_model": files, "_optimizer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._thinc_device = get_torch_default_device()
        if state["_model"]:
            self.load_files(state["_model"].__getitem__)

    def _move_to_device(self, network: N) -> N:
        try:
            return network.to(self._resolve_device())
        except torch.OutOfMemoryError:
            if self.device != "auto":
                raise
        warnings.warn("The model runs on the CPU: it does not fit on the GPU.", stacklevel=1)
        return network.cpu()

    def _resolve_device(self) -> torch.device:
        if self.device is not None:
            return resolve_device(self.device)
        is_cpu = self._thinc_device.type == "cpu"
        return get_torch_default_device() if is_cpu else self._thinc_device

    def _load_adapter(self) -> N:
        if self._adapter_reader is None:
            raise ModelError(
                "This pipe is untrained: its `pretrained` is None, or its `model` block describes "
                "a new model. Train it with `spacy train` or `nlp.initialize` and `nlp.update`, "
                "or omit both settings to load a pretrained model."
            )
        self._resolve_device()  # Raises for an unavailable device, before the download starts.
        return serialization.load_adapter(
            self.network_class, self._adapter_reader, self.backbone_directory
        )


def build_thinc_model(
    name: str, network_class: type[Network], settings: dict[str, Any], *, head_rate: float
) -> Model:
    """Return a thinc model that wraps a `NetworkShim`.

    Args:
        name: The thinc model's name.
        network_class: The network's class.
        settings: The architecture's settings for a new network.
        head_rate: The head's learning rate, as a multiple of the encoder's.
    """
    return Model(name, _forward, shims=[NetworkShim(network_class, settings, head_rate)])


def _add_norm_gradient(parameters: list[Tensor], weight: float) -> None:
    """Add the gradient of `weight` · ‖Θ‖² to the gradients of `parameters` in place.

    Computing this gradient with autograd would copy every parameter.
    """
    for parameter in parameters:
        if parameter.grad is None:
            parameter.grad = torch.zeros_like(parameter)
        parameter.grad.add_(parameter.detach(), alpha=2 * weight)


def _forward(model: Model, inputs: Any, is_train: bool) -> tuple[TensorDict, Backprop]:
    return model.shims[0](inputs, is_train)
