"""Throughput and peak memory of `predict` on each file format, with a stub for the model.

Each job validates its input, saves its progress and writes its results. Either the input or the
output is CSV. Language detection is stubbed too, because its cost does not depend on the format.
Each measurement has its own process, and imports are local so that they do not raise its peak.
"""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.speed.timing import (
    call_function_in_subprocess,
    exhaust_iterable,
    get_peak_memory_bytes,
)
from spacy_stance.records import Stance

FORMATS = ["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "csv.gz", "jsonl.zst"]
POST = 'Post {}: they call it "clean", but I don’t see how coal can be, whatever the mine says.'


class StubDetector:
    """A stance detector that returns a constant prediction."""

    labels = ("favor", "against", "neutral")
    model_id = "stub"
    encoder_name = None
    has_relevance = True
    is_english_only = False
    stance = Stance.from_scores("coal", {"favor": 0.1, "against": 0.7, "neutral": 0.2}, 0.9)

    def check_target(self, target: str) -> None:
        """Accept any `target`."""

    def check_context(self, context: str) -> None:
        """Accept any `context`."""

    def predict_pairs(self, pairs: Sequence[tuple[str, str]], **options: object) -> list[Stance]:
        """Return `stance` for each of `pairs`, ignoring `options`."""
        return [self.stance] * len(pairs)


def write_posts(path: Path, row_count: int) -> None:
    """Write `row_count` rows of an id, a text and a date to `path`."""
    from spacy_stance.tables import write_table

    rows = [[index, POST.format(index), "2024-03-14"] for index in range(row_count)]
    write_table(path, ["id", "text", "date"], rows)


def measure_job(input_path: Path, output_path: Path) -> dict[str, float]:
    """Time `predict` from `input_path` to `output_path`, excluding the imports."""
    from spacy_stance.analysis import predict
    from spacy_stance.jobs.predictor import Predictor
    from spacy_stance.jobs.run import Summary

    predictor = Predictor("stub", SimpleNamespace(meta={}), StubDetector(), language="en")
    with patch("spacy_stance.jobs.run.load_model", return_value=predictor):
        start, cpu_start = time.perf_counter(), time.process_time()
        summary = predict(input_path, output_path, "coal")
    assert isinstance(summary, Summary)
    row_count = summary.counts.output_rows
    return {
        "rows/s": row_count / (time.perf_counter() - start),
        "rows/CPU s": row_count / (time.process_time() - cpu_start),
        "peak memory, MB": get_peak_memory_bytes() / 1e6,
    }


def measure_read_memory(path: Path) -> float:
    """Return the MB by which reading every row of `path` raises the peak memory."""
    from spacy_stance.tables import open_table

    initial_peak = get_peak_memory_bytes()
    exhaust_iterable(open_table(path).rows())
    return (get_peak_memory_bytes() - initial_peak) / 1e6


def compare_formats(directory: Path, row_count: int) -> dict[str, dict[str, float]]:
    """Measure each format as input and as output, on `row_count` rows written to `directory`."""
    row_counts = (row_count // 4, row_count)
    for count in row_counts:
        for extension in FORMATS:
            call_function_in_subprocess(write_posts, directory / f"{count}.{extension}", count)
    conversions = [(name, "csv") for name in FORMATS] + [("csv", name) for name in FORMATS[1:]]
    table = {}
    for input_format, output_format in conversions:
        small, large = (
            call_function_in_subprocess(
                measure_job,
                directory / f"{count}.{input_format}",
                directory / f"{count}-{input_format}.{output_format}",
            )
            for count in row_counts
        )
        large["peak memory on 1/4 of the rows, MB"] = small["peak memory, MB"]
        table[f"{input_format} to {output_format}"] = large
    return table


def compare_read_memory(directory: Path, row_count: int) -> dict[str, dict[str, float]]:
    """Compare CSV, which streams, with a workbook, which is loaded whole.

    Args:
        directory: The directory for the input files.
        row_count: The size of the smaller file. The larger one has five times as many rows.
    """
    table: dict[str, dict[str, float]] = {"csv": {}, "xlsx": {}}
    for extension, row in table.items():
        for count in (row_count, 5 * row_count):
            path = directory / f"read-{count}.{extension}"
            call_function_in_subprocess(write_posts, path, count)
            row[f"{count:,} rows, MB"] = call_function_in_subprocess(measure_read_memory, path)
    return table


def main(rows: int = 100_000) -> None:
    """Write both tables, for files of ROWS rows."""
    with tempfile.TemporaryDirectory() as directory:
        jobs = compare_formats(Path(directory), rows)
        reading = compare_read_memory(Path(directory), rows)

    from spacy_stance.workflows import METRICS_DIR, results

    results.write_table(jobs, METRICS_DIR / "speed/files.json")
    results.write_table(reading, METRICS_DIR / "speed/files-reading.json")


if __name__ == "__main__":
    import typer

    typer.run(main)
