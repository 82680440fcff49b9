"""The time and peak memory of each command on a small and a large input, startup included."""

import shlex
import tempfile
from collections import defaultdict
from contextlib import chdir
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd

from benchmarks.speed.timing import call_function_in_subprocess, measure_python_process
from benchmarks.workloads import SEED
from spacy_stance.datasets.sources import HELD_OUT_SOURCES, read_rows
from spacy_stance.datasets.stance_benchmarks import read_argq
from spacy_stance.workflows import METRICS_DIR, RAW_DIR, create_app, results, run_app

MODEL = "fast"
TEXT_COMMANDS = {
    "`predict`": "predict tweets.csv -o stances.xlsx",
    "`rate`": "rate tweets.csv -o ratings.csv",
    "`discover`": "discover tweets.csv -o topics.csv",
    "`discover --claims`": "discover arguments.csv --claims -o claims.csv",
    "`evaluate`": "evaluate tweets.csv",
    "`adapt`": "adapt tweets.csv -o adapted",
    "`train`": "train tweets.csv -o trained",
}
"""The commands that run a model, by row name."""
SAMPLE_COMMAND = "sample results.csv -n {size} --stratify party -o labels.csv"
STUDY_COMMANDS = {
    "`sample --extend`": "sample results.csv --extend labels.csv -n {size} -o more-labels.xlsx",
    "`agreement`": "agreement labels.csv second-labels.csv -o adjudication.xlsx",
    "`report --export`": "report results.csv --labels labels.csv --by party --time date "
    "--cluster author --no-evidence --export rows.csv -o report.html",
}
"""The commands that read a labelled sample, by row name."""
MAX_SAMPLE_SIZE = 2000
STANCES = np.array(["favor", "against", "neutral"])
POST = 'Post {}: they call it "clean", but I don’t see how coal can be, whatever the mine says.'
SECONDS_IN_TWO_YEARS = 2 * 365 * 86_400

app = create_app()


@app.command()
def main(
    text_counts: tuple[int, int] = (60, 600), row_counts: tuple[int, int] = (5000, 500_000)
) -> None:
    """Time the commands that run a model on TEXT_COUNTS texts, and others on ROW_COUNTS rows."""
    table: dict[str, dict[str, float]] = defaultdict(dict)
    table["`download`"]["small, s"], _ = _measure_command(f"download {MODEL} humor/{MODEL}")
    for size, text_count, row_count in zip(
        ("small", "large"), text_counts, row_counts, strict=True
    ):
        with tempfile.TemporaryDirectory() as directory:
            # A subprocess inherits its parent's peak memory, so this process holds no input.
            call_function_in_subprocess(write_texts, Path(directory), text_count)
            call_function_in_subprocess(write_results, Path(directory), row_count)
            with chdir(directory):
                measurements = {
                    name: _measure_command(f"{command} --model {MODEL}")
                    for name, command in TEXT_COMMANDS.items()
                } | _measure_study_commands(min(row_count // 25, MAX_SAMPLE_SIZE))
        for name, (seconds, peak_gb) in measurements.items():
            table[name] |= {f"{size}, s": seconds, f"{size}, peak GB": peak_gb}
    path = METRICS_DIR / "speed/commands.json"
    results.write_table(table, path, stance_models=[MODEL], humor_models=[MODEL], seeds=[SEED])


def write_texts(directory: Path, text_count: int) -> None:
    """Write `text_count` labelled election tweets, and as many arguments, to `directory`."""
    random = Random(SEED)
    tweets = random.sample(read_rows(RAW_DIR, HELD_OUT_SOURCES["election2020-trump"]), text_count)
    pd.DataFrame(tweets)[["text", "target", "label"]].to_csv(directory / "tweets.csv", index=False)
    arguments = random.sample(read_argq(RAW_DIR, "dev"), text_count)
    pd.DataFrame(arguments)[["text"]].to_csv(directory / "arguments.csv", index=False)


def write_results(directory: Path, row_count: int) -> None:
    """Write `row_count` synthetic results to `directory`, with groups, times and authors."""
    rng = np.random.default_rng(SEED)
    scores = rng.dirichlet([0.4, 0.4, 0.4], row_count).round(6)
    offsets = pd.to_timedelta(rng.integers(SECONDS_IN_TWO_YEARS, size=row_count), unit="s")
    columns = {
        "text": map(POST.format, range(row_count)),
        "party": rng.choice(list("ABCDEFGH"), row_count),
        "date": pd.Timestamp("2023-01-01") + offsets,
        "author": map("user{}".format, rng.integers(row_count // 5, size=row_count)),
        "target": np.resize(["coal", "nuclear power"], row_count),
        "stance": STANCES[scores.argmax(axis=1)],
        **{f"p_{stance}": scores[:, index] for index, stance in enumerate(STANCES)},
        "stance_relevance": 0.9,
        "input_row": np.arange(row_count) + 1,
    }
    pd.DataFrame(columns).to_csv(directory / "results.csv", index=False)


def _measure_study_commands(sample_size: int) -> dict[str, tuple[float, float]]:
    measurements = {"`sample`": _measure_command(SAMPLE_COMMAND.format(size=sample_size))}
    sample, rng = pd.read_csv("labels.csv"), np.random.default_rng(SEED)
    for path in ("labels.csv", "second-labels.csv"):
        sample.assign(label=rng.choice(STANCES, len(sample))).to_csv(path, index=False)
    return measurements | {
        name: _measure_command(command.format(size=sample_size))
        for name, command in STUDY_COMMANDS.items()
    }


def _measure_command(command: str) -> tuple[float, float]:
    return measure_python_process("-m", "spacy_stance.cli", *shlex.split(command))


if __name__ == "__main__":
    run_app(app)
