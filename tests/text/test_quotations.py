import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.text.preprocessing import preprocess_rater_text, preprocess_stance_text
from spacy_stance.text.quotations import move_quotation_before_reply


@pytest.mark.parametrize(
    "text",
    [
        "Wrong. RT @cafe: Tea is great",
        "Wrong.\n\nQT @cafe: Tea is\ngreat",
        "Wrong. MT: @cafe: Tea is great",
        "RT @cafe: Tea is great // Wrong.",
        "RT @cafe: Tea is great <-- Wrong.",
        "RT @cafe: Tea is great &lt;&lt; Wrong.",
        'Wrong. "@cafe: Tea is great"',
        "“@cafe: Tea is great” Wrong.",
    ],
)
def test_commented_retweet_is_rewritten_as_quotation_and_reply(text):
    assert preprocess_stance_text(text) == '"@cafe: Tea is great" - Wrong.'


@pytest.mark.parametrize(
    "text",
    [
        "Wrong.\n> Tea is great",
        "Wrong.\n\n> Tea is\n>\n> great\n\n",
        "Wrong.\n\nOn Monday, the cafe wrote:\n> Tea is great",
        "Wrong.<blockquote>Tea is great</blockquote>",
    ],
)
def test_top_posted_reply_is_moved_after_quotation(text):
    assert preprocess_stance_text(text) == '"Tea is great" - Wrong.'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('No. "@cafe: Try our "great" tea"', '"@cafe: Try our "great" tea" - No.'),
        ('"@cafe: Try it" No, this "tea" is bad', '"@cafe: Try it" - No, this "tea" is bad'),
        ("🤮 RT @cafe: Try it", '"@cafe: Try it" - 🤮'),
        ("Great /s RT @cafe: Try it", '"@cafe: Try it" - Great. That is not true at all.'),
    ],
)
def test_retweet_and_comment_keep_their_own_marks(text, expected):
    assert preprocess_stance_text(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "RT @cafe: Tea is great https://example.org/tea",
        "@shop @bar RT @cafe: Tea is great",
        "RT @shop: RT @cafe: Tea is great",
        '"@cafe: Tea is great"',
        "I love art @cafe: it has murals",
        "Please RT @cafe to help",
        "On Monday, the cafe wrote:\n> Tea is great",
        "I oppose it. As the auditor said:\n> Tea is a waste",
        "Thanks.\nOn balance I oppose it, despite what the cafe wrote:\n> Tea is great",
        "For the record.\n-----Original Message-----\nFrom: A resident\n\nI oppose the toll.",
        "RT @cafe: Tea is great // 1.21.17 #tea",
        "RT @cafe: Tea is great // And who says that it is no…",
        "RT @cafe: <<Tea>> is great",
        "'RT @cafe: Tea is great'",
        "2020-01-02 RT @cafe: Tea is great",
        "Please RT @cafe: Tea is great",
        '"@cafe: Tea is great" via @shop',
        "> Tea is great\nWrong. RT @cafe: Tea is cheap",
        "First.\n> Tea is great\nWrong.",
    ],
)
def test_text_without_preceding_reply_is_unchanged(text):
    assert move_quotation_before_reply(text) == text


def test_rater_reads_commented_retweet_unchanged():
    text = "That is so rude. RT @cafe: you are a fool"
    assert preprocess_rater_text(text) == text


@given(st.lists(st.sampled_from(["tea", "wrong", " ", "\n", "> ", " RT @a: ", '"', " // "])))
def test_move_quotation_before_reply_keeps_every_word(parts):
    text = "".join(parts)
    rewritten = move_quotation_before_reply(text)
    assert [rewritten.count(word) for word in ("tea", "wrong", "@a")] == [
        text.count(word) for word in ("tea", "wrong", "@a")
    ]
