"""Read the gold stances of reference Docs, and convert them to training tensors.

Gold stances use the same extension as predictions: `doc._.stances = {target: {"label": label}}`.
A pair with several annotations, or with a teacher's probabilities, adds `"votes": {label: weight}`.
A pair may also have `"relevance"`, from 0 to 1.
"""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
import torch
from spacy.tokens import Doc
from spacy.training import Example

from spacy_stance.errors import InputError
from spacy_stance.models.objectives import TensorDict
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL


def get_gold_votes(doc: Doc) -> dict[str, Mapping[str, float]]:
    """Return the weight of each label, for each gold target.

    Args:
        doc: A reference Doc.
    """
    try:
        return {
            target: gold.get("votes") or {gold["label"]: 1.0}
            for target, gold in doc._.stances.items()
        }
    except (AttributeError, KeyError) as error:
        raise InputError(
            f"The gold stances of '{doc.text[:30]}…' are {doc._.stances!r:.80}. Write them as "
            '`doc._.stances = {"coal": {"label": "against"}}`.'
        ) from error


def collect_labels(examples: Sequence[Example]) -> set[str]:
    """Return every label that has a gold vote.

    Args:
        examples: The training examples.
    """
    return {label for votes in _collect_votes(examples) for label in votes}


def sort_labels(labels: set[str]) -> list[str]:
    """Return a new model's label order: favor, against, neutral, then the others alphabetically.

    Args:
        labels: At least two labels.
    """
    if len(labels) < 2:
        raise InputError(
            f"Training needs at least two labels, and the examples have {sorted(labels)}. Set "
            '`doc._.stances = {"coal": {"label": "against"}}` on each reference Doc, and save '
            "them with `DocBin(store_user_data=True)`."
        )
    standard_labels = [label for label in (FAVOR, AGAINST, NEUTRAL) if label in labels]
    return standard_labels + sorted(labels - set(standard_labels))


def match_labels(labels: Sequence[str], model_labels: Sequence[str]) -> dict[str, str | None]:
    """Map each of `labels` to its case-insensitive match in `model_labels`, or to None.

    Args:
        labels: The labels of the training examples.
        model_labels: The model's labels.
    """
    by_lowercase = {label.lower(): label for label in model_labels}
    return {label: by_lowercase.get(label.lower()) for label in labels}


def build_vote_matrix(examples: Sequence[Example], labels: Sequence[str]) -> np.ndarray:
    """Return the (pairs, labels) matrix of gold votes.

    Args:
        examples: The examples.
        labels: The model's labels, which must include every gold label.
    """
    if unknown_labels := collect_labels(examples) - set(labels):
        raise InputError(
            f"The labels {sorted(unknown_labels)} are not among the model's, {list(labels)}. "
            "Rename them, or call `nlp.initialize` with examples of every label."
        )
    return np.array(
        [[votes.get(label, 0.0) for label in labels] for votes in _collect_votes(examples)]
    )


def has_relevance(examples: Sequence[Example], no_stance_label: str) -> bool:
    """Return whether `examples` has both related and unrelated pairs with `no_stance_label`.

    Args:
        examples: The training examples.
        no_stance_label: The label of a text that takes no stance.
    """
    unrelated_labels = _compute_unrelated_labels(examples, no_stance_label)
    return len({probability > 0.5 for probability, weight in unrelated_labels if weight}) == 2


def build_gold_tensors(
    examples: Sequence[Example], labels: Sequence[str], no_stance_label: str
) -> TensorDict:
    """Return the gold tensors of `JointCLObjective`, with one row for each pair.

    Args:
        examples: The examples of a batch.
        labels: The model's labels.
        no_stance_label: The label of a text that takes no stance.
    """
    votes = torch.tensor(build_vote_matrix(examples, labels), dtype=torch.float32)
    targets = [target.casefold() for eg in examples for target in get_gold_votes(eg.reference)]
    unrelated_labels = _compute_unrelated_labels(examples, no_stance_label)
    unrelated, unrelated_weight = torch.tensor(unrelated_labels, dtype=torch.float32).T
    return {
        "probabilities": votes / votes.sum(1, keepdim=True),
        "target": torch.tensor(np.unique(targets, return_inverse=True)[1]),
        "unrelated": unrelated,
        "unrelated_weight": unrelated_weight,
    }


def _collect_votes(examples: Sequence[Example]) -> list[Mapping[str, float]]:
    return [votes for example in examples for votes in get_gold_votes(example.reference).values()]


def _compute_unrelated_labels(
    examples: Sequence[Example], no_stance_label: str
) -> list[tuple[float, float]]:
    """Return P(unrelated | no stance) and its loss weight, for each gold pair.

    The weight is the fraction of votes for no stance, or 0 if the pair has no `relevance`.
    """
    labels = []
    for doc in (example.reference for example in examples):
        for target, votes in get_gold_votes(doc).items():
            relevance = doc._.stances[target].get("relevance")
            weight = votes.get(no_stance_label, 0.0) / sum(votes.values())
            if relevance is None or not weight:
                labels.append((0.0, 0.0))
            elif not isinstance(relevance, Real) or not 0 <= float(relevance) <= 1:
                raise InputError(
                    f"The gold relevance of '{target}' must be from 0 to 1, got {relevance!r}."
                )
            else:
                labels.append((min(1.0, (1 - float(relevance)) / weight), weight))
    return labels
