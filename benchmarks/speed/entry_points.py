"""End-to-end times of the Python API and of the command line."""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import pandas as pd
import polars as pl

from benchmarks.speed.timing import exhaust_iterable, measure_python_process, measure_seconds
from benchmarks.workloads import SEED, sample_targets, sample_texts
from spacy_stance import analysis
from spacy_stance.datasets.sources import UNLABELLED_SOURCES, read_texts
from spacy_stance.workflows import METRICS_DIR, RAW_DIR, create_app, results, run_app

MODEL = "fast"
TARGET = "Donald Trump"
WARM_UP_TEXT_COUNT = 20
PIPE_PROGRAM = """
import csv, sys, spacy
nlp = spacy.blank("en")
nlp.add_pipe("stance_detector", config={"pretrained": sys.argv[2], "targets": sys.argv[3:]})
for doc in nlp.pipe(row["text"] for row in csv.DictReader(open(sys.argv[1], encoding="utf-8"))):
    pass
"""

app = create_app()


@app.command("api")
def measure_api(small_count: int = 200, large_count: int = 2000) -> None:
    """Time the functions of `spacy_stance.analysis` beside `nlp.pipe`, on two sets of tweets.

    Each time includes loading the model, as a user's call does.
    """
    tweets = set(read_texts(RAW_DIR, UNLABELLED_SOURCES["tweeteval"]))
    # Sorting by the reversed text keeps tweets with a common prefix, such as "@user", apart.
    pool = iter(sorted(tweets, key=lambda text: text[::-1])[::7])
    _measure_api_calls(list(islice(pool, WARM_UP_TEXT_COUNT)))
    table: dict[str, dict[str, float]] = defaultdict(dict)
    for count in (small_count, large_count):
        for name, seconds in _measure_api_calls(list(islice(pool, count))).items():
            table[name][f"{count:,} tweets, s"] = seconds
    path = METRICS_DIR / "speed/api.json"
    results.write_table(table, path, stance_models=[MODEL], humor_models=[MODEL])


@app.command("cli")
def measure_cli(model: str = MODEL, tweet_count: int = 10_000) -> None:
    """Time `spacy-stance predict` beside `nlp.pipe`, and again on ten times as many tweets."""
    [target] = sample_targets(1)
    table = {}
    with tempfile.TemporaryDirectory() as directory:
        for count in (tweet_count, 10 * tweet_count):
            input_path = _write_texts(
                Path(directory, f"{count}.csv"), sample_texts("tweets", count)
            )
            options = ["-t", target, "--model", model, "-o", f"{directory}/{count}-results.csv"]
            commands = {"`predict`": ["-m", "spacy_stance.cli", "predict", input_path, *options]}
            if count == tweet_count:
                commands = {
                    "`nlp.pipe`": ["-c", PIPE_PROGRAM, input_path, model, target]
                } | commands
            for name, arguments in commands.items():
                seconds, peak_gb = measure_python_process(*arguments)
                row = {"pairs/s": count / seconds, "peak memory, GB": peak_gb}
                table[f"{name}, {count:,} tweets"] = row
    path = METRICS_DIR / f"speed/cli-{model}.json"
    results.write_table(table, path, stance_models=[model], seeds=[SEED])


def _write_texts(path: Path, texts: list[str]) -> str:
    """Write a CSV file with a "text" column, and return its path as a command-line argument."""
    pd.DataFrame({"text": texts}).to_csv(path, index=False)
    return str(path)


def _measure_api_calls(tweets: list[str]) -> dict[str, float]:
    # A subprocess inherits its parent's peak memory, so the other commands must not import torch.
    from spacy_stance.workflows.evaluation import load_evaluation_pipeline

    frame, polars_frame = pd.DataFrame({"text": tweets}), pl.DataFrame({"text": tweets})
    with tempfile.TemporaryDirectory() as directory:
        posts = _write_texts(Path(directory, "posts.csv"), tweets)
        stances, ratings = Path(directory, "stances.csv"), Path(directory, "ratings.csv")
        calls: dict[str, Callable[[], object]] = {
            "stance: `nlp.pipe`": lambda: exhaust_iterable(
                load_evaluation_pipeline(MODEL, targets=[TARGET]).pipe(tweets)
            ),
            "`predict`, a file": lambda: analysis.predict(posts, stances, TARGET, model=MODEL),
            "`predict`, pandas": lambda: analysis.predict(frame, targets=TARGET, model=MODEL),
            "`predict`, Polars": lambda: analysis.predict(
                polars_frame, targets=TARGET, model=MODEL
            ),
            "`predict` with `about`": lambda: analysis.predict(
                frame, targets=TARGET, model=MODEL, about="the election"
            ),
            "`pilot`, of 200": lambda: analysis.pilot(posts, targets=TARGET, model=MODEL),
            "`sample`, of 200": lambda: analysis.sample(stances, Path(directory, "sample.xlsx")),
            "`compare`": lambda: analysis.compare(stances),
            "humor: `nlp.pipe`": lambda: exhaust_iterable(
                load_evaluation_pipeline(MODEL, "humor_rater").pipe(tweets)
            ),
            "`rate`, a file": lambda: analysis.rate(posts, ratings, model=MODEL),
            "`rate` with evidence": lambda: analysis.rate(frame, model=MODEL, evidence=True),
        }
        return {name: measure_seconds(call) for name, call in calls.items()}


if __name__ == "__main__":
    run_app(app)
