"""The corpus workflows, from synthetic raw file fixtures to trained models."""

from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_stance.datasets.humor_mix import HumorSampler
from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.training.distillation import interpolate_prediction_with_gold
from spacy_stance.training.trainer import train_pipeline
from spacy_stance.workflows import humor_corpora, stance_corpora


@pytest.fixture
def write_humor_labels(humor_raw_directory, root, humor_nlp, tmp_path, monkeypatch):
    """A function that runs a `humor_corpora` command, and returns the corpus's labels by text."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(humor_corpora, "RAW_DIR", humor_raw_directory)
    monkeypatch.setattr(humor_corpora, "HUMOR_ASSETS_DIR", root / "assets/humor")
    monkeypatch.setattr(humor_corpora, "load_rater", lambda *_: humor_nlp.get_pipe("humor_rater"))
    monkeypatch.setattr(HumorSampler, "sample_synthetic_rows", lambda _: [])
    monkeypatch.setattr(HumorSampler, "sample_in_domain_texts", lambda _: ["we love tea"])

    def run_command(command):
        command("model", Path("corpus.spacy"))
        docs = DocBin().from_disk("corpus.spacy").get_docs(humor_nlp.vocab)
        return {doc.text: doc._.humor_scores for doc in docs}

    return run_command


def test_write_mixed_corpus_adds_humor_labels_only_to_non_abusive_rows(write_humor_labels):
    labels = write_humor_labels(humor_corpora.write_mixed_corpus)
    assert labels["we love tea"].keys() == {"is_humor", "rating", "controversy"}
    assert {"is_humor", "offense_at_most"} <= labels["nice day"].keys()
    assert labels["you fool"] == {"offense_at_least": 1.3}


def test_write_student_corpus_adds_teacher_offense_labels(write_humor_labels):
    assert write_humor_labels(humor_corpora.write_student_corpus)["we love tea"]["offense"] < 1


def test_blend_with_gold_interpolates_votes_and_relevance():
    prediction = {"votes": {"favor": 0.5, "against": 0.0, "neutral": 0.5}, "relevance": 0.6}
    record = interpolate_prediction_with_gold(prediction, {"votes": {"neutral": 2}})
    assert record["votes"] == pytest.approx({"favor": 0.3, "against": 0, "neutral": 0.7})
    assert record["relevance"] == pytest.approx(0.6 * 0.6 + 0.4 * 0.2)


def test_stance_corpora_train_teacher_and_student(
    root, raw_directory, stance_model, backbone, tmp_path, monkeypatch
):
    def train_model(name, corpus, overrides):
        overrides |= {"paths.train": corpus, "paths.dev": corpus, "training.max_steps": 3}
        overrides["components.stance_detector.precision"] = "fp32"
        config = spacy.util.load_config(root / f"configs/stance-{name}.cfg", overrides)
        return train_pipeline(config, Path(name))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stance_corpora, "RAW_DIR", raw_directory)
    monkeypatch.setattr(stance_corpora, "ASSETS_DIR", root / "assets")
    stance_corpora.write_teacher_corpus(Path("teacher.spacy"), size=0.005)
    teacher = train_model("large", "teacher.spacy", {"paths.start": str(stance_model)})
    stance_corpora.write_student_corpus(str(teacher), Path("student.spacy"), size=0.005)
    with monkeypatch.context() as patch:  # A second run reads only the teacher's cache.
        patch.delattr(StanceDetector, "predict_pairs")
        stance_corpora.write_student_corpus(str(teacher), Path("cached.spacy"), size=0.005)
    assert Path("cached.spacy").read_bytes() == Path("student.spacy").read_bytes()
    encoder = {"components.stance_detector.model.encoder": str(backbone)}
    student = train_model("fast", "student.spacy", encoder)
    assert 0 < spacy.load(student)("we love tea")._.stance("tea").relevance < 1
