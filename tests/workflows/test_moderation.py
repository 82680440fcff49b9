"""The category and language tables, with a rater that reads its scores from the text."""

from types import SimpleNamespace

import pytest

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.errors import ModelError
from spacy_stance.records import Humor
from spacy_stance.workflows import moderation, results

CASES = [("0.9", True), ("0.6", False), ("0.4", True), ("0.1", False)]


@pytest.fixture(autouse=True)
def samples(monkeypatch, tmp_path):
    categories = {("hate", "A"): CASES, ("threat", "B"): [*CASES[:3], ("0.2", False)]}
    benchmarks = SimpleNamespace(
        sample_category_texts=lambda *args: categories,
        sample_language_texts=lambda *args: {("de", "C"): CASES},
    )
    jokes = [HumorRow(text, {"is_humor": float(label)}) for text, label in CASES]
    path = tmp_path / "baseline.tsv"
    lines = [f"{moderation.hash_text(text)}\t{int(label)}\t0\n" for text, label in CASES]
    path.write_text("text_hash\thate\tthreat\n" + "".join(lines))
    monkeypatch.setattr(moderation, "abuse_benchmarks", benchmarks)
    monkeypatch.setattr(moderation, "sample_haha_rows", lambda *args: jokes)
    monkeypatch.setattr(moderation, "CATEGORY_BASELINE_PATH", path)


def patch_rater(monkeypatch, score_count):
    def predict_texts(texts):
        return [Humor.from_scores([float(text)] * score_count) for text in texts]

    rater = SimpleNamespace(predict_texts=predict_texts)
    monkeypatch.setattr(moderation, "load_rater", lambda *args: rater)


def test_evaluate_categories_omits_baseline_with_missing_prediction(monkeypatch, tmp_path):
    patch_rater(monkeypatch, score_count=8)
    moderation.evaluate_categories("model", tmp_path / "scores.json")
    assert results.read_table(tmp_path / "scores.json") == {
        "hate, A": {"texts": 4, "AUROC": 0.75, "toxic-bert AUROC": 1},
        "threat, B": {"texts": 4, "AUROC": 0.75, "toxic-bert AUROC": None},
    }


def test_evaluate_categories_raises_for_rater_without_categories(monkeypatch, tmp_path):
    patch_rater(monkeypatch, score_count=4)
    with pytest.raises(ModelError, match="'model' has no abuse categories"):
        moderation.evaluate_categories("model", tmp_path / "scores.json")


def test_evaluate_languages_writes_offense_auroc_and_humor_f1(monkeypatch, tmp_path):
    patch_rater(monkeypatch, score_count=4)
    moderation.evaluate_languages("model", tmp_path / "scores.json")
    assert results.read_table(tmp_path / "scores.json") == {
        "de, C": {"texts": 4, "offense AUROC": 0.75},
        "es, HAHA 2021": {"texts": 4, "humor F1, %": 50},
    }
