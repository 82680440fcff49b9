"""The `rate` command, and the paraphrase, pilot and language options of `predict`."""

import json
from pathlib import Path
from unittest.mock import Mock

import pytest

from spacy_stance.cli.printers import format_duration
from tests.cli.runner import run_cli
from tests.jobs.stub_pipeline import SPANISH, read_csv, write_csv, write_posts

pytestmark = pytest.mark.usefixtures("keywords")


def test_rate_prints_a_summary():
    write_csv("posts.csv", [["text"], ["Fine. haha"], [SPANISH]])
    output = run_cli("rate posts.csv -o out.csv --evidence").stdout
    assert "1 distinct text(s) were scored" in output
    assert "1 row(s) are in an unsupported language, and have no humor rating" in output
    assert "--model auto" not in output
    assert read_csv("out.csv")[0]["humor_evidence"] == "haha"


def test_rate_accepts_stdin_or_a_single_text():
    piped = run_cli("rate - --format jsonl -o - --output-format jsonl", '{"text": "haha"}')
    assert json.loads(piped.stdout)["is_humor"] is True
    output = run_cli("rate --text 'Fine. [b]\x1b[2J' --evidence").stdout
    assert "[b]\ufffd[2J" in output.split("most offensive")[1]
    assert "No humor rating" in run_cli(f"rate --text '{SPANISH}'").stdout
    assert "Give a file" in run_cli("rate posts.csv").stderr


def test_predict_merges_targets_from_all_options(keywords):
    write_posts("posts.csv", 1)
    Path("targets.txt").write_text("wind\n")
    options = "-t 'a|b' --wordings 'coal | pits' --targets-file targets.txt"
    run_cli(f"predict posts.csv {options} -o out.csv")
    assert [row["target"] for row in read_csv("out.csv")] == ["a|b", "coal", "wind"]
    assert "pits" not in run_cli(f"predict --text hello {options}").stdout
    assert [target for _, target in keywords.predicted_pairs] == ["a|b", "coal", "pits", "wind"] * 2


def test_pilot_escapes_printed_texts_and_writes_no_file(keywords):
    predict_stance = keywords.predict_stance
    keywords.predict_stance = lambda text, target: predict_stance(f"{text} {target}", target)
    posts = 'text\n"[/b]\x1b[2J\nhi"\nI love it\n'
    output = run_cli(
        "predict - --format csv --wordings 'coal|love' -t tea --pilot 9 -o out.csv", posts
    ).stdout
    assert "2 random rows of 2" in output
    assert "The paraphrases disagree on 50% of the rows." in output
    assert "  - [/b]\ufffd[2J hi\n    (coal: neutral; love: favor)" in output
    assert "This target has no paraphrases" in output
    assert "The full run should take" in output
    assert list(Path().iterdir()) == []


def test_format_duration_selects_minutes_or_hours():
    assert list(map(format_duration, [5, 600, 9000])) == [
        "under 2 minutes",
        "about 10 minutes",
        "about 2.5 hours",
    ]


def test_predict_with_language_skips_detection_and_records_the_language(keywords):
    keywords.is_english_only = True
    write_csv("in.csv", [["text"], [SPANISH]])
    assert (
        "Rows by language: en 1."
        in run_cli("predict in.csv -t a --language en-US -o out.csv").stdout
    )
    assert read_csv("out.csv")[0]["stance"] == "neutral"
    assert (
        "changed since it was written: --language"
        in run_cli("predict in.csv -t a -o out.csv").stderr
    )


def test_predict_prints_a_detected_encoding_once_before_scoring(keywords, monkeypatch):
    Path("in.csv").write_bytes("text\nI love the café, it’s très bon\n".encode("cp1252"))
    assert run_cli("predict in.csv -t a -o out.csv").output.count("--encoding") == 1
    monkeypatch.setattr(keywords, "predict_pairs", Mock(side_effect=OSError))
    assert "--encoding" in run_cli("predict in.csv -t a -o other.csv").stderr
