"""Entities and other Spans as targets."""

import pytest
import spacy
from spacy.tokens import Span


@pytest.fixture(scope="module")
def nlp(stance_model):
    return spacy.load(stance_model)


@pytest.fixture
def doc(nlp):
    doc = nlp("we hate coal today. rain, coal")
    doc.ents = [Span(doc, start, start + 1, "THING") for start in (2, 5, 7)]
    return doc


def test_doc_stance_accepts_entities_as_targets(nlp, doc):
    coal, rain, repeated_coal = doc._.stance(doc.ents)
    assert [coal, rain] == nlp(doc.text)._.stance(["coal", "rain"])
    assert coal == repeated_coal == doc._.stance(doc.ents[0]) == doc._.stance(doc[2])
    assert list(doc._.stances) == ["coal", "rain"]
    assert doc._.stance(nlp("no entity").ents) == []


def test_span_stance_accepts_entity_as_target(doc):
    stance = doc[:5]._.stance(doc.ents[0], evidence=True)
    assert (stance.label, stance.evidence[0].text) == ("against", "we hate coal today.")


def test_span_stance_warns_if_span_is_its_own_target(nlp, doc):
    entity = doc.ents[0]
    for target in (entity, entity.text):
        with pytest.warns(UserWarning, match=r"doc\._\.stance\(ent\)") as recorded_warnings:
            stance = entity._.stance(target)
        assert stance.scores == pytest.approx(nlp("coal")._.stance("coal").scores, abs=1e-6)
        assert recorded_warnings[0].filename == __file__
    entity._.stance("coal", about="Which fuel is best?")
