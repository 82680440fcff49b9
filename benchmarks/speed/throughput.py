"""Throughput and latency of the pretrained stance detectors and of the zero-shot baselines.

A baseline encodes each pair separately, so its pairs/s does not depend on the number of targets.
"""

import subprocess
import sys
from collections import defaultdict
from itertools import product
from statistics import fmean, median
from time import perf_counter
from typing import NamedTuple

import numpy as np
import torch
from spacy.language import Language

from benchmarks.baselines import (
    OnnxBaseline,
    PipelineBaseline,
    list_supported_dtypes,
    select_fastest_baseline,
)
from benchmarks.detectors import DEFAULT_MODELS, PairPredictor, get_detector, load_detector
from benchmarks.speed.timing import (
    call_function_in_subprocess,
    exhaust_iterable,
    get_peak_memory_bytes,
    measure_first_prediction,
    measure_seconds,
)
from benchmarks.workloads import (
    SEED,
    Pairs,
    Workload,
    add_common_targets,
    read_on_topic_pairs,
    sample_targets,
    sample_texts,
)
from spacy_stance.encoder.config import FastEncoderConfig
from spacy_stance.models.stance.network import StanceNetwork
from spacy_stance.text.queries import Query
from spacy_stance.workflows import METRICS_DIR, create_app, results, run_app
from spacy_stance.workflows.evaluation import load_evaluation_pipeline

WORKLOADS = [
    *(Workload("tweets", 100, target_count) for target_count in (1, 10, 100)),
    *(Workload("comments", 100, target_count) for target_count in (1, 10, 100)),
    *(Workload("documents", 2, target_count) for target_count in (1, 10, 100)),
]
LARGE_WORKLOAD = Workload("tweets", 10_000, 1)
BASELINE_WORKLOADS = [
    Workload("tweets", 100, 1),
    Workload("tweets", 100, 10),
    Workload("comments", 100, 1),
]
GPU_WORKLOADS = [
    *(Workload("tweets", 1900, target_count) for target_count in (1, 10)),
    *(Workload("comments", 700, target_count) for target_count in (1, 10)),
]
MAX_BASELINE_TARGETS = 2
GPU_BASELINE_TEXT_COUNT = 512
WARM_UP_PAIR_COUNT = 32
"""The number of warm-up pairs, which is sufficient for one batch per thread."""
TUNING_PAIR_COUNT = 8
"""The number of on-topic pairs on which a baseline's dtype and batch size are selected."""
MATRIX_SIZE = 2048

app = create_app()


class ProcessMeasurements(NamedTuple):
    """The results of one system's process. `rates` and `flop_rates` are by workload name."""

    rates: dict[str, float]
    flop_rates: dict[str, float]
    latency_and_memory: dict[str, float]


@app.command("on-topic")
def measure_on_topic(tweet_count: int = 64, comment_count: int = 24) -> None:
    """Time texts that are about their target, as in a study, so that few pairs exit early.

    With ten targets, each text has its labelled target and nine others.
    """
    tweets = read_on_topic_pairs("tweets")
    corpora = {
        "tweets": tweets[:tweet_count],
        "comments": read_on_topic_pairs("comments")[:comment_count],
    }
    tuning_pairs, batch_sizes = tweets[-TUNING_PAIR_COUNT:], (6, 24)
    candidates = [PipelineBaseline(dtype) for dtype in list_supported_dtypes()]
    pipeline = select_fastest_baseline(candidates, batch_sizes, tuning_pairs)
    onnx = select_fastest_baseline([OnnxBaseline()], batch_sizes, tuning_pairs)
    detectors = {model: load_detector(model) for model in DEFAULT_MODELS}
    for detector in detectors.values():
        detector.predict_pairs(tweets[-WARM_UP_PAIR_COUNT:])
    precision = detectors["base"].shim.network.engine.precision
    print(f"The pipeline runs in {pipeline.dtype}, and the detectors in {precision}.")

    table = {}
    for text_type, pairs in corpora.items():
        pipeline_rate, pipeline_labels = _measure_pair_rate(pipeline, pairs)
        onnx_rate, onnx_labels = _measure_pair_rate(onnx, pairs)
        agreement = _compute_agreement(pipeline_labels, onnx_labels)
        print(f"ONNX int8 has the pipeline's label on {agreement:.1f}% of the {text_type}.")
        for target_count, timed_pairs in ((1, pairs), (10, add_common_targets(pairs))):
            row = {"pipeline, pairs/s": pipeline_rate, "ONNX int8, pairs/s": onnx_rate}
            for model, detector in detectors.items():
                rate, _ = _measure_pair_rate(detector, timed_pairs)
                row[f"{model}, pairs/s"] = rate
                row[f"{model} ÷ pipeline"] = rate / pipeline_rate
                row[f"{model} ÷ ONNX int8"] = rate / onnx_rate
            table[f"{len(pairs)} {text_type} × {target_count}"] = row
    _write_metrics(table, "on-topic")


@app.command("contention")
def measure_contention(tweet_count: int = 200) -> None:
    """Time "base" on tweets about their target: alone, and beside a process that uses one core."""
    tweets = read_on_topic_pairs("tweets")
    detector = load_detector("base")
    detector.predict_pairs(tweets[-WARM_UP_PAIR_COUNT:])
    row = {"alone, pairs/s": _measure_pair_rate(detector, tweets[:tweet_count])[0]}
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy_process:
        try:
            rate, _ = _measure_pair_rate(detector, tweets[:tweet_count])
        finally:
            busy_process.kill()
    row["beside a busy process, pairs/s"] = rate
    path = METRICS_DIR / "speed/contention.json"
    results.write_table({f"{tweet_count} tweets": row}, path, stance_models=["base"], seeds=[SEED])


@app.command("workloads")
def measure_workloads() -> None:
    """Time mostly unrelated pairs and single calls. Each system runs in a separate process."""
    peak_flop_rate = _measure_peak_flop_rate(list_supported_dtypes()[-1])
    print(f"Peak matrix multiplication: {peak_flop_rate / 1e9:.0f} GFLOP/s.")
    baseline = call_function_in_subprocess(_measure_baseline)
    throughput: dict[str, dict[str, float]] = defaultdict(dict)
    for name, rate in baseline.rates.items():
        throughput[name]["baseline, pairs/s"] = rate
    latency = {"baseline": baseline.latency_and_memory}
    for model in DEFAULT_MODELS:
        measurements = call_function_in_subprocess(_measure_detector, model)
        for name, rate in measurements.rates.items():
            throughput[name][f"{model}, pairs/s"] = rate
            if name in baseline.rates:
                throughput[name][f"{model} ÷ baseline"] = rate / baseline.rates[name]
        startup = median(measure_first_prediction(f"stance/{model}")[0] for _ in range(3))
        latency[model] = measurements.latency_and_memory | {"first prediction, s": startup}
    full_depth = call_function_in_subprocess(_measure_rate_without_early_exit, "base")
    for name, flop_rate in full_depth.flop_rates.items():
        throughput[name]["base without early exit, pairs/s"] = full_depth.rates[name]
        throughput[name]["peak FLOP/s reached, %"] = 100 * flop_rate / peak_flop_rate
    _write_metrics(throughput, "workloads")
    _write_metrics(latency, "latency")


@app.command("int8")
def measure_int8(tweet_count: int = 100) -> None:
    """Time the baseline in fp32 and the detectors in int8, as they run on a CPU without bf16."""
    print(f"Peak fp32: {_measure_peak_flop_rate(torch.float32) / 1e9:.0f} GFLOP/s.")
    warm_up_texts = sample_texts("tweets", 16, offset=tweet_count)
    tuning_pairs = list(product(warm_up_texts, sample_targets(1)))
    baseline = select_fastest_baseline(
        [PipelineBaseline(torch.float32)], (12, 24, 48), tuning_pairs
    )
    baseline_rate = _measure_baseline_rate(baseline, Workload("tweets", tweet_count, 1))
    table = {"baseline": {"1 target, pairs/s": baseline_rate}}
    for model in DEFAULT_MODELS:
        nlp = load_evaluation_pipeline(model, precision="int8")
        detector = get_detector(nlp)
        for early_exit in (True, False):
            detector.early_exit = early_exit
            detector.predict_pairs(product(warm_up_texts, sample_targets(10)))
            row = table[model if early_exit else f"{model} without early exit"] = {}
            for name, target_count in (("1 target", 1), ("10 targets", 10)):
                rate = _measure_pipe_rate(nlp, Workload("tweets", tweet_count, target_count))
                row |= {f"{name}, pairs/s": rate, f"{name} ÷ baseline": rate / baseline_rate}
    _write_metrics(table, "int8")


@app.command("gpu")
def measure_gpu() -> None:
    """Time the baseline and the detectors on one CUDA GPU, and compare their labels with fp32."""
    tuning_pairs = list(product(sample_texts("tweets", 256), ["coal"]))
    baseline = PipelineBaseline(torch.float16, "cuda")
    select_fastest_baseline([baseline], (96, 384, 768), tuning_pairs)
    print(f"The baseline's batch size is {baseline.batch_size}.")
    baseline_rates = {
        text_type: _measure_baseline_rate(baseline, Workload(text_type, GPU_BASELINE_TEXT_COUNT, 1))
        for text_type in {workload.text_type for workload in GPU_WORKLOADS}
    }
    table = {
        workload.name: {"baseline, pairs/s": baseline_rates[workload.text_type]}
        for workload in GPU_WORKLOADS
    }
    agreement = {}
    pairs = list(product(sample_texts("tweets", 300), sample_targets(10)))
    for model in DEFAULT_MODELS:
        nlp = load_evaluation_pipeline(model, device="cuda")
        get_detector(nlp).predict_pairs(product(sample_texts("comments", 64), ["coal", "tea"]))
        for workload in GPU_WORKLOADS:
            row, rate = table[workload.name], _measure_pipe_rate(nlp, workload)
            row[f"{model}, pairs/s"] = rate
            row[f"{model} ÷ baseline"] = rate / row["baseline, pairs/s"]
        _, labels = _measure_pair_rate(get_detector(nlp), pairs)
        fp32_detector = load_detector(model, device="cuda", precision="fp32")
        _, fp32_labels = _measure_pair_rate(fp32_detector, pairs)
        agreement[model] = {"agreement with fp32, %": _compute_agreement(labels, fp32_labels)}
    _write_metrics(table, "gpu")
    _write_metrics(agreement, "gpu-agreement")


def _write_metrics(table: results.Table, name: str) -> None:
    path = METRICS_DIR / f"speed/{name}.json"
    results.write_table(table, path, stance_models=DEFAULT_MODELS, seeds=[SEED])


def _compute_agreement(labels: list[str | None], expected: list[str | None]) -> float:
    return 100 * fmean(a == b for a, b in zip(labels, expected, strict=True))


def _measure_pair_rate(predictor: PairPredictor, pairs: Pairs) -> tuple[float, list[str | None]]:
    """Return the pairs/s of `predict_pairs`, and the predicted labels."""
    start = perf_counter()
    stances = predictor.predict_pairs(pairs)
    return len(pairs) / (perf_counter() - start), [stance.label for stance in stances]


def _measure_baseline_rate(baseline: PipelineBaseline, workload: Workload) -> float:
    texts = sample_texts(workload.text_type, workload.text_count)
    targets = sample_targets(min(workload.target_count, MAX_BASELINE_TARGETS))
    return _measure_pair_rate(baseline, list(product(texts, targets)))[0]


def _measure_pipe_rate(nlp: Language, workload: Workload) -> float:
    """Return the pairs/s of `nlp.pipe`. This sets the detector's `targets`."""
    get_detector(nlp).targets = sample_targets(workload.target_count)
    docs = nlp.pipe(sample_texts(workload.text_type, workload.text_count))
    return workload.text_count * workload.target_count / measure_seconds(exhaust_iterable, docs)


def _sample_warm_up_pairs() -> Pairs:
    return list(product(sample_texts("tweets", WARM_UP_PAIR_COUNT, offset=100), sample_targets(1)))


def _measure_baseline() -> ProcessMeasurements:
    candidates = [PipelineBaseline(dtype) for dtype in list_supported_dtypes()]
    baseline = select_fastest_baseline(candidates, (12, 24, 48), _sample_warm_up_pairs())
    print(f"The baseline runs in {baseline.dtype}, with batch size {baseline.batch_size}.")
    rates = {
        workload.name: _measure_baseline_rate(baseline, workload) for workload in BASELINE_WORKLOADS
    }
    return ProcessMeasurements(rates, {}, {"peak memory, GB": get_peak_memory_bytes() / 1e9})


def _measure_detector(model: str) -> ProcessMeasurements:
    nlp = load_evaluation_pipeline(model)
    detector = get_detector(nlp)
    detector.predict_pairs(_sample_warm_up_pairs())
    rates = {
        workload.name: _measure_pipe_rate(nlp, workload)
        for workload in [*WORKLOADS, LARGE_WORKLOAD]
    }
    pairs = list(product(sample_texts("tweets", 100, offset=100), sample_targets(10)))
    rates["100 other tweets × 10, `predict_pairs`"], _ = _measure_pair_rate(detector, pairs)
    latency = _measure_latency(nlp)
    return ProcessMeasurements(
        rates, {}, latency | {"peak memory, GB": get_peak_memory_bytes() / 1e9}
    )


def _measure_latency(nlp: Language) -> dict[str, float]:
    """Return the milliseconds of `doc._.stance` for a Doc's first target, and for its second."""
    get_detector(nlp).targets = []
    targets = sample_targets(2)
    latency = {}
    for text_type in ("tweets", "comments"):
        docs = map(nlp, sample_texts(text_type, 100, offset=200))
        seconds = [[measure_seconds(doc._.stance, target) for target in targets] for doc in docs]
        first, second = 1000 * np.array(seconds).T
        latency[f"{text_type} p50, ms"] = float(np.median(first))
        latency[f"{text_type} p95, ms"] = float(np.percentile(first, 95))
        latency[f"{text_type} second target, ms"] = float(np.median(second))
    return latency


def _measure_rate_without_early_exit(model: str) -> ProcessMeasurements:
    nlp = load_evaluation_pipeline(model, early_exit=False)
    detector = get_detector(nlp)
    detector.predict_pairs(_sample_warm_up_pairs())
    rates, flop_rates = {}, {}
    for workload in WORKLOADS:
        rate = rates[workload.name] = _measure_pipe_rate(nlp, workload)
        seconds = workload.text_count * workload.target_count / rate
        flop_rates[workload.name] = _count_linear_flops(detector.shim.network, workload) / seconds
    return ProcessMeasurements(rates, flop_rates, {})


def _measure_peak_flop_rate(dtype: torch.dtype) -> float:
    """Return the maximum FLOP/s over ten large matrix multiplications in `dtype`."""
    matrix = torch.randn(MATRIX_SIZE, MATRIX_SIZE, dtype=dtype)
    return 2 * MATRIX_SIZE**3 / min(measure_seconds(torch.mm, matrix, matrix) for _ in range(10))


def _count_linear_flops(network: StanceNetwork, workload: Workload) -> int:
    """Return the FLOPs of the encoder's linear layers, to which the peak FLOP/s applies.

    The last layer computes queries, keys and values for all tokens, and the rest only for outputs.
    """
    targets = sample_targets(workload.target_count)
    texts = sample_texts(workload.text_type, workload.text_count)
    encodings = network.query_encoder.encode_queries([Query(text, targets) for text in texts])
    sequences, _ = network.query_encoder.build_sequences(encodings)
    config = network.encoder.config
    assert isinstance(config, FastEncoderConfig)
    qkv_flops = 6 * config.hidden_size**2
    output_flops = 2 * config.hidden_size * (config.hidden_size + 2 * config.intermediate_size)
    token_flops = config.num_hidden_layers * (qkv_flops + output_flops) - output_flops
    return sum(
        len(sequence) * token_flops + len(sequence.output_indices or ()) * output_flops
        for sequence in sequences
    )


if __name__ == "__main__":
    run_app(app)
