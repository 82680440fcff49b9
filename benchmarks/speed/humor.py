"""Throughput of the pretrained humor raters."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from spacy.language import Language
from transformers import pipeline

from benchmarks.baselines import list_supported_dtypes
from benchmarks.detectors import DEFAULT_MODELS
from benchmarks.speed.timing import (
    call_function_in_subprocess,
    exhaust_iterable,
    get_peak_memory_bytes,
    measure_seconds,
)
from benchmarks.workloads import SEED, sample_targets, sample_texts
from spacy_stance.datasets.hahackathon import read_hahackathon
from spacy_stance.models.humor.heads import CalibratedHead
from spacy_stance.models.humor.network import HumorNetwork
from spacy_stance.pipeline.humor.rater import HumorRater
from spacy_stance.workflows import METRICS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.evaluation import load_evaluation_pipeline

WARM_UP_TEXT_COUNT = 32
TWEET_COUNT = 300
GPU_TWEET_COUNT = 1900

app = create_app()


@app.command("components")
def measure_components(
    model: str = "base",
    output: Path = METRICS_DIR / "speed/humor-components.json",
    text_count: int = 64,
    repeats: int = 3,
) -> None:
    """Time a rater, its encoder, its head and a Hugging Face pipeline on the same backbone.

    The texts are from HaHackathon's dev set.
    """
    texts = [row.text for row in read_hahackathon(RAW_DIR, "dev")[:text_count]]
    nlp = load_evaluation_pipeline(model, "humor_rater")
    rater = nlp.get_pipe("humor_rater")
    assert isinstance(rater, HumorRater)
    network = rater.shim.network
    assert isinstance(network, HumorNetwork)
    sequences = network.prepare_batch(texts).items
    with torch.no_grad():
        batches = [
            vectors.split([len(sequences[index]) for index in indices])
            for indices, vectors in network.engine.encode_batches(sequences)
        ]
    head = network.members[0]
    assert isinstance(head, CalibratedHead)
    calls: dict[str, Callable[[], object]] = {
        f"`nlp.pipe`, {network.engine.precision}": lambda: exhaust_iterable(nlp.pipe(texts)),
        "encoder only": lambda: exhaust_iterable(network.engine.encode_batches(sequences)),
        "head only": lambda: [head.apply_to_vectors(batch, "auto") for batch in batches],
    }
    seconds = {name: _measure_min_seconds(call, repeats) for name, call in calls.items()}
    seconds |= _measure_baseline_seconds(network.spec.settings["encoder"], texts)
    table = {name: {"texts/s": len(texts) / elapsed} for name, elapsed in seconds.items()}
    results.write_table(table, output, humor_models=[model])


@app.command("pipelines")
def measure_pipelines() -> None:
    """Time each rater on tweets: alone, and with the detector of the same name on ten targets."""
    results.write_table(
        {model: call_function_in_subprocess(_measure_pipeline, model) for model in DEFAULT_MODELS},
        METRICS_DIR / "speed/humor-pipelines.json",
        stance_models=DEFAULT_MODELS,
        humor_models=DEFAULT_MODELS,
        seeds=[SEED],
    )


@app.command("gpu")
def measure_gpu() -> None:
    """Time each rater on tweets, on one CUDA GPU."""
    table = {}
    for model in DEFAULT_MODELS:
        nlp = load_evaluation_pipeline(model, "humor_rater", device="cuda")
        exhaust_iterable(nlp.pipe(sample_texts("comments", 64)))
        table[model] = {"tweets/s": _measure_tweet_rate(nlp, GPU_TWEET_COUNT)}
    path = METRICS_DIR / "speed/humor-gpu.json"
    results.write_table(table, path, humor_models=DEFAULT_MODELS, seeds=[SEED])


def _measure_pipeline(model: str) -> dict[str, float]:
    nlp = load_evaluation_pipeline(model, "humor_rater")
    row = {
        "rater, tweets/s": _measure_tweet_rate(nlp, TWEET_COUNT),
        "rater peak memory, GB": get_peak_memory_bytes() / 1e9,
    }
    config = {"pretrained": model, "targets": sample_targets(10), "language": "en"}
    nlp.add_pipe("stance_detector", config=config)
    return row | {
        "both pipes, tweets/s": _measure_tweet_rate(nlp, TWEET_COUNT, offset=TWEET_COUNT),
        "both pipes peak memory, GB": get_peak_memory_bytes() / 1e9,
    }


def _measure_tweet_rate(nlp: Language, count: int, offset: int = 0) -> float:
    exhaust_iterable(nlp.pipe(sample_texts("tweets", WARM_UP_TEXT_COUNT)))
    docs = nlp.pipe(sample_texts("tweets", count, WARM_UP_TEXT_COUNT + offset))
    return count / measure_seconds(exhaust_iterable, docs)


def _measure_baseline_seconds(backbone: str, texts: list[str]) -> dict[str, float]:
    """Time a Hugging Face pipeline on batches sorted by length, in bf16 if the CPU supports it."""
    dtype = str(list_supported_dtypes()[-1]).removeprefix("torch.")
    classify = pipeline("text-classification", backbone, dtype=dtype, device="cpu")
    return {
        f"Hugging Face, {dtype}, sorted batches of {batch_size}": _measure_min_seconds(
            partial(classify, sorted(texts, key=len), batch_size=batch_size), repeats=1
        )
        for batch_size in (8, 32)
    }


@torch.no_grad()
def _measure_min_seconds(call: Callable[[], object], repeats: int) -> float:
    """Return the minimum over one warm-up call and `repeats` further calls."""
    return min(measure_seconds(call) for _ in range(1 + repeats))


if __name__ == "__main__":
    run_app(app)
