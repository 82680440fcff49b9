"""An encoder's input sequences, and batching by length.

The read-once encoding packs a text and many targets into one sequence:

    tokens    [CLS] text… [SEP] cue | [CLS] target A… | [CLS] target B…
    position    0   1 …           n |   0   n+1 …     |   0   n+1 …
    block       0                   |   1             |   2

Block 0 is the shared prefix. A token attends to the prefix and to its own block, so targets are
independent. The paper's pair encoding, `[CLS] text… [SEP] target… [SEP]`, has only block 0.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress, pairwise, starmap

from spacy_stance.text.tokenizer import TokenIds, Tokenizer

MAX_SEQUENCE_TARGET_TOKENS = 768
"""The maximum number of target tokens in a sequence, so that every sequence fits in a batch.

Further targets start a new sequence, which repeats the text.
"""


@dataclass
class EncodedSequence:
    """One input sequence of an encoder.

    Attributes:
        input_ids: Each token's id.
        position_ids: Each token's position.
        token_type_ids: Each token's type.
        block_ids: Each token's attention block: 0 for the shared prefix, and from 1 for targets.
        output_indices: The tokens whose hidden states the encoder returns, or None for all.
    """

    input_ids: TokenIds
    position_ids: list[int]
    token_type_ids: list[int]
    block_ids: list[int]
    output_indices: list[int] | None

    def __len__(self) -> int:
        return len(self.input_ids)

    @property
    def prefix_length(self) -> int:
        """The number of tokens in the shared prefix."""
        return self.block_ids.count(0)

    def append_tokens(
        self, input_ids: TokenIds, position_ids: Sequence[int], *, type_id: int, block_id: int
    ) -> None:
        """Extend the sequence in place.

        Args:
            input_ids: The token ids to append.
            position_ids: The position of each token in `input_ids`.
            type_id: The token type of every token in `input_ids`.
            block_id: The attention block of every token in `input_ids`.
        """
        self.input_ids += input_ids
        self.position_ids += position_ids
        self.token_type_ids += [type_id] * len(input_ids)
        self.block_ids += [block_id] * len(input_ids)

    def select_tokens(self, indices: list[int], output_indices: list[int]) -> EncodedSequence:
        """Return the subsequence at `indices`.

        Args:
            indices: The tokens to keep.
            output_indices: The subset of `indices` whose hidden states the encoder returns.
        """
        return EncodedSequence(
            input_ids=[self.input_ids[index] for index in indices],
            position_ids=[self.position_ids[index] for index in indices],
            token_type_ids=[self.token_type_ids[index] for index in indices],
            block_ids=[self.block_ids[index] for index in indices],
            output_indices=[indices.index(index) for index in output_indices],
        )


def build_text_sequence(tokenizer: Tokenizer, text: TokenIds) -> EncodedSequence:
    """Return `[CLS] text [SEP]`, with every token as an output.

    Args:
        tokenizer: The source of the special tokens.
        text: The text's ids.
    """
    input_ids = [tokenizer.cls_token_id, *text, tokenizer.sep_token_id]
    return _build_sequence(input_ids, [], 0, output_indices=None)


def build_pair_sequences(
    tokenizer: Tokenizer, text: TokenIds, cue: TokenIds, targets: Sequence[TokenIds]
) -> Iterator[EncodedSequence]:
    """Yield one sequence for each target, in order, with its `[CLS]` as the output.

    Args:
        tokenizer: The source of the special tokens.
        text: The text's ids.
        cue: The ids that precede each target.
        targets: Each target's ids.
    """
    first = [tokenizer.cls_token_id, *text, *tokenizer.pair_separator_ids]
    for target in targets:
        second = [*cue, *target, tokenizer.sep_token_id]
        yield _build_sequence(first, second, tokenizer.second_type_id, output_indices=[0])


def build_read_once_sequences(
    tokenizer: Tokenizer, text: TokenIds, cue: TokenIds, targets: Sequence[TokenIds]
) -> Iterator[EncodedSequence]:
    """Pack `targets` greedily into sequences, and yield each, with one `[CLS]` output per target.

    Args:
        tokenizer: The source of the special tokens.
        text: The text's ids.
        cue: The ids that end the shared prefix.
        targets: Each target's ids.
    """
    first = [tokenizer.cls_token_id, *text, *tokenizer.pair_separator_ids]
    type_id = tokenizer.second_type_id
    block_lengths = [len(target) + 1 for target in targets]
    for target_indices in _partition_indices_by_size(block_lengths, MAX_SEQUENCE_TARGET_TOKENS):
        output_indices: list[int] = []
        sequence = _build_sequence(first, cue, type_id, output_indices=output_indices)
        prefix_length = len(sequence)
        for block_id, index in enumerate(target_indices, start=1):
            output_indices.append(len(sequence))
            sequence.append_tokens([tokenizer.cls_token_id], [0], type_id=0, block_id=block_id)
            positions = range(prefix_length, prefix_length + len(targets[index]))
            sequence.append_tokens(targets[index], positions, type_id=type_id, block_id=block_id)
        yield sequence


def compute_target_ranges(sequences: Sequence[EncodedSequence]) -> list[range]:
    """Return the indices of each sequence's targets, numbered consecutively over `sequences`."""
    counts = (len(sequence.output_indices or ()) for sequence in sequences)
    return list(starmap(range, pairwise(accumulate(counts, initial=0))))


def filter_targets(
    sequences: Sequence[EncodedSequence], target_mask: Sequence[bool]
) -> tuple[list[EncodedSequence], list[int]]:
    """Remove targets from sequences, and drop the sequences that have no targets left.

    Args:
        sequences: Read-once sequences.
        target_mask: Whether to keep each target. See `compute_target_ranges`.

    Returns:
        The filtered sequences, and the indices of their tokens in the concatenated `sequences`.
    """
    filtered = []
    packed_indices: list[int] = []
    offset = 0
    for sequence, targets in zip(sequences, compute_target_ranges(sequences), strict=True):
        mask = target_mask[targets.start : targets.stop]
        if all(mask):
            filtered.append(sequence)
            packed_indices += range(offset, offset + len(sequence))
        elif output_indices := list(compress(sequence.output_indices or (), mask)):
            kept_blocks = {0, *(sequence.block_ids[index] for index in output_indices)}
            indices = [i for i, block in enumerate(sequence.block_ids) if block in kept_blocks]
            filtered.append(sequence.select_tokens(indices, output_indices))
            packed_indices += [offset + index for index in indices]
        offset += len(sequence)
    return filtered, packed_indices


def batch_indices_by_length(lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Yield batches of indices into `lengths`, in ascending order of length.

    Args:
        lengths: The length of each sequence.
        max_tokens: The maximum size of a padded batch. A longer sequence forms its own batch.
    """
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > max_tokens:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _build_sequence(
    first: TokenIds, second: TokenIds, second_type_id: int, *, output_indices: list[int] | None
) -> EncodedSequence:
    """Return a sequence of two segments, both in block 0."""
    length = len(first) + len(second)
    return EncodedSequence(
        input_ids=[*first, *second],
        position_ids=list(range(length)),
        token_type_ids=[0] * len(first) + [second_type_id] * len(second),
        block_ids=[0] * length,
        output_indices=output_indices,
    )


def _partition_indices_by_size(sizes: Sequence[int], max_total: int) -> Iterator[range]:
    """Yield consecutive index ranges, each with `sizes` that sum to at most `max_total`."""
    start = total = 0
    for index, size in enumerate(sizes):
        if total and total + size > max_total:
            yield range(start, index)
            start = index
            total = 0
        total += size
    if total:
        yield range(start, len(sizes))
