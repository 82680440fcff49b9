"""Groups training examples of similar length into batches."""

import random
import re
from collections.abc import Iterable, Iterator

from spacy.training import Example
from spacy.util import minibatch

from spacy_stance.text.sequences import batch_indices_by_length

_BUFFER_SIZE = 128
_BATCH_TOKENS_PER_BUFFER = 512
"""The number of batch tokens per `_BUFFER_SIZE` examples in the sort buffer."""
_UNSPACED_CHARACTER = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")
"""Matches a Thai, Japanese or Chinese character. These scripts have no spaces.

Each matched character therefore counts as one word.
"""


def batch_by_tokens(examples: Iterable[Example], *, tokens: int) -> Iterator[list[Example]]:
    """Yield batches in random order, bucketed by length to minimize padding.

    Args:
        examples: The training examples.
        tokens: The approximate number of words in a batch, counting texts and targets.
    """
    for buffer in minibatch(examples, _BUFFER_SIZE * max(1, tokens // _BATCH_TOKENS_PER_BUFFER)):
        batches = list(
            batch_indices_by_length([_count_words(example) for example in buffer], tokens)
        )
        random.shuffle(batches)
        yield from ([buffer[index] for index in batch] for batch in batches)


def _count_words(example: Example) -> int:
    reference = example.reference
    targets = reference._.stances if reference.has_extension("stances") else {}
    word_count = len(reference) + sum(len(target.split()) + 1 for target in targets)
    return word_count + len(_UNSPACED_CHARACTER.findall(" ".join([reference.text, *targets])))
