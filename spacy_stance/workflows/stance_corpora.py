"""Builds the corpora of the pretrained stance models, and evaluates a model on their dev sets.

The strings that seed each `Random` determine the samples behind the pretrained weights.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from random import Random
from typing import Annotated

import typer

from spacy_stance.datasets.held_out import (
    read_dev_sets,
    read_split_dev_sets,
    sample_rows_by_text,
)
from spacy_stance.datasets.mix import PARTS, StanceSampler
from spacy_stance.datasets.post_mix import ENGLISH_QUOTAS, MULTILINGUAL_QUOTAS, PostSampler
from spacy_stance.datasets.synthetic import read_synthetic_rows
from spacy_stance.datasets.target_mining import mine_targets
from spacy_stance.pipeline.stance.detector import StanceDetector
from spacy_stance.records import StanceRow
from spacy_stance.training.corpus import (
    GoldStances,
    group_gold_stances,
    make_stance_docs,
    write_docs,
    write_rows,
)
from spacy_stance.training.distillation import distill_stance_labels
from spacy_stance.workflows import ASSETS_DIR, CORPUS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.evaluation import (
    get_detector,
    load_evaluation_pipeline,
    predict_stances,
    score_stances,
)

STANCE_CORPUS_DIR = CORPUS_DIR / "stance"

_TEACHER_CACHE_DIR = STANCE_CORPUS_DIR / "teacher-cache"
_MULTILINGUAL_ENGLISH_SIZE = 0.36
"""The size of the English mix in the corpus of "multilingual", relative to the teacher's corpus."""
_CALIBRATION_TEXT_COUNT = 100
"""The number of texts from each dev set that calibrate "multilingual" and the "posts" phase."""

app = create_app()


@app.command("dev")
def write_dev_corpora() -> None:
    """Write the dev corpus of each training phase."""
    english = read_dev_sets(RAW_DIR, ASSETS_DIR)
    write_rows(chain(*english.values()), STANCE_CORPUS_DIR / "dev.spacy")
    _write_calibration_corpus(english.values(), "dev-posts.spacy")
    human_labelled = read_split_dev_sets(RAW_DIR, multilingual=True)
    _write_calibration_corpus(human_labelled.values(), "dev-multilingual.spacy")


@app.command("teacher")
def write_teacher_corpus(output: Path, size: float = 1.0, seed: int = 0) -> None:
    """Write the teacher's sample of the training mix to OUTPUT."""
    samples = StanceSampler(RAW_DIR, ASSETS_DIR, Random(seed)).sample_labelled_posts(
        "teacher", size
    )
    write_rows((row for posts in samples.values() for post in posts for row in post), output)


@app.command("student")
def write_student_corpus(
    model: str, output: Path, size: float = 1.0, seed: int = 0, gpu_id: int = -1
) -> None:
    """Write a distillation corpus to OUTPUT. MODEL labels unlabelled texts and mined targets."""
    teacher = get_detector(load_evaluation_pipeline(model, gpu_id=gpu_id))
    sampler = StanceSampler(RAW_DIR, ASSETS_DIR, Random(f"students {seed}"))
    labels = _distill_student_sample(teacher, sampler, size)
    write_docs(make_stance_docs(labels), output)


@app.command("multilingual")
def write_multilingual_corpus(output: Path, size: float = 1.0, seed: int = 0) -> None:
    """Write the corpus of "multilingual" to OUTPUT: other languages, and the English mix."""
    sampler = StanceSampler(RAW_DIR, ASSETS_DIR, Random(f"multilingual {seed}"))
    posts = chain(
        *PostSampler(sampler).sample_posts(MULTILINGUAL_QUOTAS, size).values(),
        *sampler.sample_labelled_posts("teacher", size * _MULTILINGUAL_ENGLISH_SIZE).values(),
        sampler.sample_multilingual_posts(),
    )
    write_rows(chain.from_iterable(posts), output)


@app.command("posts")
def write_post_corpus(
    model: str,
    output: Path,
    mix_size: Annotated[
        float, typer.Option(help="The size of a new sample of the student corpus to include.")
    ],
    size: float = 1.0,
    seed: int = 0,
    gpu_id: int = -1,
) -> None:
    """Write the corpus of the "posts" phase to OUTPUT, with MODEL as the teacher."""
    sampler = StanceSampler(RAW_DIR, ASSETS_DIR, Random(f"posts {seed}"))
    teacher = get_detector(load_evaluation_pipeline(model, gpu_id=gpu_id, early_exit=False))
    samples = PostSampler(sampler).sample_posts(ENGLISH_QUOTAS, size)
    composed_rows = list(chain.from_iterable(samples.pop("composed")))
    noisy_rows = [row for posts in samples.values() for post in posts for row in post]
    pairs = [(row.text, row.target) for row in noisy_rows if row.relevance != 0]
    gold = group_gold_stances(composed_rows + noisy_rows)
    labels = distill_stance_labels(gold, teacher, pairs, _TEACHER_CACHE_DIR)
    labels |= _distill_student_sample(teacher, sampler, size * mix_size)
    write_docs(make_stance_docs(labels), output)


@app.command()
def evaluate(model: str, output: Path, multilingual: bool = False, gpu_id: int = -1) -> None:
    """Write the scores of MODEL on each dev set to OUTPUT."""
    nlp = load_evaluation_pipeline(model, gpu_id=gpu_id)
    dev_sets = read_dev_sets(RAW_DIR, ASSETS_DIR)
    dev_sets |= read_split_dev_sets(RAW_DIR, multilingual=multilingual)
    if multilingual:
        dev_sets["written, 11 languages"] = read_synthetic_rows(ASSETS_DIR, "multilingual-dev")
    table = {
        name: score_stances(rows, predict_stances(nlp, rows)) for name, rows in dev_sets.items()
    }
    results.write_table(table, output, stance_models=[model])


def _distill_student_sample(
    teacher: StanceDetector, sampler: StanceSampler, size: float
) -> GoldStances:
    samples = sampler.sample_labelled_posts("student", size)
    posts = list(chain.from_iterable(samples.values()))
    noisy_posts = [
        post for name in samples if PARTS[name].pseudo_labelled for post in samples[name]
    ]
    target_counts = dict.fromkeys(sampler.sample_unlabelled_texts(size), 2)
    target_counts |= {post[0].text: 1 for post in noisy_posts}
    targets_by_text = mine_targets(target_counts, posts, sampler.random)
    for post in noisy_posts:
        targets_by_text[post[0].text] += [row.target for row in post if row.relevance != 0]
    pairs = [(text, target) for text, targets in targets_by_text.items() for target in targets]
    gold = group_gold_stances(chain.from_iterable(posts))
    return distill_stance_labels(gold, teacher, pairs, _TEACHER_CACHE_DIR)


def _write_calibration_corpus(dev_sets: Iterable[Sequence[StanceRow]], file_name: str) -> None:
    samples = (sample_rows_by_text(rows, _CALIBRATION_TEXT_COUNT) for rows in dev_sets)
    write_rows(chain.from_iterable(samples), STANCE_CORPUS_DIR / file_name)


if __name__ == "__main__":
    run_app(app)
