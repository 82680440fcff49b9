import re
import sys
from html import unescape
from unittest.mock import Mock

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance import InputError, Stance, render

TEXT = "we love coal today. we hate wind today."
MARKUP = "<script>alert(1)</script> {bg} &amp;"


@pytest.fixture(scope="module")
def nlp(stance_model):
    return spacy.load(stance_model)


def get_marked_sentences(html):
    return [unescape(text) for text in re.findall(r"<mark [^>]*>(.*?)</mark>", html, re.DOTALL)]


def strip_tags(html):
    return unescape(re.sub("<[^>]*>", "", html))


def test_render_marks_each_evidence_sentence_once(nlp):
    doc = nlp(TEXT)
    stances = doc._.stance(["coal", "wind", "tea"], evidence=True)
    evidence = {(item.start_char, item.text) for stance in stances for item in stance.evidence}
    html = render(doc, ["coal", "wind", "tea"])
    assert get_marked_sentences(html) == [text for _, text in sorted(evidence)] != []


def test_render_includes_label_and_probability_as_text(nlp):
    doc = nlp("we hate wind today.")
    text = strip_tags(render(doc, "wind"))
    assert f"▼ wind: against {doc._.stance('wind').score:.0%}" in text


def test_render_marks_nothing_for_neutral_stance(nlp):
    html = render(nlp("we hate wind today."), "rain")
    assert "rain: neutral" in strip_tags(html)
    assert get_marked_sentences(html) == []


def test_render_defaults_to_stored_targets(nlp):
    doc = nlp(TEXT)
    doc._.stance("coal")
    assert render(doc) == render(doc, "coal")


def test_render_applies_target_iterator_to_every_doc(nlp):
    docs = list(nlp.pipe(["we love coal", "we hate coal"]))
    assert render(iter(docs), iter(["coal"])) == "".join(render(doc, "coal") for doc in docs)


def test_render_shows_only_the_span(nlp):
    html = render(nlp(TEXT)[5:], "wind")
    assert get_marked_sentences(html) == ["we hate wind today."]
    assert "love" not in html


def test_render_escapes_text_and_target(nlp):
    html = render(nlp(f"we hate wind {MARKUP}"), [MARKUP, "wind"], page=True)
    assert "<script" not in html
    assert f"{MARKUP}:" in strip_tags(html)


@given(st.text("ab <>&'\n.,ع中"))
def test_render_keeps_every_character_of_the_text(nlp, text):
    html = render(nlp(f"we hate wind {text}"), "wind").partition("</figcaption>")[2]
    displayed = strip_tags(re.sub("<span .*?</span>", "", html))
    assert "".join(displayed.split()) == "".join(f"we hate wind {text}".split())


def test_render_marks_most_offensive_sentence(humor_nlp):
    doc = humor_nlp("we love coal. we hate coal. we love coal today.")
    doc._.humor_scores |= {"offense": 3.0}
    html = render(doc)
    assert "offense 3.0 of 5" in html
    assert get_marked_sentences(html) == ["we hate coal."]


def test_render_marks_nothing_in_inoffensive_text(humor_nlp):
    assert get_marked_sentences(render(humor_nlp("we love coal."))) == []


def test_render_displays_inline_in_notebook(nlp, monkeypatch):
    display_module = Mock(HTML=str)
    monkeypatch.setitem(sys.modules, "IPython", Mock())
    monkeypatch.setitem(sys.modules, "IPython.display", display_module)
    doc = nlp(TEXT)
    assert render(doc, "coal", jupyter=True) is None
    display_module.display.assert_called_once_with(render(doc, "coal", jupyter=False))


@pytest.mark.parametrize("docs", [TEXT, [TEXT], None])
def test_render_rejects_docs_argument_of_invalid_type(docs):
    with pytest.raises(InputError, match="`docs` must be a Doc"):
        render(docs, "coal")


@pytest.mark.parametrize("targets", [3, [3], b"coal"])
def test_render_rejects_target_that_is_not_text(nlp, targets):
    with pytest.raises(InputError, match="A target must be a string"):
        render(nlp(TEXT), targets)


def test_render_shows_skip_reason_and_no_probability(nlp, monkeypatch):
    skipped = Stance.from_skip_reason("coal", ["favor", "against", "neutral"], "Not English.")
    monkeypatch.setattr(
        "spacy_stance.pipeline.visualizer.predict_targets", Mock(return_value=[skipped])
    )
    assert strip_tags(render(nlp("hola"), "coal")).strip() == "◆ coal: unknown. Not English.hola"
