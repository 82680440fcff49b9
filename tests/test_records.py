import re
from html import unescape

import pytest
import spacy

from spacy_stance import Evidence, Humor, InputError, Stance
from spacy_stance.records import StanceList

TEXT = "we love coal today. we hate wind today."
MARKUP = "<script>alert(1)</script> {bg} &amp;"


@pytest.fixture(scope="module")
def nlp(stance_model):
    return spacy.load(stance_model)


def test_to_spans_returns_labelled_evidence(nlp):
    doc = nlp(TEXT)
    [span] = doc[5:]._.stance("wind", evidence=True).to_spans(doc)
    assert (span.start, span.end, span.label_) == (5, 10, "against")


def test_to_spans_requires_evidence(nlp):
    doc = nlp(TEXT)
    with pytest.raises(InputError, match="evidence=True"):
        doc._.stance("wind").to_spans(doc)


def test_to_span_rejects_another_doc(nlp):
    with pytest.raises(InputError, match="characters 0 to 7"):
        Evidence("we love", 0, 7, 0.9).to_span(nlp("we hate coal"))


def test_stance_list_displays_escaped_table(nlp):
    html = nlp("we love coal")._.stance(["coal", MARKUP])._repr_html_()
    cells = [unescape(cell) for cell in re.findall("<td [^>]*>(.*?)</td>", html)]
    assert cells[:2] == ["coal", "favor"]
    assert MARKUP in cells and "<script" not in html


def test_humor_displays_scores_and_escaped_evidence():
    html = Humor(True, 0.9, 2.5, 0.4, 1.25, (Evidence(MARKUP, 0, 9, 1.0),))._repr_html_()
    cells = [unescape(cell) for cell in re.findall("<td [^>]*>(.*?)</td>", html)]
    assert cells == ["yes (90%)", "2.5 of 5", "40%", "1.2 of 5", MARKUP]
    assert "<script" not in html


def test_humor_from_scores_names_categories_if_present():
    assert Humor.from_scores([0.9, 2.5, 0.4, 1.0]) == Humor(True, 0.9, 2.5, 0.4, 1.0)
    humor = Humor.from_scores([0.1, 2.5, 0.4, 1.0, 0.2, 0.3, 0.6, 0.7])
    assert humor.categories == {"hate": 0.2, "threat": 0.3, "insult": 0.6, "profanity": 0.7}
    assert not humor.is_humor and humor in {humor}
    assert "<th>threat</th>" in humor._repr_html_()


def test_stance_html_escapes_text_and_target():
    evidence = (Evidence("<b>no</b>", 4, 13, 0.9),)
    html = Stance("<i>", "against", 0.9, {}, evidence, "a&b <b>no</b> <script>")._repr_html_()
    assert 'a&amp;b <mark title="0.90">&lt;b&gt;no&lt;/b&gt;</mark> &lt;script&gt;' in html
    assert "<i>" not in html


def test_skipped_stance_displays_escaped_reason_and_no_probability():
    stance = Stance.from_skip_reason("coal", ["favor", "against", "neutral"], "Not <en>.")
    assert "<p><b>coal</b>: unknown. Not &lt;en&gt;.</p>" in stance._repr_html_()
    cells = re.findall("<td [^>]*>(.*?)</td>", StanceList([stance])._repr_html_())
    assert cells == ["coal", "unknown", "Not &lt;en&gt;."]
