"""int8 calibration: records the activation ranges that determine the smoothing factors."""

import torch
from torch import Tensor

from spacy_stance.encoder.engines.engine import Engine, find_lora_linears, replace_modules
from spacy_stance.encoder.engines.floating_point import FloatLinear
from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.encoder.lora import LoRALinear

type ActivationPeaks = dict[str, Tensor]
"""Each input channel's maximum magnitude, by the linear layer's name within `LayerStack`."""


class CalibrationObserver(FloatLinear):
    """An fp32 linear layer that records the maximum magnitude of each input channel."""

    def __init__(self, linear: LoRALinear) -> None:
        super().__init__(linear, torch.float32)
        self.peaks = torch.zeros(linear.weight.shape[1])

    def forward(self, x: Tensor) -> Tensor:
        """Update `peaks` from `x` (tokens, in_features), and apply the layer."""
        self.peaks = torch.maximum(self.peaks, x.abs().amax(0))
        return super().forward(x)


class CalibrationEngine(Engine):
    """An fp32 engine that observes the input of each linear layer of `encoder`."""

    def __init__(self, encoder: FastEncoder) -> None:
        observers = {linear: CalibrationObserver(linear) for linear in find_lora_linears(encoder)}
        observed = replace_modules(encoder, observers)
        super().__init__(observed, "fp32")
        self._layers = observed.layers

    def get_activation_absmax(self) -> ActivationPeaks:
        """Return each layer's maximum input magnitudes, rounded to bf16 to reduce fp32 noise."""
        return {
            name: module.peaks.bfloat16()
            for name, module in self._layers.named_modules()
            if isinstance(module, CalibrationObserver)
        }
