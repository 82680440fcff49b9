"""An engine that runs several batches concurrently, each on one thread.

With intra-op parallelism, threads synchronize after every operator. They idle during the serial
operators, and all of them stall when another process occupies one core. Running one batch per
thread avoids the idling and the stalls.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import batched

import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from spacy_stance.encoder.engines.engine import EncodedBatches, Engine, bind_target_indices
from spacy_stance.encoder.interface import EarlyExitFilter
from spacy_stance.text.sequences import (
    EncodedSequence,
    batch_indices_by_length,
    compute_target_ranges,
)

THREAD_BATCH_TOKENS = 512
"""The maximum number of tokens in one thread's batch, padding included."""
_BATCHES_PER_THREAD = 16
"""The number of batches that each thread runs before results are yielded, which bounds memory."""


class ConcurrentEngine(Engine):
    """An engine for layers that release the GIL, and that use `torch.get_num_threads()` threads."""

    def encode_batches(
        self, sequences: Sequence[EncodedSequence], early_exit: EarlyExitFilter | None = None
    ) -> EncodedBatches:
        """See `Engine.encode_batches`. With fewer batches than threads, batches run serially."""
        thread_count = torch.get_num_threads()
        index_batches = list(
            batch_indices_by_length(list(map(len, sequences)), THREAD_BATCH_TOKENS)
        )
        if not 1 < thread_count <= len(index_batches):
            yield from super().encode_batches(sequences, early_exit)
            return
        target_ranges = compute_target_ranges(sequences)

        @torch.no_grad()
        def run_batch(indices: list[int]) -> Tensor:
            batch_exit = bind_target_indices(early_exit, [target_ranges[i] for i in indices])
            return self._encode_batch([sequences[index] for index in indices], None, batch_exit)

        for group in batched(index_batches, _BATCHES_PER_THREAD * thread_count, strict=False):
            with ThreadPoolExecutor(thread_count, initializer=_limit_openmp_threads) as pool:
                outputs = list(pool.map(run_batch, group))
            yield from zip(group, outputs, strict=True)


def _limit_openmp_threads() -> None:
    """Set the calling thread's OpenMP limit to 1. `torch.set_num_threads` is process-wide."""
    torch.get_num_threads()  # Torch's lazy thread initialization would override the limit.
    _find_openmp_runtimes().limit(limits=1)


@cache
def _find_openmp_runtimes() -> ThreadpoolController:
    """Return the loaded OpenMP runtimes, excluding Microsoft's.

    torch never uses Microsoft's runtime, and its thread limit is process-wide.
    """
    return ThreadpoolController().select(prefix=["libgomp", "libiomp", "libomp"])
