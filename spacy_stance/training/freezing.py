"""Freezes the lower layers of an encoder for one training run."""

from collections.abc import Iterator
from contextlib import contextmanager

from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.encoder.interface import Encoder


@contextmanager
def freeze_lower_layers(encoder: Encoder, fraction: float) -> Iterator[None]:
    """Freeze the embeddings, the lowest `fraction` of layers, and those before the early exit.

    On exit they are trainable again, so that a saved adapter includes them.

    Args:
        encoder: The encoder. Only a `FastEncoder` is modified.
        fraction: The fraction of its layers to freeze.
    """
    parameters = []
    if isinstance(encoder, FastEncoder):
        layer_count = max(
            int(fraction * encoder.config.num_hidden_layers), encoder.early_exit_depth
        )
        modules = [encoder.embeddings, *list(encoder.layers)[:layer_count]]
        parameters = [p for module in modules for p in module.parameters() if p.requires_grad]
    for parameter in parameters:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(True)
