"""Data augmentation for stance posts, so that only the stance of a text predicts its label.

Texts are concatenated, converted to another letter case, or extended with context or platform
markup. Targets are paraphrased, negated, or sampled as negatives.
"""

import re
import string
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from ftfy import fix_text

from spacy_stance.datasets.posts import Post, collect_topic_stems, extract_stems, list_topics
from spacy_stance.datasets.synthetic import Paraphrases
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL, StanceRow, with_subject

_URL = re.compile(r"https?://\S*|<url>")
_MAX_TWEET_LENGTH = 280

_OPPOSITE_LABELS = {FAVOR: AGAINST, AGAINST: FAVOR, NEUTRAL: NEUTRAL}
_AUXILIARIES = "is|are|was|were|should|must|will|would|can"
_SENTENCE_CUE = re.compile(
    rf"\b({_AUXILIARIES}|do|does|has|have|needs?)\b|n't|[.?]$", re.IGNORECASE
)
_SIMPLE_CLAIM = re.compile(rf"((?:[\w'-]+ ){{1,4}}?)({_AUXILIARIES}) ([^,.?]+)\.?")
_COMPLEX_CLAIM_CUE = re.compile(
    r"\b(not|no|never|who|that|which|and|because|if|some)\b|n't", re.IGNORECASE
)
_EQUIVALENT_TEMPLATES = [
    "Do you support {}?",
    "Are you in favor of {}?",
    "Do you approve of {}?",
    "support for {}",
    "We should back {}",
]
_OPPOSITE_TEMPLATES = [
    "Do you oppose {}?",
    "Are you against {}?",
    "opposition to {}",
    "criticism of {}",
    "We should reject {}",
]


def clean_text(text: str) -> str:
    """Remove URLs, encoding errors and placeholders, which would identify the source of `text`."""
    text = _URL.sub(" ", fix_text(text)).replace("<user>", "@user")
    return re.sub(r"[ \t]+", " ", text).strip()


def clean_post(post: Post) -> Post:
    """Return a copy of `post` with `clean_text` applied."""
    return replace_text(post, clean_text(post[0].text))


def replace_text(post: Post, text: str) -> Post:
    """Return a copy of `post` in which every row has `text`."""
    return [replace(row, text=text) for row in post]


def has_context(post: Post) -> bool:
    """Return whether the text of `post` starts with a context prefix."""
    return post[0].text.startswith("About ")


def add_negative_targets(post: Post, targets: Sequence[str], count: int, random: Random) -> Post:
    """Append rows for sampled targets that share no word stem with the text, labelled unrelated.

    Args:
        post: The rows of one text.
        targets: The candidates. Pass the favor and against targets of other texts, so that neither
            the form of a target nor the source of a text predicts a non-neutral label.
        count: The maximum number of rows to append.
        random: The random number generator.
    """
    text = post[0].text
    existing_targets = {row.target for row in post}
    # Stems are matched as substrings, because a hashtag concatenates its words.
    searched_text = " ".join([text.lower(), *collect_topic_stems(post)])
    negatives = [
        target
        for target in dict.fromkeys(random.choices(targets, k=3 * count))
        if target not in existing_targets
        and not any(stem in searched_text for stem in extract_stems(target))
    ]
    return post + [StanceRow(text, target, NEUTRAL, relevance=0.0) for target in negatives[:count]]


def concatenate_posts(posts: Sequence[Post], random: Random) -> Post:
    """Concatenate the texts of `posts` in random order, so that each stance has unrelated context.

    A target that shares a stem with another post is dropped, because its label may no longer hold.
    """
    separator = random.choice([" ", " ", "\n"])
    text = separator.join(post[0].text for post in random.sample(posts, len(posts)))
    rows = []
    for post in posts:
        other_stems = set[str]().union(
            *(collect_topic_stems(other) for other in posts if other is not post)
        )
        rows += [row for row in post if not extract_stems(row.target) & other_stems]
    return replace_text(rows, text)


def add_context(post: Post, random: Random) -> Post:
    """Prefix the text of `post` with one of its topics, as the `about` parameter does."""
    topics = list_topics(post)
    if not topics or has_context(post):
        return post
    return replace_text(post, with_subject(post[0].text, random.choice(topics)))


def add_platform_markup(post: Post, random: Random) -> Post:
    """Add a URL, a handle or an HTML entity to a tweet-length `post`, as in a platform export."""
    text = post[0].text
    if len(text) > _MAX_TWEET_LENGTH or has_context(post):
        return post
    identifier = "".join(random.choices(string.ascii_letters + string.digits, k=6))
    variants = [
        f"{text} https://t.co/{identifier}",
        f"@{identifier} {text}",
        f"@USER {text} HTTP",
        text.replace(" and ", " &amp; "),
    ]
    return replace_text(post, random.choice(variants))


def randomize_case(post: Post, random: Random) -> Post:
    """Randomize the letter case of the targets of `post`, and lowercase 10% of texts."""
    converters: list[Callable[[str], str]] = [str, str.lower, str.title, str.upper]
    targets = {
        row.target: random.choices(converters, [76, 12, 10, 2])[0](row.target) for row in post
    }
    text = post[0].text
    if random.random() < 0.1 and not has_context(post):
        text = text.lower()
    return [replace(row, text=text, target=targets[row.target]) for row in post]


def is_noun_phrase(target: str) -> bool:
    """Return whether `target` is a short noun phrase. Return False if it is ambiguous."""
    max_words = 5 if re.match(r"(the|a|an) ", target) else 2
    return len(target.split()) <= max_words and not _SENTENCE_CUE.search(target)


def paraphrase_target_from_table(post: Post, paraphrases: Paraphrases, random: Random) -> Post:
    """Return two rows: one with an equivalent target, and one with the opposite target and label.

    Args:
        post: The rows of one text. Only the first is used.
        paraphrases: The equivalent and the opposite paraphrases of each target.
        random: The random number generator.
    """
    row = post[0]
    equivalents, opposites = paraphrases[row.target]
    return [
        replace(row, target=random.choice([row.target, *equivalents])),
        _flip_label(row, random.choice(opposites)),
    ]


def paraphrase_target_by_rule(post: Post, random: Random) -> Post:
    """Paraphrase or negate one target of `post`, if it is a noun phrase or a simple claim."""
    index = random.randrange(len(post))
    row = post[index]
    equivalents, opposites = _generate_paraphrases(row.target)
    if not equivalents:
        return post
    if random.random() < 0.5:
        paraphrased = replace(row, target=random.choice(equivalents))
    else:
        paraphrased = _flip_label(row, random.choice(opposites))
    return [*post[:index], paraphrased, *post[index + 1 :]]


def _generate_paraphrases(target: str) -> tuple[list[str], list[str]]:
    """Return the equivalent and opposite paraphrases of `target`, both empty if no rule applies."""
    if is_noun_phrase(target):
        equivalents = [template.format(target) for template in _EQUIVALENT_TEMPLATES]
        return equivalents, [template.format(target) for template in _OPPOSITE_TEMPLATES]
    claim = _SIMPLE_CLAIM.fullmatch(target)
    if claim is None or _COMPLEX_CLAIM_CUE.search(target):
        return [], []
    subject, verb, predicate = claim.groups()
    question = f"{verb.capitalize()} {subject[0].lower()}{subject[1:]}{predicate}?"
    return [question], [f"{subject}{verb} not {predicate}"]


def _flip_label(row: StanceRow, opposite_target: str) -> StanceRow:
    return replace(row, target=opposite_target, label=_OPPOSITE_LABELS[row.label])
