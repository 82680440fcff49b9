"""Behavioral tests of the detectors: suites, unrelated targets, paraphrases and evidence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from random import Random
from statistics import fmean
from typing import Annotated

import numpy as np
import typer
from scipy.stats import sem
from sklearn.metrics import roc_auc_score

from benchmarks.detectors import DEFAULT_MODELS, load_detector
from benchmarks.workloads import SEED, sample_texts
from spacy_stance.datasets.held_out import OUT_OF_DOMAIN_DEV_SETS, read_dev_sets
from spacy_stance.datasets.posts import extract_stems
from spacy_stance.datasets.sources import CONSULTATION_SOURCE, read_texts
from spacy_stance.datasets.stance_benchmarks import read_vast
from spacy_stance.datasets.synthetic import BehaviorCase, read_behavior_suite, read_main_suite
from spacy_stance.pipeline.sentences import split_span
from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL
from spacy_stance.workflows import ASSETS_DIR, METRICS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.evaluation import load_evaluation_pipeline

Models = Annotated[list[str] | None, typer.Argument(help="Default: base and fast.")]

OUTPUT_DIRECTORY = METRICS_DIR / "accuracy"
UNRELATED_TARGETS = [
    "whaling",
    "the British monarchy",
    "cryptocurrency",
    "a ban on fox hunting",
    "Vladimir Putin",
    "space exploration",
    "Should dentists use amalgam fillings?",
    "Video referees have improved football",
    "Taylor Swift",
    "daylight saving time",
]
"""Targets that are unrelated to the Bowling Green consultation and to the dev sets."""
UNRELATED_COMMENT_COUNT = 400
UNRELATED_DOCUMENT_COUNT = 10
MARIJUANA_KEYWORDS = ("marijuana", "cannabis", "weed", " pot ", "hemp", "thc", "cbd")
VACCINE_PARAPHRASES = [
    "COVID-19 vaccines",
    "vaccination",
    "getting the Covid jab",
    "People should get vaccinated against COVID-19",
    "Do you support COVID-19 vaccines?",
]
MIN_SENTENCE_COUNT = 3

app = create_app()


@app.command("suites")
def evaluate_suites(models: Models = None) -> None:
    """Write the accuracy on each behavioral suite, by category of case."""
    english_models = models or DEFAULT_MODELS
    suites = {
        "behavior": (read_main_suite(ASSETS_DIR), english_models),
        "behavior-everyday": (read_behavior_suite(ASSETS_DIR, "everyday"), english_models),
        "behavior-languages": (
            read_behavior_suite(ASSETS_DIR, "languages"),
            ("auto", "multilingual", "base"),
        ),
    }
    for name, (cases, suite_models) in suites.items():
        table = _score_suite(cases, {model: load_detector(model) for model in suite_models})
        results.write_table(table, OUTPUT_DIRECTORY / f"{name}.json", stance_models=suite_models)


@app.command("unrelated")
def evaluate_unrelated(models: Models = None) -> None:
    """Write the rate of stances on unrelated targets, and how well `relevance` detects those."""
    comments = read_texts(RAW_DIR, CONSULTATION_SOURCE)
    sampled_comments = Random(SEED).sample(comments, UNRELATED_COMMENT_COUNT)
    documents = sample_texts("documents", UNRELATED_DOCUMENT_COUNT)
    table = {}
    for model in models or DEFAULT_MODELS:
        detector = load_detector(model)
        table[model] = {
            "false stances on comments, %": _measure_false_stances(detector, sampled_comments),
            "false stances on documents, %": _measure_false_stances(detector, documents),
            **_count_marijuana_stances(detector, comments),
            **_score_relevance(detector),
        }
    path = OUTPUT_DIRECTORY / "unrelated.json"
    results.write_table(table, path, stance_models=list(table), seeds=[SEED])


@app.command("paraphrases")
def evaluate_paraphrases(model: str = "auto") -> None:
    """Write the predicted prevalence for five paraphrases of a target, on COVID vaccine tweets."""
    rows = read_dev_sets(RAW_DIR, ASSETS_DIR)["COVID vaccines"]
    pairs = product((row.text for row in rows), VACCINE_PARAPHRASES)
    stances = load_detector(model).predict_pairs(pairs)
    table = {"gold labels": _compute_prevalence([row.label for row in rows])}
    for paraphrase in VACCINE_PARAPHRASES:
        labels = [stance.label for stance in stances if stance.target == paraphrase]
        table[paraphrase] = _compute_prevalence(labels)
    results.write_table(table, OUTPUT_DIRECTORY / "paraphrases.json", stance_models=[model])


@app.command("evidence")
def evaluate_evidence(model: str = "base", row_count: int = 150) -> None:
    """Write how much a score decreases without its top evidence, and without a random sentence."""
    nlp, rng = load_evaluation_pipeline(model), Random(SEED)
    decreases = defaultdict(list)
    for row in rng.sample(read_vast(RAW_DIR, "dev"), row_count):
        doc = nlp(row.text)
        stance, sentences = doc._.stance(row.target, evidence=True), split_span(doc[:])
        if stance.evidence and len(sentences) >= MIN_SENTENCE_COUNT:
            spans = {"top evidence": stance.evidence[0], "a random sentence": rng.choice(sentences)}
            for name, span in spans.items():
                ablated_doc = nlp(row.text[: span.start_char] + row.text[span.end_char :])
                ablated_score = ablated_doc._.stance(row.target).scores[stance.label]
                decreases[name].append(stance.score - ablated_score)
    table = {
        f"without {name}": {
            "predictions": len(values),
            "mean score decrease": fmean(values),
            "standard error": float(sem(values)),
        }
        for name, values in decreases.items()
    }
    path = OUTPUT_DIRECTORY / "evidence.json"
    results.write_table(table, path, stance_models=[model], seeds=[SEED])


def _score_suite(
    cases: Sequence[BehaviorCase], detectors: Mapping[str, StanceDetector]
) -> results.Table:
    pairs = [(case.text, case.target) for case in cases]
    table: dict[str, dict[str, float]] = defaultdict(dict)
    for model, detector in detectors.items():
        stances = detector.predict_pairs(pairs, about=[case.about for case in cases])
        outcomes = defaultdict(list)
        for case, stance in zip(cases, stances, strict=True):
            for category in ("all", case.kind):
                outcomes[category].append(stance.label == case.label)
        for category, is_correct in outcomes.items():
            table[category]["cases"] = len(is_correct)
            table[category][f"{model}, % correct"] = 100 * fmean(is_correct)
    return table


def _measure_false_stances(detector: StanceDetector, texts: Sequence[str]) -> float:
    """Return the percentage of non-neutral predictions, on targets that a text does not mention."""
    pairs = [
        (text, target)
        for text, target in product(texts, UNRELATED_TARGETS)
        if not extract_stems(target) <= extract_stems(text)
    ]
    return 100 * fmean(stance.label != NEUTRAL for stance in detector.predict_pairs(pairs))


def _count_marijuana_stances(detector: StanceDetector, comments: Sequence[str]) -> dict[str, int]:
    """Count stances on a target with hard negatives: many comments are about other drugs."""
    stances = detector.predict_pairs((comment, "marijuana") for comment in comments)
    texts = [
        comment.lower()
        for comment, stance in zip(comments, stances, strict=True)
        if stance.label != NEUTRAL
    ]
    keyword_count = sum(any(word in text for word in MARIJUANA_KEYWORDS) for text in texts)
    return {
        "stances on marijuana": len(texts),
        "without a marijuana keyword": len(texts) - keyword_count,
    }


def _score_relevance(detector: StanceDetector) -> dict[str, float]:
    """Compare each neutral dev text's relevance to its labelled target and to an unrelated one."""
    datasets = read_dev_sets(RAW_DIR, ASSETS_DIR)
    rows = [
        row for name in OUT_OF_DOMAIN_DEV_SETS for row in datasets[name] if row.label == NEUTRAL
    ]
    rng = Random(SEED)
    pairs = [(row.text, row.target) for row in rows]
    pairs += [(row.text, rng.choice(UNRELATED_TARGETS)) for row in rows]
    relevance = np.array([stance.relevance for stance in detector.predict_pairs(pairs)])
    is_on_topic = np.arange(len(pairs)) < len(rows)
    return {
        "relevance AUROC": float(roc_auc_score(is_on_topic, relevance)),
        "on topic with relevance > 0.5, %": 100 * fmean(relevance[is_on_topic] > 0.5),
        "unrelated with relevance > 0.5, %": 100 * fmean(relevance[~is_on_topic] > 0.5),
    }


def _compute_prevalence(labels: Sequence[str | None]) -> dict[str, float]:
    return {
        f"{label}, %": 100 * labels.count(label) / len(labels)
        for label in (FAVOR, AGAINST, NEUTRAL)
    }


if __name__ == "__main__":
    run_app(app)
