"""`spacy-stance serve` with 32 concurrent clients, compared with `nlp.pipe` on the same texts.

Each request has one text.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import psutil
import typer

from benchmarks.detectors import get_detector
from benchmarks.workloads import SEED, Workload, sample_targets, sample_texts
from spacy_stance.jobs.model import load_model
from spacy_stance.jobs.predictor import Predictor
from spacy_stance.service.auth import TOKEN_VARIABLE
from spacy_stance.workflows import METRICS_DIR, results

CLIENT_COUNT = 32
WARM_UP_TEXT_COUNT = 32
TOLERANCE = 0.05
"""The maximum difference from a probability of `nlp.pipe`. bf16 rounding depends on the batch."""

type Probabilities = list[float] | None
"""A text's probability for each target and label, or None if the text is skipped."""


class Server(NamedTuple):
    """A running service on the loopback interface."""

    port: int
    process: psutil.Process


class Response(NamedTuple):
    """The outcome of one request."""

    status: int
    probabilities: Probabilities
    seconds: float


@contextmanager
def start_server(model: str) -> Iterator[Server]:
    """Yield a service for `model` when it is ready, and terminate it afterwards."""
    options = ["--port", "0", "--model", model, "--rater", "none"]
    command = [sys.executable, "-m", "spacy_stance.cli", "serve", *options]
    environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stderr is not None
        try:
            for line in process.stderr:
                if match := re.search(r":(\d+)/docs", line):
                    yield Server(int(match[1]), psutil.Process(process.pid))
                    return
                print(line, end="")
            raise RuntimeError(f"The service for model '{model}' exited before it was ready.")
        finally:
            process.terminate()


def send_requests(port: int, texts: list[str], targets: list[str]) -> list[Response]:
    """Return the response for each text. Each client sends its requests sequentially.

    Args:
        port: The port of the service.
        texts: One text for each request.
        targets: The targets of every request.
    """
    responses = {}

    def run_client(first_index: int) -> None:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            for index in range(first_index, len(texts), CLIENT_COUNT):
                body = json.dumps({"texts": [texts[index]], "targets": targets}).encode()
                start = time.perf_counter()
                connection.request("POST", "/stance", body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                [stances] = json.load(response).get("results", [None])
                seconds = time.perf_counter() - start
                probabilities = _flatten_probabilities(stances, targets) if stances else None
                responses[index] = Response(response.status, probabilities, seconds)

    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        list(pool.map(run_client, range(CLIENT_COUNT)))
    return [responses[index] for index in range(len(texts))]


def compare_service_with_pipe(
    predictor: Predictor, server: Server, texts: list[str], targets: list[str]
) -> dict[str, float]:
    """Return the throughput of the service and of `nlp.pipe`, and how their predictions differ.

    Args:
        predictor: The model of the service, loaded in this process.
        server: The service.
        texts: The texts to predict.
        targets: The targets of every text.
    """
    get_detector(predictor.nlp).targets = targets
    start, cpu_start = time.perf_counter(), time.process_time()
    pipe_stances = [doc._.stances for doc in predictor.nlp.pipe(texts)]
    pipe_seconds = time.perf_counter() - start
    pipe_cpu_seconds = time.process_time() - cpu_start

    start, cpu_start = time.perf_counter(), sum(server.process.cpu_times()[:2])
    responses = send_requests(server.port, texts, targets)
    service_seconds = time.perf_counter() - start
    service_cpu_seconds = sum(server.process.cpu_times()[:2]) - cpu_start

    differences = []
    for text, response, stances in zip(texts, responses, pipe_stances, strict=True):
        if response.status == HTTPStatus.OK:
            is_supported = predictor.supports_language(predictor.detect_language(text))
            expected = _flatten_probabilities(stances, targets) if is_supported else None
            differences.append(_compute_max_difference(response.probabilities, expected))
    latencies = [response.seconds for response in responses]
    return {
        "`nlp.pipe`, texts/s": len(texts) / pipe_seconds,
        "service, texts/s": len(texts) / service_seconds,
        "service ÷ `nlp.pipe`": pipe_seconds / service_seconds,
        "ratio by CPU time": pipe_cpu_seconds / service_cpu_seconds,
        "p95 latency, ms": 1000 * float(np.percentile(latencies, 95)),
        "failed requests": len(texts) - len(differences),
        "mismatches": sum(difference > TOLERANCE for difference in differences),
        "max difference": max(differences, default=1.0),
    }


def main(
    models: Annotated[list[str] | None, typer.Option("--model", help="Default: auto.")] = None,
    tweets: int = 640,
    output: Path = METRICS_DIR / "speed/service.json",
) -> None:
    """Time tweets on one target and on ten, and a third as many comments on one."""
    models = models or ["auto"]
    workloads = [
        Workload("tweets", tweets, 1),
        Workload("tweets", tweets, 10),
        Workload("comments", tweets // 3, 1),
    ]
    table = {}
    for model in models:
        predictor = load_model(model)
        with start_server(model) as server:
            for workload in workloads:
                texts = sample_texts(workload.text_type, workload.text_count, WARM_UP_TEXT_COUNT)
                targets = sample_targets(workload.target_count)
                # One text in each language loads every model that "auto" needs before the timing.
                text_by_language = {predictor.detect_language(text): text for text in texts}
                warm_up_texts = sample_texts(workload.text_type, WARM_UP_TEXT_COUNT)
                warm_up_texts += text_by_language.values()
                compare_service_with_pipe(predictor, server, warm_up_texts, targets)
                row = compare_service_with_pipe(predictor, server, texts, targets)
                table[f'`"{model}"`, {workload.name}'] = row
    results.write_table(table, output, stance_models=models, seeds=[SEED])
    if any(row["failed requests"] or row["mismatches"] for row in table.values()):
        raise SystemExit("A request failed, or its prediction differs from that of `nlp.pipe`.")


def _flatten_probabilities(
    stances: Mapping[str, Mapping[str, Any]], targets: list[str]
) -> list[float]:
    return [score for target in targets for _, score in sorted(stances[target]["scores"].items())]


def _compute_max_difference(actual: Probabilities, expected: Probabilities) -> float:
    if actual is None or expected is None:
        return float(actual != expected)
    return float(np.abs(np.subtract(actual, expected)).max())


if __name__ == "__main__":
    typer.run(main)
