"""A stub pipeline that classifies by keyword, and file helpers for the tests that use it."""

import csv
from functools import cache
from pathlib import Path

import pytest
import spacy

import spacy_stance.jobs.download  # noqa: F401 (a lazy import would bind the patched loader)
from spacy_stance.analysis import predict
from spacy_stance.errors import InputError
from spacy_stance.pipeline.humor.languages import plan_rating
from spacy_stance.records import CATEGORIES, Evidence, Humor, Stance, with_subject

SPANISH = "No me fío de estas vacunas, y no pienso cambiar de opinión."
GERMAN = "Ich bin dagegen, dass hier noch mehr Kohle verbrannt wird."


@cache
def _get_blank_pipeline():
    return spacy.blank("xx")


class KeywordPipeline:
    """A pipeline that is also its own `StancePipe` and `HumorPipe`, and records its calls.

    It prepends a context to the text. `test_protocols` checks it against both protocols.
    """

    labels = ("favor", "against", "neutral")
    lang = "en"
    language = None
    early_exit = True
    encoder_name = "/home/ann/encoders/keywords"
    has_relevance = True
    has_categories = False
    is_adapted = False
    is_english_only = False
    no_stance_label = "neutral"
    pipe_names = ("stance_detector", "humor_rater")

    def __init__(self):
        self.pipe_factories = {name: name for name in self.pipe_names}
        self.model_id, self.predicted_pairs, self.meta = "keywords-1", [], {}
        self.early_exit_values = []
        self.devices = []
        self.rated_texts = []

    def load(self, *_, device):
        self.early_exit = True
        self.devices.append(device)
        return self

    def make_doc(self, text):
        return _get_blank_pipeline().make_doc(text)

    def get_pipe(self, name):
        return self

    def check_target(self, target):
        if not 0 < len(target.split()) <= 128:
            raise InputError("A target has 1 to 128 tokens.")

    def check_context(self, context):
        if len(context.split()) > 128:
            raise InputError("A context has at most 128 tokens.")

    def predict_pairs(self, pairs, *, about, language=None):
        pairs = [(with_subject(text, a), t) for (text, t), a in zip(pairs, about, strict=True)]
        self.predicted_pairs += pairs
        self.early_exit_values.append(self.early_exit)
        return [self.predict_stance(*pair) for pair in pairs]

    def predict_texts(
        self, texts, *, evidence=False, language=None, default_language="en", warn=True
    ):
        supported = {"en"} if self.lang == "en" else None
        plans = [plan_rating(text, supported, language, default_language) for text in texts]
        inputs = [part for plan in plans for part in plan.inputs]
        self.rated_texts += [part.text for part in inputs]
        ratings = {part: self.predict_humor(part.text, evidence) for part in inputs}
        return [plan.combine_ratings(ratings) for plan in plans]

    def predict_humor(self, text, evidence):
        last = text.split(". ")[-1]
        sentences = (Evidence(last, len(text) - len(last), len(text), 1.5),) if evidence else None
        probabilities = {name: 0.75 if name in text else 0.25 for name in CATEGORIES}
        categories = probabilities if self.has_categories else None
        return Humor("haha" in text, 0.5, 2.0, 0.25, 1.0, sentences, categories=categories)

    def predict_stance(self, text, target):
        label = "favor" if "love" in text else "against" if "hate" in text else "neutral"
        score = 0.6 + (len(text) + len(target)) % 20 / 50
        scores = {name: score if name == label else (1 - score) / 2 for name in self.labels}
        relevance = (0.75 if target in text else 0.25) if self.has_relevance else None
        return Stance(target, label, score, scores, None, text, relevance=relevance)


@pytest.fixture
def keywords(monkeypatch, tmp_path):
    """Make every model name load the stub, and change to an empty directory."""
    pipeline = KeywordPipeline()
    monkeypatch.setattr("spacy_stance.jobs.model.load_pipeline", pipeline.load)
    monkeypatch.chdir(tmp_path)
    return pipeline


def interrupt_job(*args, job=predict, **options):
    """Run `job`, and interrupt it after its first chunk."""

    def raise_interrupt(completed, total):
        if completed:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job(*args, progress=raise_interrupt, **options)


def write_csv(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_posts(path, count):
    """Write distinct posts, a third of each stance, with a party and a date."""
    verbs = ("love", "hate", "saw")
    rows = [
        [f"{i:03}", f"I {verbs[i % 3]} it. Post {i}", "AB"[i % 2], f"2024-{1 + i % 5:02}-15"]
        for i in range(count)
    ]
    write_csv(path, [["id", "text", "party", "date"], *rows])


def annotate_sample(path):
    """Label a sample with `saw` as favor, where the stub predicts neutral."""
    rows = [row | {"label": "CON" if "hate" in row["text"] else "pro"} for row in read_csv(path)]
    write_csv(path, [rows[0].keys(), *(row.values() for row in rows)])
