"""Run a stance network, and convert its output tensors to `Stance` records."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from spacy_stance.models.shim import NetworkShim
from spacy_stance.models.spec import NetworkSpec
from spacy_stance.models.stance.correction import PairPredictions
from spacy_stance.models.stance.network import (
    CORRECTIONS_SETTING,
    StanceNetwork,
    find_no_stance_index,
)
from spacy_stance.pipeline.validation import has_alphanumeric
from spacy_stance.records import NEUTRAL, Stance
from spacy_stance.text.chunks import iter_chunks
from spacy_stance.text.preprocessing import uses_preprocessing
from spacy_stance.text.queries import Query
from spacy_stance.text.repair import repair_text

type StanceShim = NetworkShim[StanceNetwork]
type PairKey = tuple[str, str, str | None]
"""A text, a target, and the context that the text replies to."""


def predict_stances(
    shim: StanceShim, queries: Sequence[Query], *, early_exit: bool = False
) -> dict[PairKey, Stance]:
    """Predict the stance on each target of each query.

    Args:
        shim: The shim that holds the network.
        queries: The texts, with their targets and contexts. A blank text has no stance.
        early_exit: Whether unrelated and confident pairs skip the upper layers.
    """
    spec = shim.spec or shim.network.spec
    stances: dict[PairKey, Stance] = {}
    readable_queries = []
    repair = repair_text if uses_preprocessing(spec.settings) else str
    for query in queries:
        if is_readable(query._replace(text=repair(query.text))):
            readable_queries.append(query)
        else:
            stances |= {
                key: _create_blank_text_stance(key[1], spec) for key in iter_pair_keys([query])
            }
    for chunk in iter_chunks(readable_queries):
        predictions = run_network(shim.network, chunk, early_exit=early_exit)
        stances |= zip(iter_pair_keys(chunk), iter_stances(predictions, spec), strict=True)
    return stances


def run_network(
    network: StanceNetwork,
    queries: Sequence[Query],
    *,
    hidden: bool = False,
    early_exit: bool = False,
) -> PairPredictions:
    """Run `network` on one chunk of `queries`, and apply its logit corrections.

    Args:
        network: The network.
        queries: The texts, with their targets and contexts.
        hidden: Whether to return the hidden state of each pair.
        early_exit: Whether unrelated and confident pairs skip the upper layers.
    """
    output = network.predict(
        queries, output_hidden_states=hidden or bool(network.corrections), early_exit=early_exit
    )
    texts, targets, _ = zip(*iter_pair_keys(queries), strict=True)
    predictions = PairPredictions(
        texts,
        targets,
        output.probabilities.numpy(),
        None if output.relevance is None else output.relevance.numpy(),
        np.empty((len(texts), 0)) if output.hidden is None else output.hidden.numpy(),
    )
    for correction in network.corrections:
        predictions = correction(predictions, network.no_stance_index)
    return predictions


def iter_stances(predictions: PairPredictions, spec: NetworkSpec) -> Iterator[Stance]:
    """Yield each pair's prediction as a `Stance`.

    Args:
        predictions: A result of `run_network`.
        spec: The network's specification, which has the labels.
    """
    rows = predictions.probabilities.tolist()
    relevances = (
        [None] * len(rows) if predictions.relevance is None else predictions.relevance.tolist()
    )
    for target, row, relevance in zip(predictions.targets, rows, relevances, strict=True):
        yield Stance.from_scores(target, dict(zip(spec.labels, row, strict=True)), relevance)


def build_queries(keys: Iterable[PairKey]) -> list[Query]:
    """Return a query for each distinct text and context, with its distinct targets in order.

    Args:
        keys: The text, target and context of each pair.
    """
    targets_by_text: dict[tuple[str, str | None], list[str]] = {}
    for text, target, context in dict.fromkeys(keys):
        targets_by_text.setdefault((text, context), []).append(target)
    return [Query(text, targets, context) for (text, context), targets in targets_by_text.items()]


def iter_pair_keys(queries: Sequence[Query]) -> Iterator[PairKey]:
    """Yield the key of each pair, ordered by query and then by target.

    Args:
        queries: The texts, with their targets and contexts.
    """
    return ((query.text, target, query.context) for query in queries for target in query.targets)


def is_readable(query: Query) -> bool:
    """Return whether `query.text` has content that can express a stance.

    Args:
        query: The query. A text of only emoji or punctuation qualifies only if `query` has a
            context.
    """
    return bool(query.text.strip()) if query.context else has_alphanumeric(query.text)


def get_no_stance_label(labels: Sequence[str]) -> str:
    """Return the label of a text that takes no stance on the target.

    Args:
        labels: The model's labels.
    """
    index = find_no_stance_index(labels)
    return NEUTRAL if index is None else labels[index]


def get_model_id(spec: NetworkSpec) -> str:
    """Return an identifier that changes whenever a network's weights or corrections change.

    Args:
        spec: The network's specification.
    """
    corrections = spec.settings.get(CORRECTIONS_SETTING, [])
    return "-".join([spec.id, *(correction["id"] for correction in corrections)])


def _create_blank_text_stance(target: str, spec: NetworkSpec) -> Stance:
    scores = dict.fromkeys(spec.labels, 0.0) | {get_no_stance_label(spec.labels): 1.0}
    return Stance.from_scores(target, scores, 0.0 if spec.settings["relevance"] else None)
