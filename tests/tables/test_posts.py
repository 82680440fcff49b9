import json

import pytest

from spacy_stance.errors import DataError, InputError
from spacy_stance.tables.nested import expand_field
from spacy_stance.tables.posts import is_missing_value, is_truncated

STYLED_TEXT = ["The tram is ", {"type": "bold", "text": "a waste"}, ", stop it"]
CHAT = {
    "messages": [
        {"text": "I like it", "text_entities": [{"type": "plain", "text": "I like it"}]},
        {"text": STYLED_TEXT, "text_entities": [{"type": "plain", "text": "The tram is "}]},
    ]
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[deleted]", True),
        ("See attached file(s)", True),
        ("Please see attachment.", True),
        ("see attached", True),
        ("<Media omitted>", True),
        ("\u200eimage omitted", True),
        ("This message was deleted", True),
        ("See attached for why I oppose this rule", False),
        ("The media omitted the facts", False),
    ],
)
def test_is_missing_value_matches_only_whole_placeholders(text, expected):
    assert is_missing_value(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @someone: The council met and…", True),
        ("The council met and… https://t.co/a1B2", True),
        ("The council met and… See more", True),
        ("RT @someone: The council met.", False),
        ("Well, if you say so…", False),
    ],
)
def test_is_truncated_matches_platform_truncation(text, expected):
    assert is_truncated(text) == expected


def test_expand_field_joins_styled_spans_of_one_text(read_table):
    table, index = expand_field(read_table(json.dumps(CHAT), "a.json")[0], "messages.text", "")
    assert [row.cells[index] for row in table.rows()] == [
        "I like it",
        "The tram is a waste, stop it",
    ]


@pytest.mark.parametrize("path", ["messages", "messages.text.text", "messages.body"])
def test_expand_field_never_suggests_path_to_text_fragments(read_table, path):
    with pytest.raises(DataError, match=r"such as: messages\.text\.$"):
        expand_field(read_table(json.dumps(CHAT), "a.json")[0], path, "")


def test_expand_field_rejects_column_name_that_is_not_string(read_table):
    with pytest.raises(InputError, match="must be a string, got 0"):
        expand_field(read_table("text\na\n")[0], 0, "")
