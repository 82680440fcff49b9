"""Runs torch's fused Adam with the hyperparameters of a thinc optimizer.

Thinc's own torch shim has a single learning rate, and clips each tensor's gradient separately.
"""

import torch
from thinc.api import Optimizer
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from spacy_stance.models.network import Network
from spacy_stance.models.objectives import TensorDict


class NetworkOptimizer:
    """Adam with one parameter group for the encoder and one for the head.

    Args:
        network: The network whose trainable parameters are optimized.
        head_rate: The head's learning rate, as a multiple of the encoder's.
    """

    def __init__(self, network: Network, head_rate: float) -> None:
        self._head_rate = head_rate
        self._parameters = get_trainable_parameters(network)
        encoder_ids = {id(parameter) for parameter in network.get_encoder_parameters()}
        groups = [
            {"params": [p for p in self._parameters if id(p) in encoder_ids]},
            {"params": [p for p in self._parameters if id(p) not in encoder_ids]},
        ]
        self._adam = torch.optim.Adam(groups, fused=True)

    def step(self, thinc_optimizer: Optimizer) -> None:
        """Clip the accumulated gradients, update the parameters, and clear the gradients.

        Args:
            thinc_optimizer: The source of this step's hyperparameters.
        """
        if thinc_optimizer.grad_clip:
            clip_grad_norm_(self._parameters, thinc_optimizer.grad_clip)
        for group, multiplier in zip(self._adam.param_groups, (1.0, self._head_rate), strict=True):
            group.update(
                lr=thinc_optimizer.learn_rate * multiplier,
                betas=(thinc_optimizer.b1, thinc_optimizer.b2),
                eps=thinc_optimizer.eps,
                weight_decay=thinc_optimizer.L2,
                decoupled_weight_decay=thinc_optimizer.L2_is_weight_decay,
            )
        self._adam.step()
        self._adam.zero_grad()

    def get_state(self) -> TensorDict:
        """Return Adam's moments and step counts, with keys of the form `INDEX.NAME`."""
        return {
            f"{index}.{name}": tensor
            for index, tensors in self._adam.state_dict()["state"].items()
            for name, tensor in tensors.items()
        }

    def load_state(self, tensors: TensorDict) -> None:
        """Restore Adam's moments and step counts.

        Args:
            tensors: The result of `get_state`.
        """
        state: dict[int, TensorDict] = {}
        for key, tensor in tensors.items():
            index, name = key.split(".")
            state.setdefault(int(index), {})[name] = tensor
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state})


def get_trainable_parameters(network: Network) -> list[Tensor]:
    """Return the parameters that require a gradient.

    Args:
        network: The network whose parameters are filtered.
    """
    return [parameter for parameter in network.parameters() if parameter.requires_grad]
