"""Converts labelled rows to the Docs that `spacy train` reads."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Example

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.files import write_atomically
from spacy_stance.pipeline.humor.extensions import register_humor_extensions
from spacy_stance.pipeline.stance.extensions import register_stance_extensions
from spacy_stance.pipeline.stance.gold import get_gold_votes
from spacy_stance.records import CATEGORIES, StanceRow

GoldStances = dict[str, dict[str, dict[str, Any]]]
"""The value of `doc._.stances` for each text."""


def group_gold_stances(rows: Iterable[StanceRow]) -> GoldStances:
    """Group rows by text and target.

    Args:
        rows: The labelled rows. Each row of a repeated pair counts as one vote for its label.
    """
    grouped: dict[str, dict[str, list[StanceRow]]] = {}
    for row in rows:
        grouped.setdefault(row.text, {}).setdefault(row.target, []).append(row)
    return {
        text: {target: _merge_rows(pair_rows) for target, pair_rows in targets.items()}
        for text, targets in grouped.items()
    }


def make_gold_record(votes: Mapping[str, float], relevance: float | None) -> dict[str, Any]:
    """Return the gold stance of one pair, whose `label` has the most votes.

    Args:
        votes: The vote count or probability of each label.
        relevance: The probability that the text is on topic, or None if it is unknown.
    """
    record = {"label": max(votes, key=votes.__getitem__), "votes": dict(votes)}
    return record if relevance is None else record | {"relevance": relevance}


def make_stance_docs(gold: GoldStances) -> Iterator[Doc]:
    """Yield one Doc for each text, with `doc._.stances` set.

    Args:
        gold: The gold stances by text and target.
    """
    register_stance_extensions()
    return _make_gold_docs("stances", gold.items())


def make_humor_docs(rows: Iterable[HumorRow]) -> Iterator[Doc]:
    """Yield one Doc for each row, with `doc._.humor_scores` set.

    Args:
        rows: The labelled rows, whose labels may include any of `CATEGORIES`.
    """
    register_humor_extensions()
    return _make_gold_docs("humor_scores", ((row.text, _nest_categories(row)) for row in rows))


def write_docs(docs: Iterable[Doc], path: Path) -> None:
    """Write Docs and their gold annotations to a `.spacy` file.

    Args:
        docs: The annotated Docs.
        path: The output file. Missing parent directories are created.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        DocBin(attrs=["ORTH"], store_user_data=True, docs=docs).to_disk(temporary_path)


def write_rows(rows: Iterable[StanceRow], path: Path) -> None:
    """Write labelled stance rows to a `.spacy` file.

    Args:
        rows: The labelled rows. Each row of a repeated pair counts as one vote for its label.
        path: The output file. Missing parent directories are created.
    """
    write_docs(make_stance_docs(group_gold_stances(rows)), path)


def split_into_pairs(nlp: Language, example: Example) -> Iterator[Example]:
    """Yield one example for each vote on each target.

    Args:
        nlp: The pipeline. spaCy passes it to every augmenter.
        example: An example with any number of gold targets.
    """
    for target, votes in get_gold_votes(example.reference).items():
        for label in Counter({label: round(weight) for label, weight in votes.items()}).elements():
            reference = example.predicted.copy()
            reference._.stances = {target: {"label": label}}
            yield Example(example.predicted, reference)


def _nest_categories(row: HumorRow) -> dict[str, Any]:
    categories = {name: row.labels[name] for name in CATEGORIES if name in row.labels}
    if not categories:
        return row.labels
    tasks = {name: value for name, value in row.labels.items() if name not in categories}
    return {**tasks, "categories": categories}


def _merge_rows(rows: Sequence[StanceRow]) -> dict[str, Any]:
    relevances = [row.relevance for row in rows if row.relevance is not None]
    relevance = sum(relevances) / len(rows) if len(relevances) == len(rows) else None
    return make_gold_record(Counter(row.label for row in rows), relevance)


def _make_gold_docs(extension: str, labelled_texts: Iterable[tuple[str, Any]]) -> Iterator[Doc]:
    nlp = spacy.blank("en")
    for text, labels in labelled_texts:
        doc = nlp.make_doc(text)
        doc._.set(extension, labels)
        yield doc
