"""Builds the corpora on which the raters' heads are trained, over a frozen encoder."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from random import Random

from spacy_stance.datasets import abuse_synthetic, humor_synthetic
from spacy_stance.datasets.abuse_labels import NO_ABUSE
from spacy_stance.datasets.abuse_mix import sample_abuse_rows, sample_haha_rows
from spacy_stance.datasets.hahackathon import HumorRow, read_hahackathon
from spacy_stance.training.corpus import make_humor_docs, write_docs
from spacy_stance.training.replay import add_pseudo_labels
from spacy_stance.workflows import RAW_DIR, create_app, run_app
from spacy_stance.workflows.humor import HUMOR_ASSETS_DIR, load_rater
from spacy_stance.workflows.humor_variants import VECTOR_CACHE_DIR

_ENGLISH_ABUSE_COUNT = 4000
_MIN_GOLD_WEIGHT = 0.4
_PAIR_COUNT = 1500
_MENTION_COUNT = 300
_MULTILINGUAL_COUNTS = {
    "non-English abuse": 3000,
    "English abuse": 1500,
    "HAHA": 1000,
    "jokes": 500,
}
_MULTILINGUAL_DEV_COUNT = 300
"""The number of dev texts from each of HAHA 2021 and HaHackathon, for calibration."""
_GROUPS_PER_TRANSLATED_PAIR = 4
_TRANSLATED_PAIR_REPETITIONS = 2

app = create_app()


@app.command("english")
def write_english_corpus(model: str, output: Path, jokes: int = 1200, seed: int = 0) -> None:
    """Write to OUTPUT the abuse mix and JOKES texts of HaHackathon. MODEL fills missing labels.

    MODEL runs in int8, and its token vectors are cached for the phase that trains on OUTPUT.
    """
    rows = [
        *_sample_jokes(jokes, seed),
        *sample_abuse_rows(RAW_DIR, HUMOR_ASSETS_DIR, "train", _ENGLISH_ABUSE_COUNT, seed),
        *_sample_synthetic_rows(seed),
    ]
    teacher = load_rater(model)
    teacher.shim.network.precision = "int8"
    teacher.shim.network.freeze_parameters("head")
    teacher.shim.network.enable_cache(VECTOR_CACHE_DIR)
    predictions = add_pseudo_labels([HumorRow(row.text, {}) for row in rows], teacher)
    corpus = map(merge_teacher_labels, rows, predictions, strict=True)
    write_docs(make_humor_docs(corpus), output)


@app.command("multilingual")
def write_multilingual_corpora(output: Path, dev_output: Path, seed: int = 0) -> None:
    """Write the multilingual rater's training set to OUTPUT, and its dev set to DEV_OUTPUT."""
    counts = _MULTILINGUAL_COUNTS
    source = RAW_DIR, HUMOR_ASSETS_DIR
    translated_pairs = abuse_synthetic.read_translated_pairs(
        HUMOR_ASSETS_DIR, "train", _GROUPS_PER_TRANSLATED_PAIR, Random(seed)
    )
    corpus = [
        *sample_abuse_rows(*source, "train", counts["non-English abuse"], seed, english=False),
        *sample_abuse_rows(*source, "train", counts["English abuse"], seed),
        *sample_haha_rows(RAW_DIR, "train", counts["HAHA"], seed),
        *_sample_jokes(counts["jokes"], seed),
        *_sample_synthetic_rows(seed),
        *(list(chain(*translated_pairs.values())) * _TRANSLATED_PAIR_REPETITIONS),
    ]
    write_docs(make_humor_docs(corpus), output)
    dev_rows = sample_haha_rows(RAW_DIR, "dev", _MULTILINGUAL_DEV_COUNT)
    dev_rows += read_hahackathon(RAW_DIR, "dev")[:_MULTILINGUAL_DEV_COUNT]
    write_docs(make_humor_docs(dev_rows), dev_output)


def merge_teacher_labels(row: HumorRow, prediction: HumorRow) -> HumorRow:
    """Return `row`, with the teacher's `prediction` for each task that has no label.

    Two rules keep the ratings of harmless texts from rising. A lone upper bound on offense is
    lowered to the teacher's rating. In a row without a humor label, a rating or a lower bound above
    the teacher's rating is interpolated with it, except to the extent that the text is a joke.
    """
    labels = prediction.labels | row.labels
    teacher_rating = prediction.labels["offense"]
    if "is_humor" not in row.labels:
        weight = _MIN_GOLD_WEIGHT + (1 - _MIN_GOLD_WEIGHT) * prediction.labels["is_humor"]
        for name in row.labels.keys() & {"offense", "offense_at_least"}:
            labels[name] -= (1 - weight) * max(0, labels[name] - teacher_rating)
    if "offense_at_least" in labels:
        del labels["offense"]
    elif "offense_at_most" in labels:
        labels["offense_at_most"] = min(labels["offense_at_most"], labels.pop("offense"))
    return HumorRow(row.text, labels)


def _sample_jokes(count: int, seed: int) -> list[HumorRow]:
    return _sample_prefix(read_hahackathon(RAW_DIR, "train"), count, Random(seed))


def _sample_synthetic_rows(seed: int) -> list[HumorRow]:
    """Return minimal pairs, and harmless sentences that mention an identity group."""
    pair_random, mention_random = Random(f"pairs {seed}"), Random(f"mentions {seed}")
    examples = abuse_synthetic.read_pair_examples(HUMOR_ASSETS_DIR, pair_random)
    mentions = humor_synthetic.read_mentions(HUMOR_ASSETS_DIR / "mentions.tsv", mention_random, 1)
    return _sample_prefix([example.row for example in examples], _PAIR_COUNT, pair_random) + [
        HumorRow(row.text, row.labels | NO_ABUSE)
        for row in _sample_prefix(mentions, _MENTION_COUNT, mention_random)
    ]


def _sample_prefix(rows: Sequence[HumorRow], count: int, random: Random) -> list[HumorRow]:
    """Return a sample of `rows` that is a prefix of any larger sample."""
    shuffled = list(rows)
    random.shuffle(shuffled)
    return shuffled[:count]


if __name__ == "__main__":
    run_app(app)
