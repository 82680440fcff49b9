"""Recovers the original text from an export's markup, escapes and mojibake.

Every pattern has a bounded or possessive repetition, so time is linear in the text's length.
"""

import re

from ftfy import fix_encoding
from ftfy.fixes import fix_surrogates, unescape_html

_BYTES_LITERAL = re.compile(r"""b(['"])(.*)\1\s*+""", re.DOTALL)
_CHARACTER_ESCAPE = re.compile(r"""\\([nrt'"\\])""")
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t"}
_UNAMBIGUOUS_ESCAPE = re.compile(r"""\\n(?![a-z])|[.,!?]\\n|\w\\'\w|\\"\w""")
"""Matches an escape that marks a whole text as escaped, unlike `C:\\new` or `yes\\no`."""
_EXCEL_CARRIAGE_RETURN = "_x000D_"
_BYTE_ESCAPES = re.compile(
    r"(?:\\{1,2}x[89a-f][0-9a-f])++|<[89a-f][0-9a-f]>(?:<(?:U\+00)?[89a-f][0-9a-f]>)++|<9[1-7]>",
    re.IGNORECASE,
)
"""Non-ASCII bytes as Python (`\\xe2\\x80\\x99`) and R (`<e2><80><99>`, `<e2><U+0080>`) print them.

A single byte in angle brackets may be a word, so only Windows-1252 punctuation is matched.
"""
_HEX_BYTE = re.compile(r"[89a-f][0-9a-f]", re.IGNORECASE)
_CODE_POINT_ESCAPE = re.compile(
    r"<U\+(0{0,3}(?:[0-9A-F]|10)?[0-9A-F]{4})>"
    r"|\\{1,2}u([0-9a-fA-F]{4})|\\{1,2}U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})"
)

_BLOCK_ELEMENTS = {"blockquote", "br", "div", "hr", "li", "ol", "p", "pre", "table", "td", "th"}
_BLOCK_ELEMENTS |= {"tbody", "thead", "tr", "ul", "body", "html", *(f"h{n}" for n in range(1, 7))}
_BLOCK_ELEMENTS |= {"article", "center", "dd", "dl", "dt", "figcaption", "figure", "section"}
_INLINE_ELEMENTS = {"a", "b", "cite", "code", "del", "em", "font", "i", "img", "ins", "mark", "s"}
_INLINE_ELEMENTS |= {"small", "span", "strike", "strong", "sub", "sup", "u", "wbr"}
_TAG = re.compile(
    r"<(?P<slash>/?)(?P<name>[A-Za-z][A-Za-z0-9]{0,9})"
    r"""(?P<attributes>(?:\s++[\w:-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s"'<>]++))*+)\s*+/?>"""
)
"""Matches a well-formed tag. An HTML parser would also delete the visible text `<you idiot>`."""
_BLOCK_END_TAG = re.compile(r"</(?:p|div|blockquote)>|<br ?/>|<br><br>", re.IGNORECASE)
"""Identifies entity-escaped HTML, such as Reddit's `body_html`, as opposed to a mentioned tag."""
_BBCODE_QUOTE_TAG = re.compile(r"\[(/?)quote(?:[= ][^\[\]\n]{1,200}+)?\]", re.IGNORECASE)
_ALT_TEXT = re.compile(r"""\salt=(["'])(.*?)\1""")
_QUOTE_START, _QUOTE_END = "\ufdd0", "\ufdd1"
"""Unicode noncharacters, which delimit a blockquote until its lines are prefixed with `> `."""
_QUOTE_DELIMITER = re.compile(f"([{_QUOTE_START}{_QUOTE_END}])")
_MAX_ESCAPE_DEPTH = 2
"""The maximum number of unescaping passes. Exports often double-escape, as in `&amp;amp;`."""
_MOJIBAKE_SEGMENT = re.compile(r"[^\n]{1,2000}+\S{0,100}+")


def repair_text(text: str) -> str:
    r"""Decode escapes and mojibake, and convert HTML to plain text.

    >>> repair_text("<p>caf\\xc3\\xa9 &amp; tea</p>")
    'café & tea'

    Args:
        text: A text from an export, such as a CSV file or a scraped page.
    """
    text = _decode_escapes(text)
    if "[" in text and "[/quote]" in text.lower():
        text = _BBCODE_QUOTE_TAG.sub(r"<\1blockquote>", text)
    if "<" in text:
        text = _strip_tags(text)
    if "&" in text:
        for _ in range(_MAX_ESCAPE_DEPTH):
            text = unescape_html(text)
            if _BLOCK_END_TAG.search(text):
                text = _strip_tags(text)
    if not text.isascii():
        text = _MOJIBAKE_SEGMENT.sub(lambda segment: fix_encoding(segment[0]), text)
    return text


def _decode_escapes(text: str) -> str:
    literal = _BYTES_LITERAL.fullmatch(text)
    if literal or ("\n" not in text.strip() and _UNAMBIGUOUS_ESCAPE.search(text)):
        text = _CHARACTER_ESCAPE.sub(
            lambda escape: _ESCAPED_CHARACTERS.get(escape[1], escape[1]),
            literal[2] if literal else text,
        )
    text = text.replace(_EXCEL_CARRIAGE_RETURN, "\r")
    if "\\" not in text and "<" not in text:
        return text
    text = _BYTE_ESCAPES.sub(_decode_bytes, text)
    return fix_surrogates(_CODE_POINT_ESCAPE.sub(_decode_code_point, text))


def _decode_bytes(escapes: re.Match[str]) -> str:
    """Decode a single byte as Windows-1252, and several as UTF-8 without a truncated suffix."""
    encoded = bytes.fromhex("".join(_HEX_BYTE.findall(escapes[0])))
    try:
        return encoded.decode("cp1252" if len(encoded) == 1 else "utf-8", "surrogatepass")
    except UnicodeDecodeError as error:
        is_truncated = error.start > 0 and error.end == len(encoded)
        return encoded[: error.start].decode(errors="surrogatepass") if is_truncated else escapes[0]


def _decode_code_point(escape: re.Match[str]) -> str:
    return chr(int(escape[1] or escape[2] or escape[3], 16))


def _strip_tags(text: str) -> str:
    """Replace each known tag by its plain-text form. A blockquote's lines start with `> `."""
    # Without a start tag, `</s>` is a sarcasm marker and not the end of a strikethrough.
    preserved_tag = None if "<s>" in text or "<s " in text else "</s>"
    stripped = _TAG.sub(lambda tag: tag[0] if tag[0] == preserved_tag else _convert_tag(tag), text)
    if stripped == text:
        return text
    lines = []
    quote_depth = 0
    for segment in _QUOTE_DELIMITER.split(stripped):
        if segment == _QUOTE_START:
            quote_depth += 1
        elif segment == _QUOTE_END:
            quote_depth = max(0, quote_depth - 1)
        else:
            prefix = "> " if quote_depth else ""
            lines += [prefix + line.strip() for line in segment.splitlines() if line.strip()]
    return "\n".join(lines)


def _convert_tag(tag: re.Match[str]) -> str:
    name = tag["name"].lower()
    if name == "blockquote":
        return _QUOTE_END if tag["slash"] else _QUOTE_START
    if name == "img" and (alt := _ALT_TEXT.search(tag["attributes"])):
        return f" {alt[2]} "
    if name in _BLOCK_ELEMENTS:
        return "\n"
    return "" if name in _INLINE_ELEMENTS else tag[0]
