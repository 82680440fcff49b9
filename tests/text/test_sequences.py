from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.text.sequences import (
    batch_indices_by_length,
    build_read_once_sequences,
    filter_targets,
)
from spacy_stance.text.tokenizer import FastTokenizer


@pytest.fixture(scope="module")
def tokenizer(backbone):
    return FastTokenizer((backbone / "tokenizer.json").read_bytes())


def test_build_read_once_sequences_assigns_one_block_per_target(tokenizer):
    [sequence] = build_read_once_sequences(tokenizer, [10, 11], [12], [[20, 21], [30]])
    assert sequence.input_ids == [2, 10, 11, 3, 12, 2, 20, 21, 2, 30]
    assert sequence.position_ids == [0, 1, 2, 3, 4, 0, 5, 6, 0, 5]
    assert sequence.block_ids == [0, 0, 0, 0, 0, 1, 1, 1, 2, 2]
    assert sequence.output_indices == [5, 8]


def test_filter_targets_drops_masked_blocks_and_empty_sequences(tokenizer):
    first, second = (
        next(build_read_once_sequences(tokenizer, [text_id], [], [[20, 21], [30]]))
        for text_id in (10, 11)
    )
    [filtered], packed_indices = filter_targets([first, second], [False, False, False, True])
    assert filtered.input_ids == [2, 11, 3, 2, 30]
    assert filtered.output_indices == [3]
    assert packed_indices == [8, 9, 10, 14, 15]


@given(st.lists(st.integers(1, 50)), st.integers(1, 100))
def test_batch_by_length_yields_every_index_once_within_max_tokens(lengths, max_tokens):
    batches = list(batch_indices_by_length(lengths, max_tokens))
    assert sorted(chain(*batches)) == list(range(len(lengths)))
    assert all(len(b) == 1 or len(b) * max(lengths[i] for i in b) <= max_tokens for b in batches)
