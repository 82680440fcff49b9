"""Registers the batcher, augmenter and logger of the training configs."""

from collections.abc import Callable
from functools import partial

from spacy.util import registry


@registry.batchers("spacy_stance.batch_by_tokens.v1")
def make_batcher(tokens: int) -> Callable:
    """Create a batcher that groups texts of similar length.

    Args:
        tokens: The approximate number of words in a batch.
    """
    from spacy_stance.training.batching import batch_by_tokens

    return partial(batch_by_tokens, tokens=tokens)


@registry.augmenters("spacy_stance.one_pair_each.v1")
def make_pair_splitter() -> Callable:
    """Create an augmenter that yields one example for each labelled pair, as in the paper."""
    from spacy_stance.training.corpus import split_into_pairs

    return split_into_pairs


@registry.loggers("spacy_stance.TermLogger.v1")
def make_logger() -> Callable:
    """Create a logger with a column for each term of the loss."""
    from spacy_stance.training.logger import create_log_callbacks

    return create_log_callbacks
