"""Floating-point inference on torch, with LoRA merged into the weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spacy_stance.encoder.engines.engine import Engine, find_lora_linears, replace_modules
from spacy_stance.encoder.engines.hardware import DTYPES, has_bf16
from spacy_stance.encoder.engines.process_settings import limit_kernel_caches
from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.encoder.interface import Encoder
from spacy_stance.encoder.lora import LoRALinear
from spacy_stance.records import Precision


def build_float_engine(encoder: Encoder, precision: Precision) -> Engine:
    """Return a floating-point engine. Layer norms and residual sums stay in fp32.

    Args:
        encoder: The trained encoder, which is not modified.
        precision: The number format of the linear layers: "fp32", "bf16" or "fp16".
    """
    is_fast = isinstance(encoder, FastEncoder)
    device = encoder.device
    uses_onednn = is_fast and precision == "bf16" and device.type == "cpu" and has_bf16(device)
    linear_cls = PackedLinear if uses_onednn else FloatLinear
    dtype = DTYPES[precision]
    replacements = {linear: linear_cls(linear, dtype) for linear in find_lora_linears(encoder)}
    autocast = not is_fast and precision != "fp32"
    return Engine(replace_modules(encoder, replacements), precision, autocast=autocast)


class FloatLinear(nn.Module):
    """A linear layer for inference, with LoRA merged and the weights cast once.

    Args:
        linear: The trained layer.
        dtype: The type of the weights and of the output.
    """

    def __init__(self, linear: LoRALinear, dtype: torch.dtype) -> None:
        super().__init__()
        self.gelu = linear.gelu
        self.dtype = dtype
        self.weight = linear.compute_merged_weight().to(dtype)
        self.bias = None if linear.bias is None else linear.bias.detach().to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        """Map `x` (..., in_features) to (..., out_features)."""
        y = F.linear(x.to(self.dtype), self.weight, self.bias)
        return F.gelu(y) if self.gelu else y


class PackedLinear(FloatLinear):
    """A `FloatLinear` on oneDNN, with prepacked weights and fused GELU as in `torch.compile`.

    The prepacking and linear operators are private API, so `pyproject.toml` bounds torch's version.
    """

    def __init__(self, linear: LoRALinear, dtype: torch.dtype) -> None:
        super().__init__(linear, dtype)
        with limit_kernel_caches("packing"):
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, None)

    def forward(self, x: Tensor) -> Tensor:
        """Map `x` (tokens, in_features) to (tokens, out_features)."""
        activation, approximation = ("gelu", "none") if self.gelu else ("none", "")
        return torch.ops.mkldnn._linear_pointwise(
            x.to(self.dtype), self.weight, self.bias, activation, [], approximation
        )
