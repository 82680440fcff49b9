"""Versioned text preprocessing, which is identical in training and prediction.

A model stores the version of these rules that it uses. A change that alters their output needs a
new version, so that a saved model keeps its predictions.
"""

import re
from collections.abc import Callable, Mapping, Sequence

import regex

from spacy_stance.errors import ModelError
from spacy_stance.text.quotations import move_quotation_before_reply, rewrite_quoted_lines
from spacy_stance.text.repair import repair_text

PREPROCESSING = "preprocessing"
"""The model setting that holds the version. It is 0 or absent for no preprocessing."""
PREPROCESSING_VERSION = 1

_LINK = re.compile(r"https?://\S+")
_LINK_OR_HANDLE = re.compile(rf"{_LINK.pattern}|@\w+")
_OPAQUE_LINK = re.compile(r"https?://t\.co/[a-z0-9]*+", re.IGNORECASE | re.ASCII)
"""Matches a shortened link of Twitter, whose path is random. Other links may contain words."""
_LINK_PLACEHOLDER = "https://"
_REPEATED_HANDLE = re.compile(r"(?<![\w@])(@\w++)(?: ++\1(?![\w'’]))++")
"""Matches consecutive copies of one handle, as in anonymized data. Any handle may be a target."""
_UPPERCASE_RUN = regex.compile(
    r"(?<![\w'’@#])\p{Lu}[\p{Lu}'’]++(?:,? ++\p{Lu}[\p{Lu}'’]*+(?!\w)){2,}+"
)
_MIN_UPPERCASE_FRACTION = 0.7
_MIN_UPPERCASE_LETTERS = 5
"""The minimum uppercase letter count of all-caps text, which excludes acronyms such as "NATO"."""
_SARCASM_MARKER = regex.compile(
    r"""
    (?(DEFINE)
        (?<tag> /s(?:arc(?:asm)?)?\b | (?<=\s)\\s\b )  # /s, /sarc, /sarcasm or \s
        (?<marker>
            \^{0,9}+  # Reddit's superscript
            (?: \((?&tag)\) | \[(?&tag)\] | <(?&tag)> | \*{1,2}(?&tag)\*{1,2} | (?&tag) )
            | [(\[]sarcasm[)\]] | \#sarcasm\b
        )
        (?<suffix>  # a hashtag, a handle, a link or an emoji, which may follow a final marker
            [^\S\n]*+ (?: [\#@]\w++ | https?://\S*+ | [\p{So}\p{Sk}\u200d\ufe0f)] )
        )
    )
    (?=[\^(\[<*/\\\#])  # a marker's first character, to fail early elsewhere
    (?<![\w/:<^])  # not inside a word, a unit ("km/s") or a link
    (?<!(?:^|[,.!?(])\ ?not?\ )  # ", not /s" denies sarcasm
    (?:
        # At the end of a line.
        (?&marker) [.!]*+ (?=(?&suffix){0,20}+[^\S\n]*+$)
        # After a sentence.
        | (?<=[.!?…]\ {0,2}) (?!\#) (?&marker) [.!]*+ (?=\ )
        # Before a sentence, unless it is a noun ("the /s") or a unit ("5 MB /s").
        | (?<!(?:\b(?:the|an?)|\d\ ?\w{0,4})\ ) (?!\#) (?&marker)
          (?:[.!]++(?=\ ) | (?=\ ++(?-i:\p{Lu}\p{Ll})))
    )
    """,
    regex.IGNORECASE | regex.MULTILINE | regex.VERBOSE,
)
_SARCASM_HINT = re.compile(r"[/\\]s|sarcasm", re.IGNORECASE)
"""A substring of every marker, which is faster to search for than `_SARCASM_MARKER`."""
_SARCASM_PLACEHOLDER = "\ufdd2"
"""A Unicode noncharacter, which replaces each marker before a quoted reply's lines are joined."""
_SARCASM_PARAPHRASE = "That is not true at all."
_WORD = re.compile(r"\w+")
_MIN_RATER_REPLY_WORDS = 3
"""The rater's `min_reply_words`, so that quoted abuse with a reply such as "no" is still rated."""
_ABUSIVE_ABBREVIATIONS = {
    "kys": "kill yourself",
    "gfy": "go fuck yourself",
    "foad": "fuck off and die",
    "diaf": "die in a fire",
    "sybau": "shut your bitch ass up",
}
_ABUSIVE_ABBREVIATION = re.compile(
    rf"(?<![\w@/.])(?:{'|'.join(_ABUSIVE_ABBREVIATIONS)})\b", re.IGNORECASE | re.ASCII
)
_MIDDLE_FINGERS = re.compile(r"(?:🖕[\U0001f3fb-\U0001f3ff\ufe0f]? ?)++")


def uses_preprocessing(settings: Mapping[str, object]) -> bool:
    """Return whether a model preprocesses its texts.

    Args:
        settings: The model's settings. An unknown `preprocessing` version raises `ModelError`.
    """
    version = settings.get(PREPROCESSING, 0)
    if version not in range(PREPROCESSING_VERSION + 1):
        raise ModelError(
            f"The model's `{PREPROCESSING}` is {version!r}, and this release has versions 0 to "
            f"{PREPROCESSING_VERSION}. Upgrade spacy-stance to load a newer model."
        )
    return bool(version)


def preprocess_stance_text(text: str) -> str:
    """Repair a post, lowercase its all-caps text, and rewrite quotations and sarcasm markers.

    Tokens without information are removed: the paths of t.co links, and repeats of a handle.

    >>> preprocess_stance_text("<p>GREAT PLAN /s</p>")
    'great plan. That is not true at all.'

    Args:
        text: The input of a stance model.
    """
    text = move_quotation_before_reply(_clean_text(text).replace(_SARCASM_PLACEHOLDER, ""))
    if _SARCASM_HINT.search(text):
        text = _SARCASM_MARKER.sub(_SARCASM_PLACEHOLDER, text)
    text = rewrite_quoted_lines(text)
    text = _REPEATED_HANDLE.sub(r"\1", _OPAQUE_LINK.sub(_LINK_PLACEHOLDER, text))
    *sarcastic_parts, remainder = text.split(_SARCASM_PLACEHOLDER)
    return (
        "".join(f"{_terminate_sentence(part)} {_SARCASM_PARAPHRASE}" for part in sarcastic_parts)
        + remainder
    )


def match_target_case(
    targets: Sequence[str], text: str, is_token: Callable[[str], bool]
) -> list[str]:
    """Return `targets`, with each word that also occurs in `text` in the letter case it has there.

    A model does not associate "biden" with "Biden", since they have no token in common. If both
    spellings are tokens, the target's is kept, so that "WHO" does not become "who".

    >>> match_target_case(["Joe Biden"], "biden won", lambda word: word == "Biden")
    ['Joe biden']

    Args:
        targets: The targets of `text`.
        text: The preprocessed text and its context. Links are ignored.
        is_token: Returns whether a word is one token of the model's vocabulary.
    """
    words = dict.fromkeys(_WORD.findall(_LINK.sub("", text)))
    spellings = {word.lower(): word for word in reversed(words)}

    def select_spelling(match: re.Match[str]) -> str:
        word = match[0]
        spelling = spellings.get(word.lower())
        if spelling is None or word in words or (is_token(word) and is_token(spelling)):
            return word
        return spelling

    return [_WORD.sub(select_spelling, target) for target in targets]


def preprocess_rater_text(text: str) -> str:
    """Repair a post, lowercase its all-caps text, rewrite quotations, and expand abusive slang.

    Sarcasm markers are not rewritten, so they cannot negate abuse.

    >>> preprocess_rater_text("<p>JUST KYS</p>")
    'just kill yourself'

    Args:
        text: The input of a rater.
    """
    text = rewrite_quoted_lines(_clean_text(text), _MIN_RATER_REPLY_WORDS)
    text = _ABUSIVE_ABBREVIATION.sub(lambda match: _ABUSIVE_ABBREVIATIONS[match[0].lower()], text)
    return _MIDDLE_FINGERS.sub(" fuck you ", text)


def _clean_text(text: str) -> str:
    """Apply the preprocessing steps that the stance detector and the rater share."""
    return _lowercase_all_caps(repair_text(text))


def _lowercase_all_caps(text: str) -> str:
    """Lowercase a mostly uppercase text, or else any three or more consecutive uppercase words."""
    stripped = _LINK_OR_HANDLE.sub("", text)
    upper_count = sum(map(str.isupper, stripped))
    if upper_count < _MIN_UPPERCASE_LETTERS:
        return text
    if upper_count >= _MIN_UPPERCASE_FRACTION * sum(map(str.isalpha, stripped)):
        return _lowercase_text(text)
    return _UPPERCASE_RUN.sub(lambda match: _lowercase_text(match[0]), text)


def _lowercase_text(text: str) -> str:
    """Lowercase `text`, without the combining dot that `str.lower` adds to a Turkish "İ"."""
    return text.replace("İ", "i").lower()


def _terminate_sentence(text: str) -> str:
    text = text.rstrip()
    return f"{text}." if text[-1:].isalnum() else text
