"""The stance datasets of implied stance and of other languages, each with its splits."""

from dataclasses import replace
from functools import partial
from operator import itemgetter

from spacy_stance.datasets import source_formats
from spacy_stance.datasets.source_formats import Record
from spacy_stance.datasets.sources import HELD_OUT_SOURCES, Source, make_constant_getter
from spacy_stance.datasets.stance_benchmarks import Split
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL
from spacy_stance.text_keys import hash_text

type Splits = dict[Split, Source]

_DEV_HASH_MODULUS = 10
"""A dataset without a published dev split holds out one text in this many."""
_GROUP_ATTITUDE_RANGES = {FAVOR: (0.0, 0.25), NEUTRAL: (0.3, 0.4), AGAINST: (0.65, 1.0)}
"""The unambiguous ranges of Us vs. Them's mean rating, where 1/3 is neutral and 2/3 is critical."""


def _split_by_hash(source: Source) -> Splits:
    def is_in_split(record: Record, *, dev: bool) -> bool:
        is_dev = int(hash_text(source.text(record)), 16) % _DEV_HASH_MODULUS == 0
        return is_dev == dev and source.record_filter(record)

    return {
        "train": replace(source, record_filter=partial(is_in_split, dev=False)),
        "dev": replace(source, record_filter=partial(is_in_split, dev=True)),
    }


def _make_march_source(*, tone_matches_stance: bool) -> Source:
    """Return the tweets that name the march. Most others take their stance from a link."""

    def is_included(record: Record) -> bool:
        is_matching = float(record["stance"]) == float(record["sentiment"])
        return "march" in record["text"].lower() and is_matching == tone_matches_stance

    return Source(
        files="womens-march/*.csv",
        target=make_constant_getter("the Women's March"),
        label=itemgetter("stance"),
        labels={"1": FAVOR, "0": AGAINST},
        record_filter=is_included,
    )


def _get_group_attitude(record: Record) -> str:
    rating = float(record["usVSthem_scale"])
    ranges = _GROUP_ATTITUDE_RANGES.items()
    return next((label for label, (lower, upper) in ranges if lower <= rating <= upper), "")


def _make_us_vs_them_source(split_name: str) -> Source:
    return Source(
        files=f"us-vs-them/*_{split_name}_public.csv",
        text=itemgetter("body"),
        target=itemgetter("group"),
        label=_get_group_attitude,
        labels={label: label for label in _GROUP_ATTITUDE_RANGES},
    )


def _make_xstance_source(split_name: str, target_field: str = "question") -> Source:
    return Source(
        files="xstance/*.zip",
        reader=partial(source_formats.read_xstance, split_name=split_name),
        text=itemgetter("comment"),
        target=itemgetter(target_field),
    )


def _make_xstance_test_source(*test_set_names: str) -> Source:
    source = _make_xstance_source("test")
    return replace(source, record_filter=lambda record: record["test_set"] in test_set_names)


def _make_nlpcc_source(files: str) -> Source:
    return Source(
        files=f"nlpcc2016/{files}",
        reader=source_formats.read_tsv,
        text=itemgetter("TEXT"),
        target=itemgetter("TARGET"),
        label=itemgetter("STANCE"),
    )


_MAWQIF = Source(
    files="mawqif/*_Train.csv",
    label=itemgetter("stance"),
    labels={"Favor": FAVOR, "Against": AGAINST, "None": NEUTRAL},
)

SPLIT_SOURCES: dict[str, Splits] = {
    "womens-march": _split_by_hash(_make_march_source(tone_matches_stance=True)),
    "womens-march-opposite-tone": _split_by_hash(_make_march_source(tone_matches_stance=False)),
    "us-vs-them": {
        "train": _make_us_vs_them_source("train"),
        "dev": _make_us_vs_them_source("valid"),
    },
    "xstance": {
        "train": _make_xstance_source("train"),
        "dev": _make_xstance_source("valid"),
        "test": _make_xstance_test_source("new_topics_defr"),
    },
    "xstance-italian": {
        "test": _make_xstance_test_source("new_comments_it", "new_questions_it", "new_topics_it")
    },
    "xstance-english-questions": {"train": _make_xstance_source("train", "english_question")},
    "cstance": {
        "train": replace(HELD_OUT_SOURCES["cstance"], files="cstance/raw_train_*.csv"),
        "dev": replace(HELD_OUT_SOURCES["cstance"], files="cstance/raw_val_*.csv"),
        "test": HELD_OUT_SOURCES["cstance"],
    },
    "ruarg": _split_by_hash(
        Source(
            files="ruarg/train.tsv",
            reader=source_formats.read_ruarg,
            labels={"2": FAVOR, "0": AGAINST, "1": NEUTRAL},
        )
    ),
    "mawqif": _split_by_hash(_MAWQIF) | {"test": replace(_MAWQIF, files="mawqif/*_Test.csv")},
    "demonetisation": _split_by_hash(
        Source(
            files="demonetisation/Notebandi_tweets.txt",
            reader=source_formats.read_demonetisation,
            target=make_constant_getter("demonetisation"),
        )
    ),
    "nlpcc2016": {
        "dev": _make_nlpcc_source("evasampledata4-*"),
        "test": _make_nlpcc_source("*_gold.utf8"),
    },
}
"""The splits of each dataset. NLPCC 2016 has no training split, so it remains an unseen source."""
