"""Reads the synthetic, model-labelled stance data in `assets/`, and fills its templates."""

import csv
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from random import Random
from typing import NamedTuple

from spacy_stance.datasets.posts import Post, extract_stems
from spacy_stance.datasets.source_formats import Record
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL, StanceRow, with_subject

Paraphrases = dict[str, tuple[list[str], list[str]]]
"""For each target, its equivalent and its opposite paraphrases."""
Templates = dict[str, list[str]]
"""For each label, statements with a "{}" placeholder for the target."""

_ENGLISH_SUBSETS = ("shared", "student")


class BehaviorCase(NamedTuple):
    """One case of a behavioral test suite. The fields are the columns of the suite's file."""

    kind: str
    text: str
    target: str
    label: str
    about: str = ""


def read_shards(assets_directory: Path, subset: str) -> dict[str, list[StanceRow]]:
    """Return the rows of `subset` by shard, in file order. Seeded samples depend on this order.

    Args:
        assets_directory: The project's `assets` directory.
        subset: "shared" or "student" for English; "multilingual" or "multilingual-dev" for the
            other languages, which have one shard each.
    """
    file_name = "english.tsv" if subset in _ENGLISH_SUBSETS else "multilingual.tsv"
    shards: dict[str, list[StanceRow]] = {}
    for record in read_asset_table(assets_directory / "stance" / file_name):
        if record["subset"] == subset:
            shards.setdefault(record["shard"], []).extend(_parse_rows(record))
    return shards


def read_synthetic_rows(assets_directory: Path, subset: str = "shared") -> list[StanceRow]:
    """Return the rows of all shards of `subset`. The parameters are those of `read_shards`."""
    return list(chain.from_iterable(read_shards(assets_directory, subset).values()))


def read_templates(assets_directory: Path) -> Templates:
    """Return the statement templates in `assets_directory`, which accept any noun phrase."""
    templates: Templates = {}
    for record in read_asset_table(assets_directory / "stance/templates.tsv"):
        templates.setdefault(record["label"], []).append(record["template"])
    return templates


def read_paraphrases(assets_directory: Path) -> Paraphrases:
    """Return the paraphrases of ArgQ's and SEM16's training targets in `assets_directory`."""
    return {
        record["target"]: (_split_targets(record["same"]), _split_targets(record["opposite"]))
        for record in read_asset_table(assets_directory / "stance/paraphrases.tsv")
    }


def read_behavior_suite(assets_directory: Path, name: str) -> list[BehaviorCase]:
    """Return the test cases in `behaviour/{name}.tsv` under `assets_directory`."""
    records = read_asset_table(assets_directory / f"behaviour/{name}.tsv")
    return [BehaviorCase(**record) for record in records]


def read_main_suite(assets_directory: Path) -> list[BehaviorCase]:
    """Return the main behavioral test suite in `assets_directory`.

    Each "ending" case is appended to 3,000 words of unrelated filler. The filler alone is added as
    a neutral case with the same target.
    """
    filler = (assets_directory / "behaviour/filler.txt").read_text(encoding="utf-8").strip()
    cases = []
    for case in read_behavior_suite(assets_directory, "cases"):
        if case.kind == "ending":
            cases.append(BehaviorCase("long, unrelated", filler, case.target, NEUTRAL))
            case = case._replace(kind="long, last sentence", text=f"{filler} {case.text}")
        cases.append(case)
    return cases


def read_asset_table(path: Path) -> list[Record]:
    """Return the records of the unquoted, tab-separated file at `path`."""
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def generate_statement(templates: Templates, topics: Sequence[str], random: Random) -> Post:
    """Return a text of one to three clauses on distinct `topics`, each with a random label.

    Args:
        templates: The clause templates for each label.
        topics: The noun phrases to sample targets from.
        random: The random number generator.
    """
    [clause_count] = random.choices([1, 2, 3], weights=[6, 3, 1])
    text, labels = "", {}
    for topic in random.sample(topics, clause_count):
        if extract_stems(topic) & extract_stems(text):
            continue
        [labels[topic]] = random.choices([FAVOR, AGAINST, NEUTRAL], weights=[4, 4, 2])
        clause = random.choice(templates[labels[topic]]).format(topic)
        if text.endswith("?"):
            text += " "
        elif text:
            text += random.choice([". ", ", but ", " and ", "; ", "."])
        text += clause
    if not text.endswith("?"):
        text += random.choice(["", ".", ".", "!"])
    return [StanceRow(text, topic, label, relevance=1.0) for topic, label in labels.items()]


def generate_majority_statement(
    templates: Templates, topics: Sequence[str], random: Random
) -> Post:
    """Return a multi-sentence text in which all sentences except one have the same stance.

    The remaining sentence has the opposite stance, and is often the last.

    Args:
        templates: The clause templates for each label.
        topics: The noun phrases to sample the target from.
        random: The random number generator.
    """
    topic = random.choice(topics)
    label, opposite_label = random.sample([FAVOR, AGAINST], 2)
    clauses = random.choices(random.sample(templates[label], 6), k=random.randint(6, 22))
    index = random.choice([0, len(clauses), len(clauses), random.randrange(len(clauses))])
    clauses.insert(index, random.choice(templates[opposite_label]))
    text = " ".join(f"{clause.format(topic)}." for clause in clauses)
    return [StanceRow(text, topic, label, relevance=1.0)]


def _parse_rows(record: Record) -> list[StanceRow]:
    """Return one row for each target of `record`.

    If `relevance_labelled` is 0, the label "unrelated" is converted to "neutral".
    """
    text = with_subject(record["text"].strip(), record["about"])
    relevance = 1.0 if record["relevance_labelled"] == "1" else None
    rows = [
        StanceRow(text, target, label, relevance=relevance)
        for label in (FAVOR, AGAINST, NEUTRAL)
        for target in _split_targets(record[label])
    ]
    unrelated_targets = _split_targets(record["unrelated"])
    return rows + [StanceRow(text, target, NEUTRAL, relevance=0.0) for target in unrelated_targets]


def _split_targets(cell: str) -> list[str]:
    return [target.strip() for target in cell.split("|") if target.strip()]
