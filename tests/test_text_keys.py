import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.text_keys import contains_text, hash_text


def test_hash_text_returns_the_stored_value():
    assert hash_text("We love tea!") == "81d6baad87a1"


def test_contains_text_recognizes_a_hash_stored_by_version_0_4():
    assert contains_text({"19db94ec50a0"}, "We  love tea 🥰")


@given(st.text("ab É,’🥰\n"))
def test_hash_text_is_unchanged_by_saving_in_a_code_page(suffix):
    text = f"tea {suffix}"
    assert hash_text(text.encode("cp1252", "replace").decode("cp1252")) == hash_text(text)


@pytest.mark.parametrize("texts", [("我同意", "我反对"), ("👍", "👎"), ("tea", "teas")])
def test_hash_text_distinguishes_different_texts(texts):
    assert hash_text(texts[0]) != hash_text(texts[1])
