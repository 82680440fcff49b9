"""`pilot`: predict a random sample, to compare paraphrases and to estimate the run time."""

import heapq
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from operator import ne
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from spacy_stance.arguments import check_arguments
from spacy_stance.errors import DataError, InputError, InputWarning, emit_warnings
from spacy_stance.jobs.corpus import open_corpus
from spacy_stance.jobs.inference import iterate_requests
from spacy_stance.jobs.model import DEFAULT_DEVICE, DEFAULT_MODEL, MULTILINGUAL_HINT
from spacy_stance.jobs.options import JobOptions
from spacy_stance.jobs.predictor import (
    PredictionRequest,
    PredictionResult,
    Predictor,
    average_stances,
)
from spacy_stance.jobs.run import load_corpus_model
from spacy_stance.jobs.targets import Targets
from spacy_stance.records import Stance
from spacy_stance.tables.dataframes import Frame
from spacy_stance.text.chunks import iter_chunks
from spacy_stance.text.language import ENGLISH

MAX_PILOT_ROWS = 100_000
MAX_EXAMPLES = 3


class ParaphrasePredictions(NamedTuple):
    """A text, with its prediction for each paraphrase of a target."""

    text: str
    stances: list[Stance]


@dataclass(frozen=True)
class TargetPilot:
    """A pilot's results for one target. Shares are proportions of raw model predictions.

    Attributes:
        rows: The number of sampled rows that have a prediction.
        shares: Each label's share after averaging over paraphrases, as `predict` does.
        wording_shares: Each label's share for each paraphrase.
        wording_differs: For each paraphrase, the share of rows where its predicted label differs
            from the label of the averaged prediction.
        disagreement: The share of rows on which the paraphrases predict different labels.
        examples: For each label, up to three random texts with that prediction.
        disputed: Up to three random texts with differing labels, and each paraphrase's label.
    """

    rows: int
    shares: dict[str, float]
    wording_shares: dict[str, dict[str, float]]
    wording_differs: dict[str, float]
    disagreement: float
    examples: dict[str, list[str]]
    disputed: dict[str, dict[str, str]]


@dataclass(frozen=True)
class Pilot:
    """The result of `pilot`.

    Attributes:
        rows: The number of input rows that have a text and a target.
        sampled: The sample size.
        targets: The comparison of paraphrases for each target.
        seconds: The estimated run time of the whole job on this machine, in one process.
        notes: Warnings about assumptions and skipped rows.
    """

    rows: int
    sampled: int
    targets: dict[str, TargetPilot]
    seconds: float
    notes: list[str]


@dataclass
class WorkloadCounter:
    """Counts the rows and the characters of distinct requests, to estimate the run time."""

    predictor: Predictor
    row_count: int = 0
    character_count: int = 0
    _seen: set[int] = field(default_factory=set)

    def count_requests(self, requests: Iterable[PredictionRequest]) -> Iterator[PredictionRequest]:
        """Yield `requests` unchanged, adding each one to the counts."""
        for request in requests:
            self.row_count += 1
            key = hash((request.text, request.context, *request.targets))
            if key not in self._seen:
                self._seen.add(key)
                self.character_count += len(request.text) + len(request.context or "")
                self.character_count += sum(map(len, _list_paraphrases(self.predictor, request)))
            yield request


@check_arguments
def pilot(
    file: str | Path | Frame,
    targets: Targets | None = (),
    n: int = 200,
    *,
    seed: int = 0,
    targets_file: str | Path | None = None,
    text_column: str = "text",
    target_column: str | None = None,
    about: str | None = None,
    about_column: str | None = None,
    model: str | Path = DEFAULT_MODEL,
    humor: bool = False,
    early_exit: bool = True,
    language: str | None = None,
    device: str = DEFAULT_DEVICE,
    encoding: str | None = None,
    format: str | None = None,
) -> Pilot:
    """Run `predict` on a random sample of rows, without writing a file.

    Args:
        file: The table of posts, `-` for standard input, or a pandas or Polars DataFrame.
        targets: The targets to predict for every row. A dict maps each target to its paraphrases.
        n: The sample size.
        seed: The random seed of the sample.
        targets_file: A file of additional targets, as for `predict`.
        text_column: The text column's name, or a nested field path such as `data.text`.
        target_column: A column with a target for each row.
        about: The context of every text, such as a survey's question.
        about_column: A column with a context for each row.
        model: `auto`, `base`, `fast`, `large`, `multilingual`, a pipeline's directory, or an
            installed pipeline's name.
        humor: Include humor rating in the estimated run time.
        early_exit: Skip the later encoder layers for unrelated and confident pairs, for speed.
        language: The language code of all texts. By default it is detected for each text.
        device: The compute device: `auto`, `cpu`, `cuda` or `mps`.
        encoding: The encoding of a text file. By default it is detected.
        format: The input format, such as `jsonl`. By default it is inferred from the extension.
    """
    return run_pilot(file, JobOptions.from_arguments(locals()), n, seed)


def run_pilot(file: str | Path | Frame, options: JobOptions, n: int, seed: int) -> Pilot:
    """Predict a random sample of rows, and extrapolate the run time.

    Args:
        file: The table of posts.
        options: The prediction options of the full job.
        n: The sample size.
        seed: The random seed of the sample.
    """
    if not 1 <= n <= MAX_PILOT_ROWS:
        raise InputError(f"A pilot has 1 to {MAX_PILOT_ROWS:,} rows, got {n}.")
    start_time = perf_counter()
    with open_corpus(file, options) as corpus:
        emit_warnings(corpus.table.warnings, InputWarning)
        predictor = load_corpus_model(options, corpus)
        corpus.get_output_columns(predictor.columns)
        total_workload = WorkloadCounter(predictor)
        generate_key = random.Random(seed).random
        sampled = heapq.nsmallest(
            n,
            total_workload.count_requests(iterate_requests(corpus, predictor)),
            lambda _: generate_key(),
        )
    if not sampled:
        raise DataError(f"{corpus.table.path} has no row with a text and a target. Check both.")
    _warm_up_models(predictor, sampled)
    ready_time = perf_counter()
    sample_workload = WorkloadCounter(predictor)
    results = _predict_each_paraphrase(predictor, list(sample_workload.count_requests(sampled)))
    seconds = (
        ready_time
        - start_time
        + (perf_counter() - ready_time)
        * total_workload.character_count
        / sample_workload.character_count
    )

    warnings = list(corpus.table.warnings)
    if unsupported_count := sum(
        not predictor.supports_language(result.language) for result in results
    ):
        warnings.append(
            f"{unsupported_count:,} drawn row(s) are in another language. {MULTILINGUAL_HINT}"
        )
    return Pilot(
        total_workload.row_count,
        len(sampled),
        _summarize_targets(predictor, sampled, results),
        seconds,
        warnings,
    )


def _list_paraphrases(predictor: Predictor, request: PredictionRequest) -> list[str]:
    return [
        paraphrase for target in request.targets for paraphrase in predictor.get_paraphrases(target)
    ]


def _warm_up_models(predictor: Predictor, requests: list[PredictionRequest]) -> None:
    """Load each model that `requests` needs, so that the timing excludes loading."""
    by_is_english = {
        predictor.detect_language(request.text, request.context) == ENGLISH: request
        for request in requests
    }
    for request in by_is_english.values():
        predictor.predict([request])


def _predict_each_paraphrase(
    predictor: Predictor, requests: list[PredictionRequest]
) -> list[PredictionResult]:
    """Return the results in request order, with each paraphrase as a separate target."""
    expanded = [
        request._replace(id=index, targets=_list_paraphrases(predictor, request))
        for index, request in enumerate(requests)
    ]
    unaveraged = replace(predictor, paraphrases={})
    results = [result for chunk in iter_chunks(expanded) for result in unaveraged.predict(chunk)]
    return sorted(results, key=lambda result: result.id)


def _summarize_targets(
    predictor: Predictor, requests: list[PredictionRequest], results: list[PredictionResult]
) -> dict[str, TargetPilot]:
    by_target = defaultdict(list)
    for request, result in zip(requests, results, strict=True):
        for target in request.targets:
            if result.stance_cells[target][0] is not None:
                stances = [
                    _parse_stance(paraphrase, result.stance_cells[paraphrase], predictor.labels)
                    for paraphrase in predictor.get_paraphrases(target)
                ]
                by_target[target].append(ParaphrasePredictions(request.text, stances))
    return {
        target: compare_paraphrases(target, predictions, predictor.labels)
        for target, predictions in by_target.items()
    }


def _parse_stance(paraphrase: str, cells: Sequence[Any], labels: list[str]) -> Stance:
    label, *probabilities = cells
    scores = dict(zip(labels, probabilities, strict=False))  # Excludes any relevance cell.
    return Stance(paraphrase, label, scores[label], scores)


def compare_paraphrases(
    target: str, predictions: Sequence[ParaphrasePredictions], labels: Sequence[str]
) -> TargetPilot:
    """Compare the labels that the paraphrases of one target predict.

    Args:
        target: The target.
        predictions: The predictions for each sampled text, in random order.
        labels: The model's labels.
    """
    row_count = len(predictions)
    texts = [text for text, _ in predictions]
    rows = [{stance.target: stance.label for stance in stances} for _, stances in predictions]
    averaged = [average_stances(target, stances).label for _, stances in predictions]
    by_paraphrase = {paraphrase: [row[paraphrase] for row in rows] for paraphrase in rows[0]}
    disputed = [pair for pair in zip(texts, rows, strict=True) if len(set(pair[1].values())) > 1]

    def compute_shares(predicted: list[str]) -> dict[str, float]:
        return {label: predicted.count(label) / row_count for label in labels}

    def compute_disagreement(predicted: list[str]) -> float:
        return sum(map(ne, predicted, averaged, strict=True)) / row_count

    def select_examples(label: str) -> list[str]:
        matches = compress(texts, (predicted == label for predicted in averaged))
        return list(dict.fromkeys(matches))[:MAX_EXAMPLES]

    return TargetPilot(
        rows=row_count,
        shares=compute_shares(averaged),
        wording_shares={key: compute_shares(column) for key, column in by_paraphrase.items()},
        wording_differs={
            key: compute_disagreement(column) for key, column in by_paraphrase.items()
        },
        disagreement=len(disputed) / row_count,
        examples={label: select_examples(label) for label in labels},
        disputed=dict(list(dict(disputed).items())[:MAX_EXAMPLES]),
    )
