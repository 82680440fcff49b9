"""Converts texts and their targets to the input sequences of a stance model."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from spacy_stance.errors import InputError
from spacy_stance.records import with_subject
from spacy_stance.text.normalization import normalize_text
from spacy_stance.text.preprocessing import match_target_case, preprocess_stance_text
from spacy_stance.text.sequences import (
    EncodedSequence,
    build_pair_sequences,
    build_read_once_sequences,
)
from spacy_stance.text.tokenizer import TokenIds, Tokenizer

MAX_TARGET_TOKENS = 128
WINDOW_TOKENS = 256


class Query(NamedTuple):
    """The input of a stance prediction.

    Attributes:
        text: The text to classify.
        targets: The targets toward which the text's stance is predicted.
        context: The text that `text` replies to, or None. The public parameter is `about`.
    """

    text: str
    targets: Sequence[str]
    context: str | None = None


class WindowEncoding(NamedTuple):
    """One tokenized window of a text, with the text's targets.

    Attributes:
        window: The window's ids, preceded by the context's ids.
        targets: Each target's ids, by the index of its (text, target) pair.
    """

    window: TokenIds
    targets: dict[int, TokenIds]


class QueryEncoder:
    """Tokenizes queries, splits long texts into windows, and builds input sequences.

    Args:
        tokenizer: The model's tokenizer.
        max_tokens: The encoder's maximum sequence length.
        read_once: Whether a sequence holds many targets. Otherwise it is one (text, target) pair.
        cue: The words between the text and the targets.
        template: The words around each target, with "{}" as its placeholder.
        normalize: Whether to apply `normalize_text` to texts, targets and contexts.
        preprocess: Whether to apply `preprocess_stance_text` to texts.
        match_case: Whether to apply `match_target_case` to targets. It needs a vocabulary of whole
            words, which a multilingual model lacks.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        max_tokens: int,
        *,
        read_once: bool,
        cue: str,
        template: str,
        normalize: bool,
        preprocess: bool = False,
        match_case: bool = False,
    ) -> None:
        if "{}" not in template:
            raise InputError(f'`template` must contain "{{}}" for the target, got {template!r}.')
        self.read_once = read_once
        self.normalizes = normalize
        self._tokenizer = tokenizer
        self._template = template
        self._preprocess = preprocess_stance_text if preprocess else str
        self._matches_case = match_case
        [self._cue] = tokenizer.encode([cue])
        available_tokens = max_tokens - len(self._cue) - len(tokenizer.pair_separator_ids) - 2
        self._max_target_tokens = min(MAX_TARGET_TOKENS, available_tokens // 2)
        self._window_size = min(WINDOW_TOKENS, available_tokens - self._max_target_tokens)

    def encode_targets(self, targets: Sequence[str]) -> dict[str, TokenIds]:
        """Return the token ids of each distinct target, after substitution into the template.

        Args:
            targets: The targets, which may repeat.

        Raises:
            InputError: A target has too many tokens.
        """
        ids_by_target = self._tokenize_targets(targets)
        for target, ids in ids_by_target.items():
            if len(ids) > self._max_target_tokens:
                raise InputError(
                    f"The target '{target[:40]}…' has {len(ids)} tokens, over the limit of "
                    f"{self._max_target_tokens}. Shorten it, or check that it is not the text."
                )
        return ids_by_target

    def encode_context(self, context: str | None) -> TokenIds:
        """Return the token ids of `context`, which precede each window of a text.

        Args:
            context: The query's context, or None.

        Raises:
            InputError: `context` would fill more than half of a window.
        """
        if context is None:
            return []
        [ids] = self._tokenizer.encode(self._normalize_texts([with_subject("", context).rstrip()]))
        if len(ids) > self._window_size // 2:
            raise InputError(
                f"`about` ('{context[:40]}…') has {len(ids)} tokens, over the limit of "
                f"{self._window_size // 2}. Shorten it to a name, a title or a question."
            )
        return ids

    def encode_queries(self, queries: Sequence[Query]) -> list[WindowEncoding]:
        """Return every window of every text.

        Args:
            queries: The queries, whose (text, target) pairs are indexed consecutively, in order.
        """
        ids = self.encode_targets([target for query in queries for target in query.targets])
        queries = list(map(self._preprocess_query, queries))
        recased = [target for query in queries for target in query.targets if target not in ids]
        for target, target_ids in self._tokenize_targets(recased).items():
            # Another letter case may have more tokens, which must not fail a valid target.
            ids[target] = target_ids[: self._max_target_tokens]
        encodings = []
        pair_count = 0
        for query, windows in zip(queries, self._encode_windows(queries), strict=True):
            targets = {index: ids[target] for index, target in enumerate(query.targets, pair_count)}
            encodings += [WindowEncoding(window, targets) for window in windows]
            pair_count += len(targets)
        return encodings

    def build_sequences(
        self, encodings: Iterable[WindowEncoding]
    ) -> tuple[list[EncodedSequence], list[list[int]]]:
        """Return the input sequences, and for each sequence the pair index of each output.

        Args:
            encodings: Windows from `encode_queries`.
        """
        builder = build_read_once_sequences if self.read_once else build_pair_sequences
        sequences = []
        pair_indices = []
        for window, targets in encodings:
            remaining_pairs = iter(targets)
            for sequence in builder(self._tokenizer, window, self._cue, list(targets.values())):
                sequences.append(sequence)
                output_count = len(sequence.output_indices or ())
                pair_indices.append(list(islice(remaining_pairs, output_count)))
        return sequences, pair_indices

    def _preprocess_query(self, query: Query) -> Query:
        text, targets, context = query
        text = self._preprocess(text)
        if self._matches_case:
            targets = match_target_case(targets, f"{text} {context or ''}", self._tokenizer.is_word)
        return Query(text, targets, context)

    def _tokenize_targets(self, targets: Sequence[str]) -> dict[str, TokenIds]:
        distinct = list(dict.fromkeys(targets))
        formatted = [" " + self._template.replace("{}", " ".join(t.split())) for t in distinct]
        encoded = self._tokenizer.encode(self._normalize_texts(formatted))
        return dict(zip(distinct, encoded, strict=True))

    def _encode_windows(self, queries: Sequence[Query]) -> list[list[TokenIds]]:
        """Return each query's windows. Queries that share a context are tokenized as a batch."""
        indices_by_context: dict[str | None, list[int]] = {}
        for index, query in enumerate(queries):
            indices_by_context.setdefault(query.context, []).append(index)
        windows: dict[int, list[TokenIds]] = {}
        for context, indices in indices_by_context.items():
            context_ids = self.encode_context(context)
            separator = " " if context_ids else ""
            texts = [separator + queries[index].text for index in indices]
            encoded = self._tokenizer.encode_windows(
                self._normalize_texts(texts), self._window_size - len(context_ids)
            )
            for index, text_windows in zip(indices, encoded, strict=True):
                windows[index] = [context_ids + window for window in text_windows]
        return [windows[index] for index in range(len(queries))]

    def _normalize_texts(self, texts: list[str]) -> list[str]:
        return [normalize_text(text) for text in texts] if self.normalizes else texts
