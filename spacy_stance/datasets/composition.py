"""Short, model-labelled stance posts: quoted replies, sarcasm, demands and similar kinds.

`composition_posts.tsv` holds complete posts. `composition_parts.tsv` holds English templates and
the parts that fill them. A part has a role, and the labels of the posts that may contain it. The
role of a template is its kind, and a placeholder such as "{claim}" names the role of a part.
"""

import re
from pathlib import Path
from random import Random
from typing import Literal

from spacy_stance.datasets.posts import Post, sample_without_replacement
from spacy_stance.datasets.source_formats import Record
from spacy_stance.datasets.synthetic import read_asset_table
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL, StanceRow, with_subject

Split = Literal["train", "dev"]
_Parts = dict[tuple[str, str], list[str]]
"""The texts of the parts, by role and label."""

_MAX_COMPLETE_FRACTION = 0.6
"""The maximum fraction of English posts that are complete posts, not filled templates."""
_KIND_WEIGHTS = {
    "quotation": 42,
    "sarcasm": 19,
    "demand": 12,
    "emoji": 11,
    "reply": 9,
    "hashtag": 7,
}
_LABEL_WEIGHTS = {FAVOR: 3, AGAINST: 3, NEUTRAL: 2}
_INFLECTIONS = {
    "singular": {"is": "is", "has": "has", "it": "it"},
    "plural": {"is": "are", "has": "have", "it": "them"},
}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def compose_posts(
    assets_directory: Path,
    count: int,
    random: Random,
    split: Split = "train",
    *,
    multilingual: bool = False,
) -> list[Post]:
    """Return distinct posts in random order. Each row's only tag is the kind of its post.

    Args:
        assets_directory: The project's `assets` directory.
        count: The maximum number of posts. Fewer are returned if the data has too few.
        random: The random number generator.
        split: The split to sample from. The splits have no target or template in common.
        multilingual: Whether to return posts in other languages instead of English.
    """
    complete_posts = [
        _parse_post(record)
        for record in _read_split(assets_directory, "posts", split)
        if (record["language"] != "en") == multilingual
    ]
    if multilingual:
        return sample_without_replacement(complete_posts, count, random)
    sample = sample_without_replacement(complete_posts, int(count * _MAX_COMPLETE_FRACTION), random)
    posts = {post[0].text: post for post in sample}
    parts = _read_parts(assets_directory, split)
    # The attempts are bounded because the number of distinct texts is finite.
    for _ in range(2 * count):
        if len(posts) == count:
            break
        row = _generate_row(parts, random)
        posts.setdefault(row.text, [row])
    return sample_without_replacement(list(posts.values()), count, random)


def _read_split(assets_directory: Path, name: str, split: Split) -> list[Record]:
    """Return the records of `split` in `composition_{name}.tsv`, with line breaks unescaped."""
    return [
        {**record, "text": record["text"].replace("\\n", "\n")}
        for record in read_asset_table(assets_directory / f"stance/composition_{name}.tsv")
        if record["split"] == split
    ]


def _read_parts(assets_directory: Path, split: Split) -> _Parts:
    parts: _Parts = {}
    for record in _read_split(assets_directory, "parts", split):
        for label in record["labels"].split("|"):
            parts.setdefault((record["role"], label), []).append(record["text"])
    return parts


def _parse_post(record: Record) -> Post:
    text = with_subject(record["text"], record["about"])
    return [
        StanceRow(text, target, label, frozenset({record["kind"]}), relevance=1.0)
        for label in (FAVOR, AGAINST, NEUTRAL)
        for target in filter(None, record[label].split("|"))
    ]


def _generate_row(parts: _Parts, random: Random) -> StanceRow:
    """Fill a random template. The label is independent of the kind and of the target."""
    [kind] = random.choices(list(_KIND_WEIGHTS), list(_KIND_WEIGHTS.values()))
    [label] = random.choices(list(_LABEL_WEIGHTS), list(_LABEL_WEIGHTS.values()))
    number = "plural" if kind == "demand" else random.choice(["singular", "singular", "plural"])
    target = random.choice(parts[number, label])
    text = _expand_role(kind, label, {"target": target, **_INFLECTIONS[number]}, parts, random)
    if kind == "reply":
        text = with_subject(text, target)
    return StanceRow(text, target, label, frozenset({kind}), relevance=1.0)


def _expand_role(
    role: str, label: str, constants: dict[str, str], parts: _Parts, random: Random
) -> str:
    """Return a random part with `role`, with its placeholders expanded recursively.

    Args:
        role: A placeholder's name. If it is capitalized, so is the result. "opposite_claim" is a
            claim with the opposite of `label`, and "alternating_claim" is that in alternating case.
        label: The label of the post. A neutral post quotes a claim of either polarity.
        constants: The placeholders that have one value throughout the post.
        parts: The parts to sample from.
        random: The random number generator.
    """
    if role[0].isupper():
        text = _expand_role(role.lower(), label, constants, parts, random)
        return text[0].upper() + text[1:]
    if role in constants:
        return constants[role]
    if role == "alternating_claim":
        text = _expand_role("opposite_claim", label, constants, parts, random)
        return "".join(
            character.upper() if index % 2 else character.lower()
            for index, character in enumerate(text)
        )
    if role == "opposite_claim":
        role, label = "claim", AGAINST if label == FAVOR else FAVOR
    elif role == "claim" and label == NEUTRAL:
        label = random.choice([FAVOR, AGAINST])
    return _PLACEHOLDER.sub(
        lambda match: _expand_role(match[1], label, constants, parts, random),
        random.choice(parts[role, label]),
    )
