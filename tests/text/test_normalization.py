from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.text.normalization import normalize_text


def test_normalize_text_applies_nfkc_and_replaces_emoji_with_names():
    assert normalize_text("𝐛𝐚𝐝🤬").split() == ["bad", "(face", "with", "symbols", "on", "mouth)"]  # noqa: RUF001


def test_normalize_text_drops_skin_tone():
    assert normalize_text("👍🏽") == normalize_text("👍") != normalize_text("👎")


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126)))
def test_normalize_text_keeps_printable_ascii(text):
    assert normalize_text(text) == text
