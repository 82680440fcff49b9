"""The examples in the docstrings of `spacy_stance.text`."""

import doctest

import pytest

from spacy_stance.text import (
    language,
    normalization,
    obfuscation,
    preprocessing,
    quotations,
    repair,
    tweets,
)


@pytest.mark.parametrize(
    "module", [language, normalization, obfuscation, preprocessing, quotations, repair, tweets]
)
def test_docstring_examples_pass(module):
    results = doctest.testmod(module)
    assert results.attempted > 0
    assert results.failed == 0
