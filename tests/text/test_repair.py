import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.text.repair import repair_text

TEXT = "Zoë’s café isn’t cheap 👎"


@pytest.mark.parametrize(
    "damaged",
    [
        repr(TEXT.encode()),
        repr(TEXT.encode())[2:-1],
        TEXT.encode().decode("latin-1"),
        TEXT.encode("ascii", "xmlcharrefreplace").decode(),
        html.escape(TEXT.encode("ascii", "xmlcharrefreplace").decode()),
        "Zo<U+00EB><U+2019>s caf<c3><a9> isn<e2><80><99>t cheap <U+0001F44E>",
        "Zo\\u00eb\\u2019s caf\\u00e9 isn\\u2019t cheap \\ud83d\\udc4e",
        f'<p class="post"><b>{TEXT[:-1]}</b><img src="a.png" alt="👎"/></p>',
    ],
)
def test_repair_text_recovers_original(damaged):
    assert repair_text(damaged).split() == TEXT.split()


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "<you idiot>",
        "<a worthless idiot>",
        "<!-- idiot -->",
        "3 < 4 and 5 > 2 <3",
        "me&nothing",
        "C:\\new\\users",
        "a yes\\no question",
        "Print it:\nprint('a\\n')",
        "[quote] needed <ad>",
        "Great plan </s>",
        "\\xff\\xfe <U+00110000>",
    ],
)
def test_repair_text_keeps_visible_text(text):
    assert repair_text(text) == text


def test_repair_text_converts_blockquote_to_quoted_lines():
    markup = "<blockquote><p>one</p><p>two</p></blockquote><p>three<br>four</p>"
    assert repair_text(markup) == "> one\n> two\nthree\nfour"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"> Tea is great\r\n\r\nno", "> Tea is great\r\n\r\nno"),
        (r"I hate it.\nnever again", "I hate it.\nnever again"),
        (r"It\'s \"fine\"", 'It\'s "fine"'),
        ("b'bad tea'\n", "bad tea"),
        (r"caf\xe9 or\xa0tea", "café or\xa0tea"),
        ("It<92>s bad", "It’s bad"),
        (r"bad \xf0\x9f\x91\x8e\xf0\x9f", "bad 👎"),
        ("bad <f0><U+009F><U+0091><U+008E>", "bad 👎"),
        ("bad <ed><U+00A0><U+00BD><ed><U+00B1><U+008E>", "bad 👎"),
        ("bad <U+1F44E>", "bad 👎"),
        (r"It\\u2019s bad", "It’s bad"),
        ("bad_x000D_\ntea", "bad\r\ntea"),
    ],
)
def test_repair_text_decodes_escapes(text, expected):
    assert repair_text(text) == expected


@pytest.mark.parametrize(
    "markup",
    [
        html.escape('<div class="md"><blockquote><p>it&#39;s ok</p></blockquote><p>no</p></div>'),
        "[quote=Sam]it's ok[/quote]\nno",
        '[QUOTE="Sam, post: 12"]it\'s ok[/QUOTE] no',
        "<article><blockquote>it's <s>ok</s></blockquote><section>no</section></article>",
    ],
)
def test_repair_text_converts_quotation_markup(markup):
    assert repair_text(markup) == "> it's ok\nno"


def test_repair_text_keeps_escaped_tags_as_text():
    assert repair_text("use &lt;b&gt; for bold") == "use <b> for bold"


@given(st.text(st.characters(max_codepoint=126, exclude_characters="<&\\b[_")))
def test_repair_text_keeps_plain_ascii(text):
    assert repair_text(text) == text
