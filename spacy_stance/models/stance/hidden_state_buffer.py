"""A ring buffer of the hidden states from training, which k-means clusters into prototypes."""

import torch
from torch import Tensor, nn

_CAPACITY = 20_000


class HiddenStateBuffer(nn.Module):
    """A ring buffer of the `_CAPACITY` most recent hidden states, in fp16.

    Args:
        hidden_size: The encoder's hidden size.
    """

    # The buffer names are the tensor names in saved models and checkpoints.
    wanted: Tensor
    """The refresh interval: the number of hidden states between two runs of k-means."""
    seen: Tensor
    """The number of hidden states added since the last `drain_states`."""
    vectors: Tensor

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.register_buffer("wanted", torch.tensor(0))
        self.register_buffer("seen", torch.tensor(0), persistent=False)
        self.register_buffer("vectors", torch.empty(0, hidden_size), persistent=False)

    @property
    def is_full(self) -> bool:
        """Whether the refresh interval is positive and has been reached."""
        return bool(self.seen >= self.wanted > 0)

    def add_states(self, hidden_states: Tensor) -> None:
        """Append `hidden_states`. At capacity, the oldest entries are overwritten.

        Args:
            hidden_states: (B, hidden size) hidden states.
        """
        batch_size, hidden_size = hidden_states.shape
        if not len(self.vectors):
            self.vectors = hidden_states.new_zeros(_CAPACITY, hidden_size, dtype=torch.half)
        indices = (self.seen + torch.arange(batch_size, device=hidden_states.device)) % _CAPACITY
        self.vectors[indices] = hidden_states.detach().half()
        self.seen += batch_size

    def drain_states(self) -> Tensor:
        """Return the (N, hidden size) stored hidden states, and empty the buffer."""
        hidden_states = self.vectors[: int(self.seen)]
        self.seen.zero_()
        return hidden_states
