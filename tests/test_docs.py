"""Runs the examples in the README and the manual."""

import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from spacy_stance.cli import app

pytestmark = pytest.mark.usefixtures("no_export")


def read_code_blocks(path):
    return re.findall(r"```(python|sh)\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)


def run_commands(code):
    commands = [shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()]
    for _, *arguments in (words for words in commands if words[:1] == ["spacy-stance"]):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output


def run_examples(path):
    namespace = {}
    for language, code in read_code_blocks(path):
        run_commands(code) if language == "sh" else exec(code, namespace)
    return namespace


@pytest.mark.parametrize("page", ["README.md", "docs/quickstart.md", "docs/guides/stance.md"])
def test_examples_print_documented_output(root, page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("posts.csv").write_text("text\nCoal is killing us.\n")
    run_examples(root / page)
    expected = re.findall(r"print\(.*\)  # (.*)", (root / page).read_text(encoding="utf-8"))
    assert [line for line in capsys.readouterr().out.splitlines() if line] == expected != []


def test_demo_prints_expected_labels(root, capsys):
    runpy.run_path(str(root / "examples/demo.py"))
    labels = re.findall(r"(favor|against|neutral) +\d+%", capsys.readouterr().out)
    assert labels == ["favor", "against", "favor", "against", "favor", "neutral"]


# pandas calls python-calamine with a deprecated default.
@pytest.mark.filterwarnings("ignore:The default load_merged_cells:DeprecationWarning")
def test_study_guide_estimates_group_difference(root, stance_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "spacy_stance.jobs.model.load_pipeline", lambda *_, device: spacy.load(stance_model)
    )
    (directory := Path("assets/raw/sem16")).mkdir(parents=True)
    labels = [("love", "FAVOR", "POSITIVE"), ("hate", "AGAINST", "NEGATIVE")] * 110
    lines = [f"we {verb} tea {n} #SemST\t{a}\t{b}" for n, (verb, a, b) in enumerate(labels)]
    table = "\n".join(["Tweet\tStance\tSentiment", *lines])
    (directory / "testdata-taskB-all-annotations.txt").write_text(table)
    favor = run_examples(root / "docs/guides/study.md")["differences"].iloc[0]
    assert (favor["target"], favor["value"], favor["versus"]) == ("tea", "negative", "positive")
    assert -1 <= favor["difference"] < favor["high"] < -0.9
    assert Path("report.figures/stance-on-tea-by-tone.pdf").exists()


def test_training_guide_writes_labelled_corpora(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, code in read_code_blocks(root / "docs/guides/training.md"):
        if language == "python":
            exec(code, {})
    vocab = spacy.blank("en").vocab
    opinion, fact = spacy.tokens.DocBin().from_disk("train.spacy").get_docs(vocab)
    [joke] = spacy.tokens.DocBin().from_disk("humor.spacy").get_docs(vocab)
    assert opinion._.stances["coal"]["label"] == "against"
    assert fact._.stances["coal"]["relevance"] == 1
    assert joke._.humor_scores["rating"] == 2.1


def test_documented_low_level_functions_are_importable(root):
    text = (root / "docs/reference/commands.md").read_text(encoding="utf-8")
    paths = re.findall(r"^\| `([\w.]+)\(.*\)` \|", text, re.MULTILINE)
    names = [pkgutil.resolve_name(f"spacy_stance.{path}").__name__ for path in paths]
    assert names == [path.rpartition(".")[2] for path in paths] != []


def test_documented_source_paths_exist(root):
    text = " ".join(page.read_text(encoding="utf-8") for page in (root / "docs").rglob("*.md"))
    paths = {path.removeprefix("spacy_stance/") for path in re.findall(r"`([\w/]+\.py)`", text)}
    assert paths and [path for path in paths if not (root / "spacy_stance" / path).exists()] == []
