"""Map the spellings and synonyms of a stance label to a model's labels."""

import re
from collections.abc import Mapping, Sequence

from spacy_stance.errors import InputError
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL
from spacy_stance.tables.cells import make_name_key

SYNONYMS = (
    {FAVOR, "favour", "in favor", "in favour", "for", "pro", "support", "agree", "argument for"},
    {AGAINST, "con", "contra", "anti", "oppose", "refute", "disagree", "argument against"},
    {NEUTRAL, "none", "neither", "no stance", "noargument", "no argument"},
)
"""Groups of synonymous labels. Numeric codes are excluded: their meaning varies by data set."""
INTEGRAL_FLOAT = re.compile(r"(-?[0-9]+)[.,]0{1,2}")
"""Matches an integer serialized as a float, as pandas does in a column with missing values."""


def make_spelling_key(value: object) -> str:
    """Return a key that ignores case, spacing, underscores, a final period and a zero fraction."""
    key = make_name_key(value).replace("_", " ").rstrip(".")
    match = INTEGRAL_FLOAT.fullmatch(key)
    return match[1] if match else key


def build_label_spellings(labels: Sequence[str], label_map: Mapping[str, str]) -> dict[str, str]:
    """Return the label that each recognized spelling key maps to.

    Args:
        labels: The model's labels.
        label_map: The caller's additional spellings, each with its label.
    """
    labels_by_key = {make_spelling_key(label): label for label in labels}
    spellings: dict[str, str] = {}
    for synonyms in SYNONYMS:
        if len(matches := synonyms & labels_by_key.keys()) == 1:
            spellings |= dict.fromkeys(synonyms, labels_by_key[matches.pop()])
    spellings |= labels_by_key
    return apply_label_map(spellings, label_map, f"one of: {', '.join(labels)}")


def apply_label_map[T](
    spellings: dict[str, T], label_map: Mapping[str, str], expected: str
) -> dict[str, T]:
    """Return `spellings` with the entries of `label_map` added.

    Args:
        spellings: A value for each spelling key.
        label_map: Maps each new spelling to an existing spelling in `spellings`.
        expected: Describes the valid values of `label_map`, for the error message.
    """
    if unknown := [
        label for label in label_map.values() if make_spelling_key(label) not in spellings
    ]:
        raise InputError(f"`label_map` names {unknown[0]!r}. Use {expected}.")
    return spellings | {
        make_spelling_key(key): spellings[make_spelling_key(label)]
        for key, label in label_map.items()
    }
