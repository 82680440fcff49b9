from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.analysis import predict
from spacy_stance.report import report
from spacy_stance.text.masking import mask_text
from tests.jobs.stub_pipeline import write_csv


@pytest.mark.parametrize(
    ("before", "private", "after"),
    [
        ("Mail ", "ann.o'neil+x@mail.example.org", "."),
        ("RT @", "ann_1", ": hi"),
        ("@", "ann.example.social", "!"),
        ("cc @", "ann@example.social", ""),
        ("Ask /u/", "ann-b", ""),
        ("https://example.com/", "ann/status/1", " wow"),
        ("bsky.social/", "jane", " wow"),
        ("example.com:", "8080/jane", ""),
        ("see example.com?", "profile=jane", " now"),
        ("?profile=", "jane", ""),
        ("example.museum#", "jane", ""),
        ("http://localhost/", "jane", ""),
        ("http://[::1]:", "80/jane", ""),
        ("10.0.0.1/", "jane", ""),
        ("пример.рф/", "jane", ""),
        ("ftp://", "jane:secret@example.org", ""),
        ("Is it example.com? Yes: 3.5/10, e.g. https://example.com and more", "", ""),
        ("Call ", "(202) 555-0143", "."),
        ("Call ", "+44 (0)20 7946 0958", " now"),
        ("電話は", "090\uff0d1234\uff0d5678", ""),
        ("tel:", "202.555.0143", ""),
        ("", "2025550143", ""),
        ("From 2019-2024, on 2024-03-14, $1200000 or 1,200,000 went @ 5 and/or more", "", ""),
    ],
)
def test_mask_text_replaces_only_personal_characters(before, private, after):
    assert mask_text(before + private + after) == before + "•" * len(private) + after


@given(st.text("a@.u/1 -+(é\n"))
def test_mask_text_preserves_character_offsets(text):
    assert all(new in (old, "•") for old, new in zip(text, mask_text(text), strict=True))


@pytest.mark.usefixtures("keywords")
@pytest.mark.parametrize(
    ("options", "quotes", "private"),
    [({}, 2, False), ({"examples": "verbatim"}, 2, True), ({"examples": "none"}, 0, False)],
)
def test_report_applies_examples_mode_to_evidence_and_errors(options, quotes, private):
    text = "I love zoe@zoo.example. Ask @zed"
    write_csv("in.csv", [["text", "target", "label"], [text, "coal", "con"]])
    predict("in.csv", "out.csv")
    report("out.csv", "page.html", labels="in.csv", **options)
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("I love") == quotes
    assert ["zoe@" in page, "@zed" in page] == [private, private]
