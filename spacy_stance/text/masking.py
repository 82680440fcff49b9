"""Mask the e-mail addresses, phone numbers, handles and URL paths in a text."""

import re
from itertools import chain

import regex

MASK = "•"
URL_PRIVATE_PART = regex.compile(
    r"""
    :// \K [^\s/?\#]+ (?=@)                                      # https://ann:secret@x.com
    | (?: :// (?:\[[^\s\]/]*\] | [^\s/?\#:]*)                    # any host after a scheme
        | (?<=\w) \. \p{L} [\w-]{1,62} \.?                       # a top-level domain
        | \b (?:\d{1,3}\.){3} \d{1,3}                            # an IPv4 address
      ) (?: [/?\#\\] | :(?=\d) ) \K \S+                          # port, path, query, fragment
    | [?&] [\w-]{1,64} = \K \S+                                  # ?profile=ann, without a host
    """,
    regex.VERBOSE,
)
ACCOUNT_IDENTIFIER = re.compile(
    r"""
    (?<![\w.+'%-]) [\w.+'%-]{1,64} @ [\w-]+ (?:\.[\w-]+)+        # ann@example.org
    | (?<=[@\uff20]) \w [\w-]* (?:\.[\w-]+)* (?:@[\w-]+ (?:\.[\w-]+)+)?  # @ann, @ann@example.social
    | (?<=\bu/) [\w-]+                                           # u/ann
    """,
    re.VERBOSE | re.IGNORECASE,
)
PHONE = re.compile(
    r"(?<![\d$€£])[+(]{0,2}\d(?:[^\S\n]?[-\u2010-\u2015\u2212\u30fc\uff0d./()\uff08\uff09]{0,2}[^\S\n]?\d){6,}"
)
DATE_OR_YEAR_RANGE = re.compile(
    r"\(?((19|20)\d\d\s?[-–/]\s?(19|20)\d\d"
    r"|(19|20)\d\d[-/.]\d\d?[-/.]\d\d?"
    r"|\d\d?[-/.]\d\d?[-/.](19|20)\d\d)"
)
"""Matches dates and year ranges, which are not masked although they match `PHONE`."""


def mask_text(text: str) -> str:
    """Replace each character of personal data in `text` with `MASK`, preserving offsets."""
    phones = (match for match in PHONE.finditer(text) if not DATE_OR_YEAR_RANGE.fullmatch(match[0]))
    characters = list(text)
    # Each pattern reads the original text, so that one mask does not hide another's context.
    for match in chain(URL_PRIVATE_PART.finditer(text), ACCOUNT_IDENTIFIER.finditer(text), phones):
        characters[match.start() : match.end()] = MASK * len(match[0])
    return "".join(characters)
