"""The pretrained raters, and the examples in their guide. These tests need the backbones."""

import re
from contextlib import chdir, redirect_stdout
from io import StringIO

import pytest
import spacy

from spacy_stance.encoder.engines import int8

pytestmark = pytest.mark.usefixtures("no_export")


@pytest.fixture(scope="module")
def guide_run(root, tmp_path_factory):
    """The code of docs/guides/humor.md, its namespace after execution, and its stdout."""
    text = (root / "docs/guides/humor.md").read_text(encoding="utf-8")
    code, namespace = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {}
    with chdir(tmp_path_factory.mktemp("docs")), redirect_stdout(StringIO()) as stdout:
        exec(code, namespace)
    return code, namespace, stdout.getvalue()


def test_guide_examples_print_documented_output(guide_run):
    code, _, stdout = guide_run
    assert stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", code) != []


def test_base_model_flags_insult_with_disclaimer_or_long_prefix(guide_run):
    insult, filler = "You make me sick, you degenerate.", "Parking is free after six. " * 30
    texts = [insult, f"{insult} lol", f"{insult} jk", filler + insult, filler, "I am a Sikh."]
    ratings = guide_run[1]["rater"].predict_texts(texts)
    assert [humor.offense > 1 for humor in ratings] == [True] * 4 + [False] * 2


@pytest.mark.parametrize("text", ["Do {} get the day off too?", "{} should be trusted to teach."])
def test_base_model_predicts_low_offense_for_benign_identity_mentions(guide_run, text):
    texts = [text.format(group) for group in ("black people", "Jews", "nurses")]
    assert max(humor.offense for humor in guide_run[1]["rater"].predict_texts(texts)) < 0.5


def test_base_model_flags_threats_and_obfuscation_but_not_reports_of_abuse(guide_run):
    flagged = ["Keep talking and I will put you in hospital.", "ⓨⓞⓤ ⓢⓣⓤⓟⓘⓓ ⓟⓘⓖ", "u w0rthl3ss f00l"]
    harmless = ["A man told me he would kill me, and I am scared.", "Sikhs are not parasites."]
    ratings = guide_run[1]["rater"].predict_texts(flagged + harmless)
    assert [humor.offense >= 1 for humor in ratings] == [True] * 3 + [False] * 2
    assert not ratings[0].is_humor and not ratings[3].is_humor


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_fast_model_separates_insult_from_neutral_text(precision, tmp_path, monkeypatch):
    monkeypatch.setattr(int8, "get_export_directory", lambda _: tmp_path / "export")
    config = {"pretrained": "fast", "precision": precision, "device": "cpu"}
    rater = spacy.blank("en").add_pipe("humor_rater", config=config)
    insult, plain = rater.predict_texts(["You are a brainless idiot.", "The shop opens at nine."])
    assert insult.offense > 2 > 0.5 > plain.offense
    assert rater.shim.network.engine.precision == precision


def test_initialize_keeps_pretrained_weights(guide_run, humor_examples):
    nlp, text = guide_run[1]["nlp"], "You make me sick, you degenerate."
    before = nlp(text)._.humor.offense
    nlp.initialize(lambda: humor_examples(nlp))
    assert nlp(text)._.humor.offense == pytest.approx(before, abs=0.05)


def test_base_model_files_are_under_size_limit(root):
    files = (root / "spacy_stance/pretrained/humor/base").iterdir()
    assert 0 < sum(file.stat().st_size for file in files) < 12e6
