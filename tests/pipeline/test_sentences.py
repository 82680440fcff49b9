import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_stance.pipeline.sentences import split_span, split_text


def test_split_span_splits_at_punctuation_and_line_breaks_without_modifying_doc():
    doc = spacy.blank("en")("  One thing.  And two\nthree! ")
    assert [span.text for span in split_span(doc[:])] == ["One thing.", "And two", "three!"]
    assert not doc.has_annotation("SENT_START")


def test_split_span_uses_existing_sentence_boundaries():
    doc = Doc(Vocab(), ["a", ".", "b", "c"], sent_starts=[True, False, False, True])
    assert [span.text for span in split_span(doc[:])] == ["a . b", "c"]


@given(st.lists(st.sampled_from(["a", ". ", "\n", " ", "😂" * 200, "\ud83d", "!" * 200])))
def test_split_text_covers_every_non_whitespace_character(fragments):
    text = "".join(fragments)
    sentences = split_text(text, "en")
    for sentence_text, start, end in sentences:
        assert text[start:end] == sentence_text == sentence_text.strip() != ""
    joined_text = "".join(sentence.text for sentence in sentences)
    assert "".join(joined_text.split()) == "".join(text.split())
