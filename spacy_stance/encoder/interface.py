"""The encoder base class, and the types of its key-value cache and early-exit filter."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor, nn

from spacy_stance.encoder.config import EncoderConfig, HFConfig
from spacy_stance.text.sequences import EncodedSequence

KeyValueCache = list[Tensor]
"""The key-value cache (KV cache) of one sequence's shared prefix, which is block 0.

Each layer has one (prefix tokens, 3 × hidden_size) tensor of queries, keys and values.
"""
EarlyExitFilter = Callable[[int, Tensor, list[int]], list[bool]]
"""Maps a depth, pooled states and target indices to whether each of those targets continues.

The targets of read-once sequences are indexed consecutively, in the order of their sequences. A
target's pooled state is its `[CLS]` state followed by the mean state of its tokens, so the tensor
is (targets, 2 × hidden_size).

An engine calls the filter from several threads, in any batch order, and again if it retries a
batch. A filter must therefore store its results by target index.
"""


class Encoder(nn.Module):
    """Maps token sequences to hidden states.

    Attributes:
        supports_read_once: Whether the encoder accepts several targets in one sequence, a
            `KeyValueCache` and an `EarlyExitFilter`.
        config: The architecture.
        early_exit_depths: The number of layers before each `EarlyExitFilter` call, ascending.
    """

    supports_read_once: ClassVar[bool]
    config: EncoderConfig
    early_exit_depths: tuple[int, ...] = ()

    @property
    def device(self) -> torch.device:
        """The device of the parameters."""
        return next(self.parameters()).device

    @property
    def early_exit_depth(self) -> int:
        """The number of layers before the first exit, or 0 for no early exit."""
        return min(self.early_exit_depths, default=0)

    def forward(
        self,
        sequences: Sequence[EncodedSequence],
        cache: KeyValueCache | None = None,
        early_exit: EarlyExitFilter | None = None,
    ) -> Tensor:
        """Encode `sequences` to hidden states.

        Args:
            sequences: The input sequences. With `cache`, there must be exactly one.
            cache: An empty KV cache is filled in place. A filled cache supplies the shared
                prefix, which is not recomputed.
            early_exit: Selects the targets that continue at each depth. The others have no output.

        Returns:
            (outputs, hidden_size) the states at each sequence's `output_indices`, concatenated.
        """
        raise NotImplementedError

    def load_pretrained(self, hf_config: HFConfig, weight_paths: Sequence[Path]) -> None:
        """Load the weights of a Hugging Face checkpoint.

        Args:
            hf_config: The checkpoint's `config.json`.
            weight_paths: The checkpoint's safetensors files.
        """
        raise NotImplementedError

    def try_share_weight(self, name: str, tensor: Tensor) -> bool:
        """Use an fp16 tensor as a frozen parameter without copying it, if possible.

        An engine stores separate weights, so an fp32 copy would waste memory. A backbone's tensors
        stay memory-mapped, and all models on that backbone share them.

        Args:
            name: The parameter's name.
            tensor: The parameter's value.

        Returns:
            Whether the parameter now shares `tensor`. If not, the caller must copy the value.
        """
        return False

    def set_dropout(self, rate: float) -> None:
        """Set the rate of every dropout module.

        Args:
            rate: The dropout probability.
        """
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate
