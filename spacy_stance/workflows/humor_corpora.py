"""Builds the mixed and the distillation corpora of the pretrained raters."""

from pathlib import Path
from random import Random

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.datasets.humor_mix import HumorSampler
from spacy_stance.training.corpus import make_humor_docs, write_docs
from spacy_stance.training.distillation import distill_humor_labels
from spacy_stance.workflows import CORPUS_DIR, RAW_DIR, create_app, run_app
from spacy_stance.workflows.humor import HUMOR_ASSETS_DIR, load_rater

_JOKE_REPETITIONS = 2
"""The number of copies of HaHackathon in the student's corpus."""
_TEACHER_CACHE_DIR = CORPUS_DIR / "humor/teacher-cache"

app = create_app()


@app.command("mix")
def write_mixed_corpus(
    model: str, output: Path, mentions: int = 0, questions: int = 0, seed: int = 0, gpu_id: int = -1
) -> None:
    """Write to OUTPUT a corpus on which MODEL continues training, partly with its own humor labels.

    Without that self-distillation, the model forgets much of the humor task as it learns offense.
    MENTIONS and QUESTIONS are the numbers of identity groups for each template in those files.
    """
    rater = load_rater(model, gpu_id)
    sampler = HumorSampler(RAW_DIR, HUMOR_ASSETS_DIR, Random(seed))
    rows = sampler.sample_published_rows()
    rows += [HumorRow(text, {}) for text in sampler.sample_in_domain_texts()]
    texts = [row.text for row in rows if _needs_humor_labels(row)]
    humor_labels = {
        row.text: {task: value for task, value in row.labels.items() if task != "offense"}
        for row in distill_humor_labels(texts, rater, _TEACHER_CACHE_DIR)
    }
    corpus = [
        *sampler.jokes,
        *sampler.perturb_offensive_jokes(),
        *(HumorRow(row.text, humor_labels.get(row.text, {}) | row.labels) for row in rows),
        *sampler.sample_synthetic_rows(),
        *sampler.sample_mentions("mentions.tsv", mentions),
        *sampler.sample_mentions("questions.tsv", questions),
    ]
    write_docs(make_humor_docs(corpus), output)


@app.command("student")
def write_student_corpus(model: str, output: Path, seed: int = 0, gpu_id: int = -1) -> None:
    """Write a distillation corpus to OUTPUT. The teacher MODEL labels its unlabelled texts."""
    teacher = load_rater(model, gpu_id)
    sampler = HumorSampler(RAW_DIR, HUMOR_ASSETS_DIR, Random(f"student {seed}"))
    texts = sampler.sample_unlabelled_texts() + sampler.sample_in_domain_texts()
    corpus = [
        *(sampler.jokes * _JOKE_REPETITIONS),
        *sampler.perturb_offensive_jokes(),
        *distill_humor_labels(texts, teacher, _TEACHER_CACHE_DIR),
        *sampler.sample_published_rows(),
        *sampler.sample_synthetic_rows(),
    ]
    write_docs(make_humor_docs(corpus), output)


def _needs_humor_labels(row: HumorRow) -> bool:
    """Return whether `row` has no `is_humor` label and is not labelled abusive.

    Abusive rows are excluded because a model trained on HaHackathon labels abuse as humor.
    """
    return not row.labels.keys() & {"is_humor", "offense_at_least"}


if __name__ == "__main__":
    run_app(app)
