import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.errors import ModelError
from spacy_stance.text.preprocessing import (
    match_target_case,
    preprocess_rater_text,
    preprocess_stance_text,
    uses_preprocessing,
)

EACH_PREPROCESSOR = pytest.mark.parametrize(
    "preprocess", [preprocess_stance_text, preprocess_rater_text]
)
PARAPHRASE = "That is not true at all."
QUOTED_INSULT = "> you are a useless fool\n\n"


@EACH_PREPROCESSOR
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("THE SOUP WAS COLD @someone_else", "the soup was cold @someone_else"),
        ("I paid for this, and IT DOES NOT WORK.", "I paid for this, and it does not work."),
        ("Ich sage NEIN ZUR ERHÖHUNG der Steuern", "Ich sage nein zur erhöhung der Steuern"),
        ("İSTANBUL ÇOK GÜZEL", "istanbul çok güzel"),
        ("<p>tea &amp; cake</p>", "tea & cake"),
    ],
)
def test_preprocess_rewrites_uppercase_text_and_markup(preprocess, text, expected):
    assert preprocess(text) == expected


@EACH_PREPROCESSOR
@pytest.mark.parametrize(
    "text",
    [
        "NATO",
        "Read https://example.org/a/b?c=1, please",
        "The US and the WHO disagree on COVID.",
        "> you are a useless fool",
        ">:( so slow\nPlease stop doing that",
        ">50% left\nThat is wrong, surely",
        ">_> so slow\nPlease stop doing that",
        ">!The ending is awful!<\nI left the cinema",
        ">>123456\nThat is wrong, surely",
        "我们全都非常支持NASA和NATO",
        "It flows at 3 m/s",
        "It runs at 60 frames/s",
        "Please bring your friend/s",
        "It copies 100 MB /s. That is fast",
        "I love it, not /s",
        "I love it (no /s)",
        "Do I need the /s?",
        "They forgot the /s. Tea is great",
        "Enough. #sarcasm is not an argument",
        "See https://example.org/amp/s",
        "She reads r/s daily, and skys",
    ],
)
def test_preprocess_keeps_ordinary_text(preprocess, text):
    assert preprocess(text) == text


@EACH_PREPROCESSOR
@given(st.text(st.sampled_from("abcdef ,.!?'\n")))
def test_preprocess_keeps_lowercase_prose(preprocess, text):
    assert preprocess(f"a {text}") == f"a {text}"


@EACH_PREPROCESSOR
@given(st.lists(st.sampled_from([*"<>&\\\n\ud83dÃ©🖕", "<p>", "b'", "/s", "\\u00", "<U+D83D>"])))
def test_preprocess_keeps_first_line_before_any_fragments(preprocess, fragments):
    assert preprocess("first line here\n" + "".join(fragments)).startswith("first line here")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("> Tea is\n>\n> great\n\nNo.", '"Tea is great" - No.'),
        ("&gt;Tea is great\nNo.\n> And cheap", '"Tea is great" - No. "And cheap"'),
        ("<blockquote>Tea is great</blockquote>No.", '"Tea is great" - No.'),
        ("Tea https://t.co/Ab12Cd34, http://t.co/x1", "Tea https://, https://"),
        ("Tea https://t.com/is-great", "Tea https://t.com/is-great"),
        ("@USER @USER  @USER tea @USER", "@USER tea @USER"),
        ("@tea @tea_shop @cafe @cafe's menu", "@tea @tea_shop @cafe @cafe's menu"),
        ("Tea is great /s", "Tea is great. That is not true at all."),
        ("Tea is great! </sarcasm>\nBye", "Tea is great! That is not true at all.\nBye"),
    ],
)
def test_preprocess_stance_text_rewrites_quotations_and_sarcasm(text, expected):
    assert preprocess_stance_text(text) == expected


@EACH_PREPROCESSOR
@pytest.mark.parametrize("prefix", [">", "> ", ">> ", "&gt; ", "\\> ", "\ufeff> ", "\uff1e"])
@pytest.mark.parametrize("quotation", ["5G is great", "1. Tea", "...and tea", "_Tea_ is great"])
def test_preprocess_recognizes_quotation(preprocess, prefix, quotation):
    expected = f'"{quotation}" - That is false.'
    assert preprocess(f"{prefix}{quotation}\n\nThat is false.") == expected


@pytest.mark.parametrize("separator", ["\r", r"\n\n", "\n\n&amp;#x200B;\n\n"])
def test_preprocess_stance_text_separates_quotation_from_reply(separator):
    assert preprocess_stance_text(f"> 90% like tea{separator}No.") == '"90% like tea" - No.'


@pytest.mark.parametrize(
    "marker",
    [" \\s", " (/s)", " [/s]", " </s>", " ^^/s", " ^(/s)", " **/s**", " /s.", " /s!!"],
)
def test_preprocess_stance_text_recognizes_sarcasm_marker(marker):
    assert preprocess_stance_text(f"Tea is great{marker}") == f"Tea is great. {PARAPHRASE}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Great /s 🙄", "Great. {} 🙄"),
        ("Oh no /s", "Oh no. {}"),
        ("Great #sarcasm #tea https://t.co/x1", "Great. {} #tea https://"),
        ("Great! /s just in case", "Great! {} just in case"),
        ("Great /s. It is awful", "Great. {} It is awful"),
        ("Great /s Seriously, it is awful", "Great. {} Seriously, it is awful"),
        ("> Tea\n\nGreat /s\n\nEdit: typo", '"Tea" - Great. {} Edit: typo'),
        ("> Tea is great\n\n/s", '"Tea is great" - {}'),
    ],
)
def test_preprocess_stance_text_rewrites_sarcasm_marker_in_context(text, expected):
    assert preprocess_stance_text(text) == expected.format(PARAPHRASE)


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("Joe Biden", "so sick of biden", "Joe biden"),
        ("biden's plan", "#Biden won", "Biden's plan"),
        ("COAL", "I love coal.", "coal"),
        ("Biden", "biden, BIDEN or Biden", "Biden"),
        ("Biden", "biden or BIDEN", "biden"),
        ("the WHO", "who cares", "the WHO"),
        ("Biden", "bidenomics https://example.org/biden", "Biden"),
    ],
)
def test_match_target_case(target, text, expected):
    is_token = {"Joe", "Biden", "coal", "WHO", "who"}.__contains__
    assert match_target_case([target], text, is_token) == [expected]


def test_preprocess_rater_text_encloses_quotation_before_reply():
    expected = '"you are a useless fool" - Do not say that.'
    assert preprocess_rater_text(f"{QUOTED_INSULT}Do not say that.") == expected


@pytest.mark.parametrize("reply", ["no", "no no no", "not ok", "👍"])
def test_preprocess_rater_text_unquotes_quotation_with_short_reply(reply):
    assert preprocess_rater_text(QUOTED_INSULT + reply) == f"{reply}. you are a useless fool"


def test_preprocess_rater_text_expands_abuse_and_keeps_sarcasm_marker():
    expanded = preprocess_rater_text("KYS 🖕🏽🖕 /s")
    assert expanded.split() == ["kill", "yourself", "fuck", "you", "/s"]


def test_uses_preprocessing_rejects_unknown_version():
    assert (uses_preprocessing({}), uses_preprocessing({"preprocessing": 1})) == (False, True)
    with pytest.raises(ModelError, match="`preprocessing` is 2"):
        uses_preprocessing({"preprocessing": 2})
