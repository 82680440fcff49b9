"""The tokenizer interface, its `tokenizers` implementation, and sliding windows over long texts."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import tokenizers

from spacy_stance.unicode_forms import replace_lone_surrogates

TokenIds = list[int]

TOKENIZER_JSON = "tokenizer.json"
SENTENCE_ENDS = frozenset(".!?\n。！？")  # noqa: RUF001
SURROGATE_REPLACEMENT = "?"
"""The model input for a lone surrogate. The predictions of saved models depend on this value."""


class TokenizedText(NamedTuple):
    """A text's token ids, and whether each token ends in a character of `SENTENCE_ENDS`."""

    ids: TokenIds
    is_sentence_end: list[bool]


class Tokenizer:
    """Maps text to token ids.

    The template of a pair is `cls A pair_separator B sep`, and of one text `cls A sep`.

    Args:
        files: The contents of the tokenizer's files, by file name. They are saved byte for byte.
        special_ids: The special tokens of an encoded pair, in order.
        second_type_id: The token type id of a pair's second text.
    """

    def __init__(
        self, files: Mapping[str, bytes], special_ids: TokenIds, second_type_id: int
    ) -> None:
        self.files = dict(files)
        self.cls_token_id, *self.pair_separator_ids, self.sep_token_id = special_ids
        self.second_type_id = second_type_id

    def encode(self, texts: Sequence[str]) -> list[TokenIds]:
        """Return the ids of each text, without truncation or special tokens.

        Args:
            texts: The texts to tokenize.
        """
        raise NotImplementedError

    def encode_with_sentence_ends(self, text: str) -> TokenizedText:
        """Return the same ids as `encode`, with their sentence boundaries.

        Args:
            text: The text to tokenize.
        """
        raise NotImplementedError

    def encode_windows(
        self, texts: Sequence[str], size: int, overlap: int = 0
    ) -> list[list[TokenIds]]:
        """Return each text's ids in windows, which end at a sentence boundary where possible.

        Args:
            texts: The texts to tokenize.
            size: The maximum number of ids in a window.
            overlap: The number of ids that the next window repeats after a mid-sentence split.
        """
        return [
            [ids]
            if len(ids) <= size
            else _split_tokens_into_windows(self.encode_with_sentence_ends(text), size, overlap)
            for text, ids in zip(texts, self.encode(texts), strict=True)
        ]

    def get_vocabulary(self) -> Collection[str]:
        """Return every token, with its subword prefix."""
        raise NotImplementedError

    def is_word(self, letters: str) -> bool:
        """Return whether the vocabulary has a word-initial token that equals `letters`.

        Args:
            letters: A candidate word, without a subword prefix.
        """
        return letters in self._words

    def is_text_token(self, token_id: int) -> bool:
        """Return whether `token_id` may occur in the encoding of user text.

        A literal "[SEP]" in user text must not be encoded as the separator token.

        Args:
            token_id: An id from the underlying tokenizer.
        """
        return token_id != self.cls_token_id and token_id != self.sep_token_id

    @cached_property
    def _words(self) -> frozenset[str]:
        """The word-initial tokens.

        SentencePiece and BPE prefix word-initial tokens. WordPiece prefixes continuation tokens.
        """
        tokens = self.get_vocabulary()
        return frozenset([token[1:] for token in tokens if token[:1] in "▁Ġ"] or tokens)


class FastTokenizer(Tokenizer):
    """A tokenizer on the `tokenizers` library.

    Args:
        serialized: The contents of a `tokenizer.json`.
    """

    def __init__(self, serialized: bytes) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_buffer(serialized)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True
        pair = self._tokenizer.encode("a", "a")
        special_ids = list(compress(pair.ids, pair.special_tokens_mask))
        super().__init__({TOKENIZER_JSON: serialized}, special_ids, pair.type_ids[-1])

    def encode(self, texts: Sequence[str]) -> list[TokenIds]:
        """See `Tokenizer.encode`."""
        # A unigram vocabulary matches a literal "[SEP]" even with `encode_special_tokens` set.
        encodings = self._encode_batch(texts)
        return [list(filter(self.is_text_token, encoding.ids)) for encoding in encodings]

    def encode_with_sentence_ends(self, text: str) -> TokenizedText:
        """See `Tokenizer.encode_with_sentence_ends`."""
        [encoding] = self._encode_batch([text])
        tokenized = TokenizedText([], [])
        for token_id, (_, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if self.is_text_token(token_id):
                tokenized.ids.append(token_id)
                tokenized.is_sentence_end.append(text[end - 1 : end] in SENTENCE_ENDS)
        return tokenized

    def get_vocabulary(self) -> Collection[str]:
        """See `Tokenizer.get_vocabulary`."""
        return self._tokenizer.get_vocab()

    def _encode_batch(self, texts: Sequence[str]) -> list[tokenizers.Encoding]:
        valid_texts = [replace_lone_surrogates(text, SURROGATE_REPLACEMENT) for text in texts]
        return self._tokenizer.encode_batch(valid_texts, add_special_tokens=False)


def _split_tokens_into_windows(tokenized: TokenizedText, size: int, overlap: int) -> list[TokenIds]:
    """Split at the last sentence boundary in each window's second half, or else at `size`."""
    ids, is_sentence_end = tokenized
    windows = []
    start = 0
    while len(ids) - start > size:
        candidates = range(start + size, start + size // 2, -1)
        end = next((end for end in candidates if is_sentence_end[end - 1]), start + size)
        windows.append(ids[start:end])
        start = end if is_sentence_end[end - 1] else end - overlap
    return [*windows, ids[start:]]
