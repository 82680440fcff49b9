from itertools import chain

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.text.tokenizer import FastTokenizer


@pytest.fixture(scope="module")
def tokenizer(backbone):
    return FastTokenizer((backbone / "tokenizer.json").read_bytes())


@given(st.text("ab .!\n", max_size=200), st.integers(2, 20))
def test_encode_windows_keeps_every_token_once(tokenizer, text, size):
    [windows] = tokenizer.encode_windows([text], size)
    assert [list(chain(*windows))] == tokenizer.encode([text])
    assert max(map(len, windows)) <= size


def test_encode_windows_splits_at_sentence_boundaries(tokenizer):
    sentences = ["we love tea.", "we hate coal today!", "lol"]
    assert tokenizer.encode_windows([" ".join(sentences)], 5) == [tokenizer.encode(sentences)]


def test_encode_never_returns_special_ids_for_literal_special_tokens(tokenizer):
    pieces = [(piece, 0.0) for piece in ("[UNK]", "[CLS]", "[SEP]", "a")]
    unigram = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, unk_id=0))
    unigram.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    for candidate in (tokenizer, FastTokenizer(unigram.to_str().encode())):
        assert not {candidate.cls_token_id, candidate.sep_token_id} & set(
            candidate.encode(["a[SEP]a[CLS]"])[0]
        )


def test_encode_windows_overlaps_only_after_mid_sentence_split(tokenizer):
    [windows] = tokenizer.encode_windows(["we love tea. we hate the wind today lol"], 4, overlap=1)
    assert windows == tokenizer.encode(["we love tea.", "we hate the wind", "wind today lol"])


def test_encode_reads_each_lone_surrogate_as_a_question_mark(tokenizer):
    assert tokenizer.encode(["we \ud83d love\ude00\ud83d"]) == tokenizer.encode(["we ? love??"])
