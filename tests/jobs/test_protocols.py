"""The stub pipeline and the real pipes implement the same protocols."""

import inspect
from typing import get_protocol_members

import pytest
import spacy

from spacy_stance.jobs.protocols import HumorPipe, StancePipe
from tests.jobs.stub_pipeline import KeywordPipeline


def assert_implements(pipe, protocol):
    """Assert that `pipe` has each member, and that each method accepts the protocol's arguments."""
    for name in get_protocol_members(protocol):
        member = getattr(pipe, name)
        declaration = getattr(protocol, name, None)
        assert callable(member) == inspect.isfunction(declaration), name
        if callable(member):
            _, *parameters = inspect.signature(declaration).parameters.values()
            positional = [None for p in parameters if p.kind is not p.KEYWORD_ONLY]
            keywords = {p.name: None for p in parameters if p.kind is p.KEYWORD_ONLY}
            inspect.signature(member).bind(*positional, **keywords)


@pytest.mark.parametrize("protocol", [StancePipe, HumorPipe])
def test_stub_pipeline_implements_the_protocol(protocol):
    assert_implements(KeywordPipeline(), protocol)


def test_stance_detector_implements_stance_pipe(stance_model):
    assert_implements(spacy.load(stance_model).get_pipe("stance_detector"), StancePipe)


def test_humor_rater_implements_humor_pipe(humor_nlp):
    assert_implements(humor_nlp.get_pipe("humor_rater"), HumorPipe)
