"""The checkpoint from which an interrupted training run resumes: one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file

from spacy_stance.errors import ModelError
from spacy_stance.files import write_atomically
from spacy_stance.models.objectives import TensorDict
from spacy_stance.models.shim import NetworkShim

FORMAT_VERSION = 2
"""The version of the checkpoint's keys, which include the networks' tensor names."""


@dataclass
class TrainingProgress:
    """The step count, elapsed time and best dev scores of a run."""

    step: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_score: float | None = None
    best_scores: dict[str, Any] = field(default_factory=dict)


@dataclass
class Checkpoint:
    """The state of a run: weights, buffers, optimizer state, RNG state and the best weights.

    Attributes:
        shims: The shim of each trained pipe, by the pipe's name.
        progress: The run's step count, elapsed time and best dev scores.
        best_weights: The trained tensors with the best dev score so far.
    """

    shims: dict[str, NetworkShim]
    progress: TrainingProgress = field(default_factory=TrainingProgress)
    best_weights: TensorDict = field(default_factory=dict)

    def update_best_weights(self, score: float, scores: dict[str, Any]) -> None:
        """Store a copy of the current weights if `score` is the best so far.

        Args:
            score: The weighted dev score.
            scores: All dev scores by name.
        """
        progress = self.progress
        if progress.best_score is None or score > progress.best_score:
            progress.best_step = progress.step
            progress.best_score = score
            progress.best_scores = scores
            self.best_weights = {
                name: tensor.clone() for name, tensor in self._get_weights().items()
            }

    def average_with_best_weights(self) -> None:
        """Set each trained parameter to the mean of its current value and its best value."""
        for name, shim in self.shims.items():
            best_weights = _select_tensors_by_prefix(name, self.best_weights)
            for key, parameter in shim.network.named_parameters():
                if key in best_weights:
                    parameter.detach().lerp_(best_weights[key].to(parameter), 0.5)
            shim.network.mark_weights_changed()

    def restore_best_weights(self) -> None:
        """Load `best_weights` into the networks, unless no evaluation has run."""
        if self.best_weights:
            self._load_weights(self.best_weights)

    def save(self, path: Path) -> None:
        """Write the checkpoint atomically.

        Args:
            path: The checkpoint file.
        """
        tensors = _add_prefix("now", self._get_weights()) | _add_prefix("best", self.best_weights)
        for name, shim in self.shims.items():
            buffers = {key: buffer.clone() for key, buffer in shim.network.named_buffers()}
            tensors |= _add_prefix(f"buffers/{name}", buffers)
            tensors |= _add_prefix(f"optimizer/{name}", shim.optimizer.get_state())
        for device in self._get_gpus():
            tensors[f"random/{device}"] = torch.get_device_module(device).get_rng_state(device)
        metadata = {
            "format": str(FORMAT_VERSION),
            "progress": json.dumps(asdict(self.progress)),
            "backbones": self._get_backbone_checksums(),
        }
        with write_atomically(path) as temporary_path:
            save_file(tensors | {"random": torch.get_rng_state()}, temporary_path, metadata)

    def load(self, path: Path) -> None:
        """Restore the state, after verifying the format version and the backbones.

        Args:
            path: The file that `save` wrote.
        """
        with safe_open(path, "pt") as file:
            if file.metadata().get("format") != str(FORMAT_VERSION):
                raise ModelError(
                    f"Another release of spacy-stance started the run in '{path.parent}'. Finish "
                    "it with that release, or move that directory to restart."
                )
            if file.metadata().get("backbones") != self._get_backbone_checksums():
                raise ModelError(
                    f"The encoder's files have changed since '{path}' was saved. Restore them, "
                    "or move that directory to restart."
                )
            self.progress = TrainingProgress(**json.loads(file.metadata()["progress"]))
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
        self._load_weights(_select_tensors_by_prefix("now", tensors))
        self.best_weights = _select_tensors_by_prefix("best", tensors)
        for name, shim in self.shims.items():
            for key, buffer in _select_tensors_by_prefix(f"buffers/{name}", tensors).items():
                shim.network.get_buffer(key).data = buffer.to(shim.network.device)
            shim.optimizer.load_state(_select_tensors_by_prefix(f"optimizer/{name}", tensors))
        torch.set_rng_state(tensors["random"])
        for device in self._get_gpus():
            # The key is absent if the checkpoint was saved on a different device.
            if (state := tensors.get(f"random/{device}")) is not None:
                torch.get_device_module(device).set_rng_state(state, device)

    def _get_gpus(self) -> set[torch.device]:
        """Return the CUDA devices of the networks. Each device has a separate RNG for dropout."""
        devices = {shim.network.device for shim in self.shims.values()}
        return {device for device in devices if device.type != "cpu"}

    def _get_backbone_checksums(self) -> str:
        return " ".join(shim.network.spec.backbone_checksum for shim in self.shims.values())

    def _get_weights(self) -> TensorDict:
        states = (
            _add_prefix(name, shim.network.get_trained_state()) for name, shim in self.shims.items()
        )
        return {key: tensor for state in states for key, tensor in state.items()}

    def _load_weights(self, tensors: TensorDict) -> None:
        for name, shim in self.shims.items():
            shim.network.load_trained_state(_select_tensors_by_prefix(name, tensors))
            shim.network.mark_weights_changed()


def _add_prefix(prefix: str, tensors: TensorDict) -> TensorDict:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def _select_tensors_by_prefix(prefix: str, tensors: TensorDict) -> TensorDict:
    return {
        name.removeprefix(f"{prefix}/"): tensor
        for name, tensor in tensors.items()
        if name.startswith(f"{prefix}/")
    }
