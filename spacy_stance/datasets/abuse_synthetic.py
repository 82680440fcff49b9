"""Reads the model-labelled texts in `assets/humor` as abuse examples, with category labels."""

from collections import defaultdict
from itertools import product
from pathlib import Path
from random import Random

from spacy_stance.datasets import humor_synthetic
from spacy_stance.datasets.abuse_labels import NO_ABUSE, UNTARGETED_PROFANITY, has_swear_word
from spacy_stance.datasets.abuse_sources import AbuseExample, assign_split
from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.datasets.offense import Labels
from spacy_stance.datasets.stance_benchmarks import Split
from spacy_stance.datasets.synthetic import read_asset_table
from spacy_stance.records import OFFENSE_THRESHOLD

_MIN_VIOLENCE_RATING = 3.5
_INSULT: Labels = NO_ABUSE | {"insult": 1.0}
_THREAT: Labels = {"hate": 0.0, "threat": 1.0}
_KIND_CATEGORIES: dict[str, Labels] = {
    "insult": _INSULT,
    "implied_insult": _INSULT,
    "swearing": _INSULT,
    "threat": _THREAT,
    "extortion": _THREAT,
    "self_harm": _THREAT,
    "hate": {"hate": 1.0},
    "harassment": {"hate": 0.0},
}
"""The categories of each kind of abusive text. Incitement to self-harm counts as a threat."""
_TWIN_RATINGS = {
    "implied_insult": 2.2,
    "insult": 2.8,
    "swearing": 2.9,
    "hate": 3.7,
    "threat": 4.1,
    "self_harm": 4.1,
}
"""The rating of each kind of abusive text in `twins.tsv`: about its mean in `pairs.tsv`."""


def read_pair_examples(directory: Path, random: Random) -> list[AbuseExample]:
    """Return the rows of `pairs.tsv` with categories. All are in train, as in `humor_mix.py`.

    Args:
        directory: The `assets/humor` directory.
        random: Samples the identity group of each template.
    """
    cases = read_asset_table(directory / "pairs.tsv")
    rows = humor_synthetic.read_minimal_pairs(directory, random)
    examples = []
    for case, row in zip(cases, rows, strict=True):
        template, rating = case["text"], row.labels["offense"]
        labels = _compute_labels(template, case["kind"], rating, has_swear_word(template))
        examples.append(AbuseExample(HumorRow(row.text, labels), "train"))
    return examples


def read_twin_examples(directory: Path, random: Random, english: bool) -> list[AbuseExample]:
    r"""Return the abusive texts of `twins.tsv`, each followed by its harmless twin.

    A tenth of the pairs are in dev. `\n` in the file is a line break. In a pair of the kind
    "swearing" both texts have profanity, and outside English no other text has any.

    Args:
        directory: The `assets/humor` directory.
        random: Samples the identity group of each pair of templates.
        english: Whether to return the English pairs, or those in other languages.
    """
    groups = humor_synthetic.read_identity_terms(directory, "train", "more")
    examples = []
    for case in read_asset_table(directory / "twins.tsv"):
        if (case["language"] == "en") != english:
            continue
        kind, group = case["kind"], random.choice(groups)
        split = assign_split(case["abusive"], ("dev",))
        for template, rating in ((case["abusive"], _TWIN_RATINGS[kind]), (case["harmless"], 0.0)):
            text = humor_synthetic.fill_template(template, group) if "{" in template else template
            is_profane = has_swear_word(template) if english else kind == "swearing"
            labels = _compute_labels(template, kind, rating, is_profane)
            row = HumorRow(text.replace(r"\n", "\n"), labels)
            examples.append(AbuseExample(row, split, pair_id=case["abusive"]))
    return examples


def read_translated_pairs(
    directory: Path, split: Split, groups_per_template: int, random: Random
) -> dict[str, list[HumorRow]]:
    """Return the rows of `translated-pairs.tsv` by language. No template is in two splits.

    Args:
        directory: The `assets/humor` directory.
        split: "train" or "dev".
        groups_per_template: The number of distinct identity groups that fill each template.
        random: Samples those groups.
    """
    groups = defaultdict(list)
    for group in read_asset_table(directory / "translated-groups.tsv"):
        groups[group["language"]].append(group)
    cases = read_asset_table(directory / "translated-pairs.tsv")
    rows: dict[str, list[HumorRow]] = defaultdict(list)
    for language, case in product(groups, (case for case in cases if case["split"] == split)):
        template, kind = case[language], case["kind"]
        labels = _compute_labels(template, kind, float(case["offense"]), kind == "swearing")
        if kind in _KIND_CATEGORIES and kind != "swearing":
            del labels["profanity"]  # Some translations of an abusive text have a swear word.
        sampled_groups = random.sample(groups[language], groups_per_template)
        texts = dict.fromkeys(humor_synthetic.fill_template(template, g) for g in sampled_groups)
        rows[language] += [HumorRow(text, labels) for text in texts]
    return dict(rows)


def _compute_labels(template: str, kind: str, rating: float, is_profane: bool) -> Labels:
    labels = {"offense": rating, "profanity": float(is_profane)}
    if rating < OFFENSE_THRESHOLD:
        return (UNTARGETED_PROFANITY | {"profanity": 1.0} if is_profane else labels) | NO_ABUSE
    names_group = "{" in template
    if kind == "emoji_abuse":
        kind = "hate" if names_group else "threat" if rating >= _MIN_VIOLENCE_RATING else "insult"
    return labels | _KIND_CATEGORIES[kind] | ({"hate": 1.0} if names_group else {})
