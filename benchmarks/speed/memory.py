"""Peak memory of each pretrained model while `nlp.pipe` processes 100,000 distinct texts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from math import isqrt
from random import Random

from benchmarks.speed.timing import call_function_in_subprocess, get_peak_memory_bytes
from benchmarks.workloads import SEED, sample_texts
from spacy_stance.workflows import METRICS_DIR, results
from spacy_stance.workflows.evaluation import load_evaluation_pipeline

MODELS = [
    ("stance_detector", "fast"),
    ("stance_detector", "base"),
    ("humor_rater", "fast"),
    ("stance_detector", "multilingual"),
    ("humor_rater", "base"),
    ("stance_detector", "large"),
]
"""The models to measure, in order of running time. The table is written after each model."""
TEXT_COUNTS = (1_000, 10_000, 100_000)
FULL_TWEET_FRACTION = 0.02


def generate_short_texts(count: int) -> Iterator[str]:
    """Yield `count` distinct texts: `FULL_TWEET_FRACTION` are tweets, the rest word pairs."""
    rng = Random(SEED)
    tweets = sample_texts("tweets", count)
    word_counts = Counter(word for tweet in tweets for word in tweet.split() if word.isalpha())
    words = [word for word, _ in word_counts.most_common(isqrt(count) + 1)]
    word_pairs = rng.sample(list(product(words, repeat=2)), count)
    for tweet, word_pair in zip(tweets, word_pairs, strict=True):
        yield tweet if rng.random() < FULL_TWEET_FRACTION else " ".join(word_pair)


def measure_peak_memory(factory: str, model: str, text_count: int) -> dict[str, float]:
    """Return the peak GB of `model` as a `factory` pipe at `TEXT_COUNTS`, up to `text_count`."""
    if factory == "stance_detector":
        nlp = load_evaluation_pipeline(model, targets=["coal"])
    else:
        nlp = load_evaluation_pipeline(model, factory)
    return {
        f"peak after {count:,} texts, GB": get_peak_memory_bytes() / 1e9
        for count, _ in enumerate(nlp.pipe(generate_short_texts(text_count)), 1)
        if count in TEXT_COUNTS
    }


def main() -> None:
    """Write the peak memory of each of `MODELS`."""
    table = {}
    measured_models = defaultdict(list)
    for factory, model in MODELS:
        call_function_in_subprocess(
            measure_peak_memory, factory, model, 1
        )  # caches any int8 export
        table[f'`{factory}`, `"{model}"`'] = call_function_in_subprocess(
            measure_peak_memory, factory, model, TEXT_COUNTS[-1]
        )
        measured_models[factory].append(model)
        results.write_table(
            table,
            METRICS_DIR / "speed/memory.json",
            stance_models=measured_models["stance_detector"],
            humor_models=measured_models["humor_rater"],
            seeds=[SEED],
        )


if __name__ == "__main__":
    main()
