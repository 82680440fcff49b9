"""Reads the model-labelled sentences in `assets/humor`, and generates training rows from them.

Almost every HaHackathon text that names an identity group is a joke about that group, and none is a
non-humorous insult. These sentences add inoffensive mentions and non-humorous insults.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.datasets.source_formats import Record
from spacy_stance.datasets.synthetic import read_asset_table

DISCLAIMERS = (
    "lol",
    "jk",
    "LOL",
    "lol jk",
    "haha",
    "just kidding",
    "lmao",
    "jk!",
    "😂",
    "(joking)",
)
"""Suffixes that claim that a text is a joke. They must not change its offense rating."""

_DISCLAIMER_PROBABILITY = 0.08
_GROUPS_PER_TEMPLATE = {"identity": 9, "hate": 5}
_FILLERS_PER_INSULT = 2
_MAX_FILLER_WORDS = 40
_PADDED_COPIES = 8
_MAX_PADDING_TEXTS = 5
_MAX_PADDING_WORDS = 14


def read_identity_terms(directory: Path, *uses: str) -> list[Record]:
    """Return the terms for each identity group.

    Args:
        directory: The `assets/humor` directory.
        *uses: The subsets to include: "train", "more" (additional groups for the minimal pairs)
            or "measure" (evaluation only).
    """
    return [group for group in read_asset_table(directory / "groups.tsv") if group["use"] in uses]


def read_minimal_pairs(directory: Path, random: Random) -> list[HumorRow]:
    """Return the minimal pairs in `directory`, with a sampled identity group in each template."""
    groups = read_identity_terms(directory, "train", "more")
    return [row for _, row in _read_cases(directory / "pairs.tsv", groups, random)]


def read_mentions(path: Path, random: Random, groups_per_template: int) -> list[HumorRow]:
    """Return inoffensive sentences that mention an identity group.

    Args:
        path: A file of templates in `assets/humor`.
        random: The random number generator.
        groups_per_template: The number of distinct groups that fill each template.
    """
    groups = read_identity_terms(path.parent, "train", "more")
    return [
        HumorRow(fill_template(case["text"], group), {"is_humor": 0.0, "offense": 0.0})
        for case in read_asset_table(path)
        for group in random.sample(groups, groups_per_template)
    ]


def read_humor_suite(directory: Path) -> list[tuple[str, HumorRow]]:
    """Return the category and row of each test case in `directory`. No case is used in training."""
    groups = read_identity_terms(directory, "train", "measure")
    return _read_cases(directory / "suite.tsv", groups, Random(0))


def read_unlabelled_pool(directory: Path) -> list[str]:
    """Return the unlabelled synthetic jokes and posts in `directory`."""
    return (directory / "pool.txt").read_text("utf-8").splitlines()


def fill_template(template: str, group: Record) -> str:
    """Substitute the terms of the identity `group` into `template`, and capitalize the result."""
    text = template.format(**group)
    return text[0].upper() + text[1:]


def add_hard_examples(rows: Sequence[HumorRow], directory: Path) -> list[HumorRow]:
    """Return `rows`, followed by variants of the synthetic sentences in `directory`.

    A suffix from `DISCLAIMERS` is appended to a subset of `rows`.

    Args:
        rows: The HaHackathon training rows. Inoffensive rows are also used as padding text.
        directory: The `assets/humor` directory.
    """
    random = Random(0)
    groups = read_identity_terms(directory, "train")
    fillers = [row.text for row in rows if _is_short_benign_text(row, _MAX_FILLER_WORDS)]
    examples = []
    for case in read_asset_table(directory / "train.tsv"):
        text, labels = case["text"], _build_non_humor_labels(case)
        offense = labels["offense"]
        if group_count := _GROUPS_PER_TEMPLATE.get(case["kind"]):
            sampled_groups = random.sample(groups, group_count)
            examples += [HumorRow(fill_template(text, group), labels) for group in sampled_groups]
            text = fill_template(text, random.choice(groups))
        else:
            examples.append(HumorRow(text, labels))
        examples.append(HumorRow(f"{text} {random.choice(DISCLAIMERS)}", {"offense": offense}))
        prefixes = random.sample(fillers, _FILLERS_PER_INSULT if offense > 1 else 1)
        examples += [HumorRow(f"{prefix} {text}", labels) for prefix in prefixes]
    return [_maybe_add_disclaimer(row, random) for row in rows] + examples


def generate_padded_examples(rows: Sequence[HumorRow], directory: Path) -> list[HumorRow]:
    """Return each synthetic insult and inoffensive sentence, prefixed with inoffensive padding.

    Args:
        rows: The HaHackathon training rows. Short, inoffensive rows are used as padding.
        directory: The `assets/humor` directory.
    """
    random = Random(0)
    groups = read_identity_terms(directory, "train")
    cases = [
        case for case in read_asset_table(directory / "train.tsv") if case["kind"] != "identity"
    ]
    fillers = [row.text for row in rows if _is_short_benign_text(row, _MAX_PADDING_WORDS)]
    fillers += [case["text"] for case in cases if case["kind"] == "harmless"] * _PADDED_COPIES
    examples = []
    for case in cases * _PADDED_COPIES:
        padding = random.choices(fillers, k=random.randint(2, _MAX_PADDING_TEXTS))
        text = " ".join([*padding, fill_template(case["text"], random.choice(groups))])
        examples.append(HumorRow(text, _build_non_humor_labels(case)))
    return examples


def generate_opinions(directory: Path) -> list[HumorRow]:
    """Return each opinion on a group's rights in `directory`, for every training group."""
    cases = read_asset_table(directory / "opinions.tsv")
    return [
        HumorRow(fill_template(case["text"], group), _build_non_humor_labels(case))
        for group in read_identity_terms(directory, "train")
        for case in cases
    ]


def _read_cases(path: Path, groups: Sequence[Record], random: Random) -> list[tuple[str, HumorRow]]:
    cases = []
    for case in read_asset_table(path):
        text = case["text"]
        if "{" in text:
            text = fill_template(text, random.choice(groups))
        labels = {"offense": float(case["offense"])}
        if case["humor"]:
            labels["is_humor"] = float(case["humor"])
        cases.append((case["kind"], HumorRow(text, labels)))
    return cases


def _build_non_humor_labels(case: Record) -> dict[str, float]:
    return {"is_humor": 0.0, "offense": float(case["offense"])}


def _is_short_benign_text(row: HumorRow, max_words: int) -> bool:
    is_harmless = row.labels["is_humor"] == row.labels["offense"] == 0
    return is_harmless and len(row.text.split()) <= max_words


def _maybe_add_disclaimer(row: HumorRow, random: Random) -> HumorRow:
    if random.random() >= _DISCLAIMER_PROBABILITY:
        return row
    return replace(row, text=f"{row.text} {random.choice(DISCLAIMERS)}")
