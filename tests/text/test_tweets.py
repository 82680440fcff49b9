"""BERTweet's tweet normalization."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.text.tweets import normalize_tweet


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(@sam_1), hi", "(@USER), hi"),
        ("see www.example.org/a?b=1.", "see HTTPURL."),
        ("HTTPS://example.org", "HTTPURL"),
        ("write to sam@example.org @ noon", "write to sam@example.org @ noon"),
        ("httpd is down\n\nagain", "httpd is down again"),
        ("ok👍🏽", "ok :thumbs_up_medium_skin_tone:"),
        ("f@ck you, dumb@ss", "f@ck you, dumb@ss"),
        ("1️⃣st", ":keycap_1: st"),
        ("me&nothing &lt;3", "me&nothing <3"),
        ("@" * 2000, "@" * 2000),
    ],
)
def test_normalize_tweet_replaces_mentions_links_and_emoji(text, expected):
    assert normalize_tweet(text) == expected


@given(st.lists(st.text("abcXYZ019.,!?'é", min_size=1)))
def test_normalize_tweet_keeps_ordinary_words(words):
    assert normalize_tweet("  ".join(words)).split() == words


def test_normalize_tweet_replaces_every_emoji_in_long_zwj_sequence():
    assert normalize_tweet("👨\u200d" * 5000).count(":man:") == 5000
