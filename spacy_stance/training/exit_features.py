"""Collects the data that early-exit classifiers are distilled from, in one forward pass."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import torch
import xxhash
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from spacy_stance.files import write_atomically
from spacy_stance.models.stance.network import StanceNetwork
from spacy_stance.text.chunks import iter_chunks
from spacy_stance.text.queries import Query
from spacy_stance.text.sequences import EncodedSequence, compute_target_ranges

_CHUNK_SIZE = 256
"""The number of texts in one cache file, which bounds the work that an interruption loses."""


class ExitFeatures(NamedTuple):
    """A network's pooled states and outputs for N items. An item is a window with one target.

    Attributes:
        features: The (N, 2 × hidden size) pooled states in fp16, by depth.
        soft_labels: (N, labels + 1) probabilities of each on-topic label, then of "unrelated".
        pair_indices: (N,) the index of each item's pair, in the order of the queries' targets.
    """

    features: dict[int, Tensor]
    soft_labels: Tensor
    pair_indices: Tensor

    def select_items(self, mask: Tensor) -> ExitFeatures:
        """Return the items for which the (N,) `mask` is True."""
        features = {depth: tensor[mask] for depth, tensor in self.features.items()}
        return ExitFeatures(features, self.soft_labels[mask], self.pair_indices[mask])


def collect_exit_features(
    network: StanceNetwork,
    queries: Sequence[Query],
    depths: Sequence[int],
    cache_directory: Path | None = None,
) -> ExitFeatures:
    """Run every layer on `queries`, and record the pooled states at `depths`.

    Args:
        network: The trained network.
        queries: The texts with their targets.
        depths: The numbers of encoder layers after which states are recorded.
        cache_directory: The directory that stores the results for later calls, or None.
    """
    for depth in depths:
        network.validate_exit_depth(depth)
    chunks = []
    pair_indices: list[int] = []
    with _split_encoder(network, depths):
        query_chunks = iter_chunks(queries, initial_size=_CHUNK_SIZE, max_size=_CHUNK_SIZE)
        for chunk in tqdm(list(query_chunks), mininterval=30, delay=30):
            sequences, sequence_pairs = network.tokenize_queries(chunk)
            offset = max(pair_indices, default=-1) + 1
            pair_indices += [offset + index for index in chain(*sequence_pairs)]
            chunks.append(_load_or_encode(network, sequences, cache_directory))
    features = {depth: torch.cat([chunk.pop(str(depth)) for chunk in chunks]) for depth in depths}
    soft_labels = torch.cat([chunk["soft_labels"] for chunk in chunks])
    return ExitFeatures(features, soft_labels, torch.tensor(pair_indices))


@contextmanager
def _split_encoder(network: StanceNetwork, depths: Sequence[int]) -> Iterator[None]:
    """Give the encoder an exit at each depth, under a model id that has its own int8 export."""
    model_id, previous_depths = network.spec.id, network.encoder.early_exit_depths
    network.encoder.early_exit_depths = tuple(sorted(depths))
    network.spec.id = f"{model_id} {network.encoder.early_exit_depths}"
    network.reset_engine()
    try:
        yield
    finally:
        network.spec.id, network.encoder.early_exit_depths = model_id, previous_depths
        network.reset_engine()


def _load_or_encode(
    network: StanceNetwork, sequences: Sequence[EncodedSequence], cache_directory: Path | None
) -> dict[str, Tensor]:
    if cache_directory is None:
        return _encode_sequences(network, sequences)
    key = repr((network.spec.id, [sequence.input_ids for sequence in sequences]))
    path = cache_directory / f"{xxhash.xxh3_128_hexdigest(key.encode())}.safetensors"
    if not path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as temporary_path:
            save_file(_encode_sequences(network, sequences), temporary_path)
    return load_file(path)


def _encode_sequences(
    network: StanceNetwork, sequences: Sequence[EncodedSequence]
) -> dict[str, Tensor]:
    """Return the items' `soft_labels`, and their pooled states with each depth as a key."""
    target_ranges = compute_target_ranges(sequences)
    shape = (target_ranges[-1].stop, 2 * network.encoder.config.hidden_size)
    depths = network.encoder.early_exit_depths
    tensors = {str(depth): torch.empty(shape, dtype=torch.half) for depth in depths}

    def record_features(depth: int, features: Tensor, indices: list[int]) -> list[bool]:
        tensors[str(depth)][indices] = features.to("cpu", torch.half)
        return [True] * len(indices)

    batches = network.engine.encode_batches(sequences, record_features)
    outputs, sequence_order = network.classify_batches(batches)
    assert outputs.relevance is not None
    unrelated = 1 - outputs.relevance
    outputs.probabilities[:, network.no_stance_index] -= unrelated
    soft_labels = torch.column_stack([outputs.probabilities, unrelated]).float().clamp(min=0)
    item_order = torch.tensor([item for i in sequence_order for item in target_ranges[i]])
    return tensors | {"soft_labels": soft_labels[item_order.argsort()]}
