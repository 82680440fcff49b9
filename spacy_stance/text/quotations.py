"""Rewrites the quotation conventions of forums, email and Twitter as `"quotation" - reply`.

These rules are part of the versioned preprocessing in `preprocessing.py`.
"""

import re
from itertools import groupby, takewhile

import regex

_QUOTE_PREFIX = re.compile(
    r"[\s\u200b\ufeff]*+\\?[>\uff1e][>\s]*+"
    r"(?:(?<=\s)|(?![:;=<]|[._]++[<>]|!.*!<|\d[\d.,]*+(?:%|\s*+$)))"
)
"""Matches a line's `>` prefix, which Reddit's editor may escape with a backslash.

Excludes emoticons (">:("), spoilers (">!text!<"), percentages (">50%") and post ids (">>123").
"""
_BLANK_LINE = re.compile(r"[\s\u200b\ufeff]*+")
"""Matches a line without visible text. Reddit writes an empty paragraph as a zero-width space."""
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
"""Matches a word, or one character of Chinese or Japanese, which are written without spaces."""
_RETWEET = re.compile(
    r"""
    (?<!\w) [rqm]t:?\ (@\w++:.*?) (?: \ (?://|<-++|<<++|←)\  | \Z )  # RT @handle: text // comment
    | ["“] (@\w++: (?: [^"“”] | (?<=\s)["“][^"“”]*+["”] )*+ ) ["”]?  # "@handle: text" comment
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_RETWEET_MARKUP = re.compile(r"[@#]\w++|https?://\S*+|\b(?:[rqm]t|via|please|pls)\b", re.IGNORECASE)
"""Matches the words that accompany a retweet without commenting on it."""
_LETTER_OR_EMOJI = regex.compile(r"[\p{L}\p{So}]")
_EMAIL_ATTRIBUTION = re.compile(r"On [A-Z\d].{1,200} wrote:\s*+")


def move_quotation_before_reply(text: str) -> str:
    r"""Rewrite a commented retweet or a top-posted reply as a `>` line, followed by the reply.

    The stance models apply a rejection to the text before it, and seldom to the text after it.

    >>> move_quotation_before_reply("Wrong. RT @cafe: Tea is great")
    '> @cafe: Tea is great\nWrong.'

    Args:
        text: The text to rewrite. It is unchanged unless it has both a quotation and a reply.
    """
    for split_text in (_split_top_posted_reply, _split_retweet):
        quotation, reply = split_text(text)
        if quotation and _LETTER_OR_EMOJI.search(_RETWEET_MARKUP.sub("", reply)):
            return f"> {' '.join(quotation.split())}\n{reply.strip()}"
    return text


def rewrite_quoted_lines(text: str, min_reply_words: int = 0) -> str:
    """Enclose consecutive `>` lines in quotation marks, unless `text` has no other lines.

    The pretrained models attribute a `>` line to the author. In quotation marks they attribute it
    to someone else, and the reply determines the author's stance.

    Args:
        text: The text to rewrite.
        min_reply_words: The minimum number of distinct words in a reply. With fewer, the quoted
            lines follow the reply without quotation marks, and so are attributed to the author.
    """
    if not _has_quote_character(text):
        return text
    groups = [
        (is_quoted, " ".join(filter(None, map(_strip_quote_prefix, lines))))
        for is_quoted, lines in groupby(text.splitlines(), _is_quoted)
    ]
    quotations = [part for is_quoted, part in groups if is_quoted and part]
    reply = " ".join(part for is_quoted, part in groups if part and not is_quoted)
    if not quotations or not reply:
        return text
    if len(set(_WORD.findall(reply.lower()))) < min_reply_words:
        return " ".join([f"{reply.rstrip('.')}.", *quotations])
    parts = (f'"{part}" -' if is_quoted else part for is_quoted, part in groups if part)
    return " ".join(parts).removesuffix(" -")


def _split_top_posted_reply(text: str) -> tuple[str, str]:
    """Return the `>` lines that end `text`, if it has no others, and the reply above them."""
    if not _has_quote_character(text):
        return "", text
    lines = [line for line in text.splitlines() if not _BLANK_LINE.fullmatch(line)]
    reply = list(takewhile(lambda line: not _is_quoted(line), lines))
    quotation = lines[len(reply) :]
    if reply and _EMAIL_ATTRIBUTION.fullmatch(reply[-1]):
        reply.pop()
    is_introduction = "".join(reply).rstrip().endswith(":")
    if is_introduction or not all(map(_is_quoted, quotation)):
        return "", text
    return " ".join(map(_strip_quote_prefix, quotation)), "\n".join(reply)


def _split_retweet(text: str) -> tuple[str, str]:
    """Return the tweet that `text` quotes, if any, and the comment around it."""
    match = _RETWEET.search(text)
    is_truncated = text.startswith("RT @") and text.endswith("…")  # as only a plain retweet is
    if match is None or is_truncated or any(map(_is_quoted, text.splitlines())):
        return "", text
    return match[1] or match[2], f"{text[: match.start()].strip()} {text[match.end() :].strip()}"


def _has_quote_character(text: str) -> bool:
    """Return whether any line could match `_QUOTE_PREFIX`, without splitting `text`."""
    return ">" in text or "\uff1e" in text


def _is_quoted(line: str) -> bool:
    return _QUOTE_PREFIX.match(line) is not None


def _strip_quote_prefix(line: str) -> str:
    prefix = _QUOTE_PREFIX.match(line)
    content = line[prefix.end() if prefix else 0 :]
    return "" if _BLANK_LINE.fullmatch(content) else content.strip()
