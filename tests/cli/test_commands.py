"""The commands end to end: output, usage errors, interrupts, `--version` and `--help`."""

import json
import runpy
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest

from spacy_stance.cli import terminal
from tests.cli.runner import run_cli
from tests.jobs.stub_pipeline import SPANISH, annotate_sample, read_csv, write_csv, write_posts


@pytest.mark.usefixtures("keywords")
def test_predict_sample_evaluate_and_report_run_end_to_end():
    write_posts("posts.csv", 90)
    assert (
        "Wrote 180 rows" in run_cli("predict posts.csv --target coal -t tea -o results.xlsx").stdout
    )
    assert "Wrote 60 rows" in run_cli("sample results.xlsx -n 60 --seed 1 -o labels.csv").stdout
    annotate_sample("labels.csv")
    assert "Most confident errors" in run_cli("evaluate labels.csv --model fast").stdout
    scores = json.loads(run_cli("evaluate labels.csv --json").stdout)
    assert (set(scores["by_target"]), scores["overall"]["rows"]) == ({"coal", "tea"}, 60)
    error_count = sum("saw" in row["text"] for row in read_csv("labels.csv"))
    assert scores["confusion"]["favor"]["neutral"] == error_count
    assert "raw model counts" in run_cli("report results.xlsx -o raw.html").stdout
    run_cli("report results.xlsx --labels labels.csv --by party --time date -o report.html")
    assert "Shares are corrected" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("keywords")
def test_predict_text_prints_markup_and_escape_codes_literally():
    output = run_cli("predict --text 'I love it' -t '[/bold] :smile: \x1b[2J' --humor").stdout
    assert "[/bold] :smile: \ufffd[2J" in output
    assert "favor" in output.split("[2J")[1]
    assert "controversy" in output


def test_predict_and_evaluate_pass_the_context_to_the_model(keywords):
    write_csv("posts.csv", [["text", "q", "label"], ["Yes", "tea", "pro"]])
    assert "relevance" in run_cli("predict --text Yes -t coal --about tea").stdout
    for number, option in enumerate(["--about tea", "--about-column q"]):
        run_cli(f"predict posts.csv -t coal -o {number}.csv {option}")
        run_cli(f"evaluate posts.csv -t coal {option}")
    assert keywords.predicted_pairs == [("About tea: Yes", "coal")] * 5


def test_predict_prints_warning_for_skipped_languages(keywords):
    keywords.is_english_only = True
    write_csv("posts.csv", [["text"], [SPANISH], ["I love it"]])
    output = run_cli("predict posts.csv -t coal -o out.csv --humor").stdout
    assert "Rows by language: es 1, en 1." in output
    assert "1 row(s) are in an unsupported language, and have no humor rating" in output
    assert "--model auto" in output
    output = run_cli(f"predict --text '{SPANISH}' -t coal --humor").stdout
    assert "(es). For other languages, use --model auto." in output
    assert "No humor rating" in output


@pytest.mark.usefixtures("keywords")
def test_predict_prints_progress_and_row_counts(monkeypatch):
    monkeypatch.setattr(terminal, "LOG_INTERVAL_SECONDS", -1)
    write_csv("posts.csv", [["id", "text"], [0, ""], *([i, f"={i}"] for i in range(1, 101))])
    result = run_cli("predict posts.csv -t coal -o out.csv")
    assert "100 of 100" in result.stderr
    assert "pairs/s" in result.stderr
    assert "1 row(s) have no text" in result.stdout
    assert "100 row(s) have a cell that a spreadsheet would evaluate" in result.stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict", "Give a file"),
        ("predict posts.csv -o out.csv", "--target"),
        ("predict none.csv -t a -o out.csv", "no file none.csv"),
        ("predict posts.csv -t a -o out.csv --model none", "no saved pipeline"),
        ("predict posts.csv -t a -o out.csv --workers 2", "Set --ray"),
        ("predict posts.csv --text a -t a", "no file"),
        ("predict --text ' ' -t a", "--text is empty"),
        ("predict --text a -t a --about-column q", "no file, column"),
        ("predict posts.csv -t a -o a.csv --about-column q", "--about-column"),
        ("predict posts.csv -t a -o a.csv --output b.csv", "--output takes one value"),
        ("report a.csv -o a.html --time a --time=b", "--time takes one value"),
        ("predict posts.csv -t a -o a.csv --output-format jsonl", "--output -"),
        ("predict - -t a -o -", "standard input is empty"),
        ("sample posts.csv -o out.csv", "no column called 'stance'"),
        ("sample posts.csv -o out.csv -n 0", "--size must be from 1"),
        ("evaluate posts.csv --label-map 0", "0=against"),
    ],
)
def test_invalid_usage_exits_with_an_error_message(command, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_posts("posts.csv", 3)
    result = run_cli(command)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.usefixtures("keywords")
def test_predict_writes_only_results_to_stdout():
    result = run_cli(
        "predict - --format jsonl -t a -o - --output-format jsonl", '{"text": "love é"}'
    )
    assert json.loads(result.stdout)["stance"] == "favor"
    assert "Wrote 1 rows to standard output" in result.stderr
    run_cli("predict - -t a -o out.csv", "text\nhate\n")
    assert read_csv("out.csv")[0]["stance"] == "against"
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "out.csv.meta.json"]


def test_command_exits_on_an_interrupt_that_a_library_suppresses(keywords, monkeypatch):
    def load_and_suppress_interrupt(*_, device):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        for _ in range(500):
            time.sleep(0.01)
        return keywords.load(device=device)

    monkeypatch.setattr("spacy_stance.jobs.model.load_pipeline", load_and_suppress_interrupt)
    write_posts("posts.csv", 3)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    result = run_cli("predict posts.csv -t a -o out.csv")
    assert signal.signal(signal.SIGINT, previous_handler) is signal.default_int_handler
    assert (result.exit_code, keywords.predicted_pairs) == (130, [])


def test_version_option_prints_the_package_version():
    assert run_cli("--version").stdout == f"spacy-stance {version('spacy-stance')}\n"


def test_help_imports_no_heavy_dependency():
    command = [sys.executable, "-X", "importtime", "-m", "spacy_stance.cli", "predict", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"spacy", "torch", "numpy", "pyarrow", "matplotlib"}


@pytest.mark.usefixtures("keywords")
def test_coverage_benchmark_reports_high_coverage_on_results(root, capsys):
    rows = [[f"I {('love', 'hate')[i % 2]} {i}", ("pro", "con")[i % 3 % 2]] for i in range(90)]
    write_csv("posts.csv", [["text", "gold"], *rows])
    run_cli("predict posts.csv -t coal -o results.csv")
    runpy.run_path(str(root / "benchmarks/accuracy/coverage.py"))["main"](
        Path("results.csv"), [30], 50
    )
    assert float(capsys.readouterr().out.split("coal")[1].split()[0]) > 85
