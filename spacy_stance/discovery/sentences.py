"""Extracts candidate claims: short, self-contained sentences that make a specific proposal."""

from collections.abc import Iterator

import regex
from ftfy.fixes import unescape_html

from spacy_stance.discovery.lexicon import (
    NOUN,
    get_frequency,
    get_pos_tag,
    get_stemmer,
    get_stop_words,
    is_generic,
)
from spacy_stance.discovery.tokenization import UNSPACED_SCRIPT, URL_OR_RETWEET, tokenize_text
from spacy_stance.pipeline.sentences import split_text
from spacy_stance.tables.cells import to_printable
from spacy_stance.text.language import ENGLISH
from spacy_stance.text.masking import mask_text

MIN_WORDS = 2
MAX_WORDS = 20
MAX_BYTES = 140
"""The maximum claim length in UTF-8 bytes, which also applies to scripts without spaces."""
MAX_CANDIDATES_PER_TEXT = 5
MAX_RARE_FREQUENCY = 1e-5
"""The maximum reference frequency of a claim's only content word, such as "sidewalks"."""

_TRAILING_HASHTAGS = regex.compile(r"(?r)(?:\s[#@]\w+)+$")
_QUESTION_MARK = regex.compile(r"[?\N{FULLWIDTH QUESTION MARK}\N{ARABIC QUESTION MARK}]")
_PUNCTUATION = " .!¿¡…,;:-*•。\N{FULLWIDTH EXCLAMATION MARK}"
_HEDGE = regex.compile(r"^I (?:think|believe|feel) (?:that |like )?", regex.IGNORECASE)
_JUSTIFICATION = regex.compile(
    r",? (?:because|since|so that|due to|in order to|especially|particularly"
    r"|as (?:it|they|this|there|its|it's))\b|; ",
    regex.IGNORECASE,
)
_DEONTIC = regex.compile(
    r"\b(?:should(?:n't)?|must(?:n't)?|ought|(?:it's|it is) time|needed"
    r"|(?<!\b(?:the|in|of|who|that|dire|basic|special|my|our|your|their) )"
    r"(?:(?<!\ban? )needs|(?<!\ban? (?:\w+ ){0,2})need)(?= (?!(?:and|are|for|is|of)\b))"
    r"|(?:would|'d) (?:like|love) (?:to see|more)|would be (?:nice|great))\b",
    regex.IGNORECASE,
)
_IMPERATIVE_VERBS = """
    abolish add adopt allow attract ban bring build cancel cap clean close continue create cut
    decriminalize defend develop eliminate encourage end enforce establish expand extend
    fight fix fund get give hire hold impeach implement improve increase install introduce invest
    keep legalise legalize let limit lower make offer oppose overturn pass pay plant preserve
    prevent prohibit promote protect provide put raise reduce reform regulate remove repair repeal
    replace require restore restrict save start stop strengthen subsidise subsidize support tax
    teach widen
"""
_IMPERATIVE = regex.compile(
    r"(?:please )?(?:\L<verbs>(?! (?:\w+ )?(?:is|are|was|were)\b)|ensure|let's"
    r"|(?:no more|more|fewer|less|better)(?!.*\b(?:is|are|was|were|means|will|would|can|than)\b)"
    r"|(?:do not|don't)(?! (?:have|know|think|care|get|like|see|understand)\b)) ",
    regex.IGNORECASE,
    verbs=_IMPERATIVE_VERBS.split(),
)
_ANAPHORA = regex.compile(
    r"^(?:and|but|or|so|also|then|if|when|while|because|yes|no,|not|that|which)\b"
    r"|\b(?:they|them|he|she|him|these|those|such)\b"
    r"|\bit\b(?!'s time| is time| should be \w+ (?:to|for))"
    r"|\b(?:this|that)(?:\W*$| (?:is|should|must|needs?|would|will)\b)"
    r"|\b(?:like this|this (?:idea|issue|matter|problem|situation))\b",
    regex.IGNORECASE,
)
_VAGUE_WORDS = """
    act address agree attention awareness believe better come consider continue defend emphasis
    encourage ensure fight find focus fully help important include know learn let let's like look
    love march matter necessary need ought possible prioritise prioritize priority promote properly
    protect realize reform remember resist respect rise save seriously stand start stay strong
    support think time truly try understand unite urgently value wake want work
"""
_VAGUE_STEMS = frozenset(map(get_stemmer(ENGLISH), _VAGUE_WORDS.split()))
"""Words that express approval or urgency, but specify no policy measure."""
_DIRECTION_WORDS = {"fewer", "higher", "improve", "increase", "less", "lower", "more"}
"""Stop words and generic words that name the direction of a change."""


def extract_claims(text: str, language: str) -> list[str]:
    """Return the sentences of `text` that can serve as claims, without their justifications.

    Args:
        text: A text of the corpus.
        language: The language code of `text`. Only English has rules for proposals and pronouns, so
            in other languages every short declarative sentence is a candidate.
    """
    # A claim becomes a target, which a report does not mask. The whole text is masked, because a
    # sentence boundary can split personal data into parts that match no pattern.
    masked = to_printable(mask_text(unescape_html(text)))
    clauses = (clause for clause in _iter_clauses(text, language) if clause in masked)
    claims = (clause for clause in clauses if _is_claim(clause, language))
    return list(dict.fromkeys(claims))[:MAX_CANDIDATES_PER_TEXT]


def split_sentences(text: str) -> list[str]:
    """Return the sentences of `text`, without URLs, trailing hashtags or control characters."""
    text = URL_OR_RETWEET.sub("\n", unescape_html(text))
    # spaCy's Chinese tokenizer splits characters. Its Japanese one needs an extra package.
    spans = split_text(text, "zh" if UNSPACED_SCRIPT.search(text) else ENGLISH)
    return [_TRAILING_HASHTAGS.sub("", to_printable(span.text)) for span in spans]


def _iter_clauses(text: str, language: str) -> Iterator[str]:
    for sentence in split_sentences(text):
        if _QUESTION_MARK.search(sentence):
            continue
        if language == ENGLISH:
            sentence = _JUSTIFICATION.split(_HEDGE.sub("", sentence), maxsplit=1)[0]
        yield sentence.strip(_PUNCTUATION)


def _is_claim(clause: str, language: str) -> bool:
    if len(clause.encode()) > MAX_BYTES or "|" in clause:
        return False
    if not (MIN_WORDS <= len(clause.split()) <= MAX_WORDS or UNSPACED_SCRIPT.search(clause)):
        return False
    if language != ENGLISH:
        return True
    clause = clause.replace("’", "'")
    is_proposal = _DEONTIC.search(clause) or _IMPERATIVE.match(clause)
    return bool(is_proposal) and not _ANAPHORA.search(clause) and _is_specific(clause)


def _is_specific(clause: str) -> bool:
    """Return whether `clause` is specific enough to be a claim.

    It must have a non-generic content word that is rare or occurs with another content word. "Build
    sidewalks" and "Lower taxes" are specific. A slogan such as "Stand up for freedom" is not.
    """
    words = set(filter(_is_content_word, (t.lemma for t in tokenize_text(clause, ENGLISH))))
    frequencies = [
        get_frequency(lemma, ENGLISH)
        for lemma in words
        if lemma not in _DIRECTION_WORDS and not is_generic(lemma, ENGLISH)
    ]
    return bool(frequencies) and (len(words) > 1 or min(frequencies) <= MAX_RARE_FREQUENCY)


def _is_content_word(lemma: str) -> bool:
    """Return whether `lemma` names a topic, a policy measure or the direction of a change."""
    if lemma in _DIRECTION_WORDS:
        return True
    if not lemma.replace("-", "").isalpha() or lemma in get_stop_words(ENGLISH):
        return False
    if get_stemmer(ENGLISH)(lemma) in _VAGUE_STEMS:
        return False
    return not is_generic(lemma, ENGLISH) or get_pos_tag(lemma, ENGLISH) == NOUN
