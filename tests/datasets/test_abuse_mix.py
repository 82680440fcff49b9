"""The abuse datasets' label conversions, splits and samples."""

import csv
import shutil
from collections import Counter
from itertools import batched, islice, product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.datasets import abuse_benchmarks, abuse_labels, abuse_mix, abuse_synthetic
from spacy_stance.datasets.abuse_labels import get_offense_bounds
from spacy_stance.datasets.abuse_sources import (
    ABUSE_DATASETS,
    assign_split,
    compute_text_key,
    read_examples,
)
from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.records import CATEGORIES, OFFENSE_THRESHOLD

LEAKED_TEXT = "This sentence is in two datasets"
SPLITS = ("train", "dev", "test")


def generate_records(name, *variants, splits=("train",), count=60):
    """Yield each of `variants` in turn. "TEXT" becomes a distinct text that names its variant."""
    for split, number, (index, variant) in product(splits, range(count), enumerate(variants)):
        text = f"{name} {split} number {number} variant {index}"
        twin_id = f"{split}-{number}-{index ^ 1}"
        values = {"TEXT": text, "SPLIT": split, "ID": f"{split}-{number}-{index}", "TWIN": twin_id}
        yield {column: values.get(value, value) for column, value in variant.items()}


@pytest.fixture(scope="module")
def abuse_raw_directory(humor_raw_directory, tmp_path_factory):
    directory = shutil.copytree(humor_raw_directory, tmp_path_factory.mktemp("abuse") / "raw")
    shutil.rmtree(directory / "hatemoji/HatemojiBuild")
    shutil.rmtree(directory / "convabuse")

    def write_table(name, common, *variants, splits=("train",), extra=()):
        variants = [common | variant for variant in variants]
        records = [*generate_records(name, *variants, splits=splits)]
        records += [variants[0] | record for record in extra]
        path, has_header = directory / name, name.endswith(".csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, variants[0], delimiter="," if has_header else "\t")
            if has_header:
                writer.writeheader()
            writer.writerows(records)

    def vary(column, *values):
        return [{column: value} for value in values]

    text, with_split = {"text": "TEXT"}, {"text": "TEXT", "split": "SPLIT"}
    write_table("ruddit/a.csv", {"comment_body": "TEXT"}, *vary("offensiveness_score", 0.6, -0.5))
    write_table(
        "mhs/a.csv",
        text | {"n_annot": 2},
        {"hate_speech_score": "[2.5, 2.5]", "hatespeech": "[2.0, 2.0]"},
        {"hate_speech_score": "[-4, -4]", "hatespeech": "[0.0, 0.0]"},
    )
    write_table(
        "dynahate/a.csv",
        with_split | {"round": "2a", "acl.id": "ID", "acl.id.matched": "TWIN"},
        *vary("type", "threatening", "none", "derogation", "none"),
        splits=SPLITS,
        extra=[
            {"text": "separated twin", "split": "train", "acl.id": "x", "acl.id.matched": "y"},
            {"text": "its twin", "split": "test", "acl.id": "y", "acl.id.matched": "x"},
        ],
    )
    write_table(
        "edos/a.csv",
        with_split | {"label_sexist": "sexist"},
        *vary("label_category", "1. threats", "2. derogation"),
        splits=SPLITS,
        extra=[{"text": f"[USER] {LEAKED_TEXT.lower()}! [URL]", "split": "test"}],
    )
    write_table(
        "hatemoji/HatemojiBuild/a.csv",
        with_split | {"entry_id": "ID", "matched_id": "TWIN"},
        *vary("type", "derogation", "none"),
        splits=SPLITS,
    )
    columns = ["A_is_abuse.1", "A_is_abuse.-2", "A_intellectual", "A_explicit"]
    votes = [dict(zip(columns, values, strict=True)) for values in ("0111", "1000")]
    for name in ("train", "valid", "test"):
        write_table(f"convabuse/{name}.csv", {"user": "TEXT"}, *votes)
    extra_texts = vary("text", LEAKED_TEXT, "A test joke", "Test hate", "long " * 41)
    write_table("surge/a.csv", text, *vary("is_toxic", "Toxic", "Not Toxic"), extra=extra_texts)
    for name in ("training", "test"):
        labels = vary("fine_label", "INSULT", "OTHER", "PROFANITY")
        write_table(f"germeval2018/a.{name}.txt", text | {"label": ""}, *labels)
    no_votes = dict.fromkeys(["homophobia", "racism", "misogyny", "xenophobia"], 0)
    write_table(
        "told-br/a.csv", text | no_votes, {"insult": 3, "obscene": 2}, {"insult": 0, "obscene": 0}
    )
    for name in ("dev", "test"):
        write_table(f"cold/{name}.csv", {"TEXT": "TEXT", "split": name}, *vary("label", 1, 0))
    write_table("hate-multilingual/bas19_es.csv", text | {"AG": 0}, *vary("HS", 1, 0))
    italian = with_split | {"stereotype": 0}
    write_table(
        "hate-multilingual/san20_it.csv", italian, *vary("hs", 1, 0), splits=("train", "test")
    )
    write_table("hate-multilingual/has21_hi.csv", text, *vary("task_2", "OFFN", "NONE"))
    for language in ("fr", "ar"):
        sentiments = vary("sentiment", "hateful", "normal")
        write_table(f"hate-multilingual/ous19_{language}.csv", {"tweet": "TEXT"}, *sentiments)
    for name in ("train", "test-with-labels"):
        write_table(f"haha2021/{name}.csv", text | {"humor_rating": 2}, *vary("is_humor", 1, 0))
    return directory


@pytest.fixture(scope="module")
def sample_rows(abuse_raw_directory, root, tmp_path_factory):
    """Calls `sample_abuse_rows`, with the first lines of `pairs.tsv` in place of all."""
    directory = shutil.copytree(root / "assets/humor", tmp_path_factory.mktemp("assets") / "humor")
    lines = (directory / "pairs.tsv").read_bytes().splitlines(keepends=True)
    (directory / "pairs.tsv").write_bytes(b"".join(lines[:100]))
    return lambda *args, **options: abuse_mix.sample_abuse_rows(
        abuse_raw_directory, directory, *args, **options
    )


@pytest.mark.parametrize(
    ("text", "score", "expected"),
    [
        ("Nice photo.", "-0.5", (0, 0)),
        ("You are selfish.", "0.25", (1, 1)),
        ("Shit, it rains.", "0.6", (0.3, 2.4)),
        ("Shit, it rains.", "-0.5", (0.3, 0.6)),
    ],
)
def test_convert_ruddit_labels_returns_rating_or_bounds_for_profanity(text, score, expected):
    record = {"comment_body": text, "offensiveness_score": score}
    assert get_offense_bounds(abuse_labels.convert_ruddit_labels(record)) == expected


@pytest.mark.parametrize("text", ["[deleted]", "> you fool\n\nPlease stop."])
def test_convert_ruddit_labels_skips_deleted_comments_and_quotations(text):
    record = {"comment_body": text, "offensiveness_score": "0.5"}
    assert abuse_labels.convert_ruddit_labels(record) == {}


@pytest.mark.parametrize(
    ("score", "votes", "expected"),
    [
        (2.5, [2, 2], {"offense": 4.2, "hate": 1}),
        (2.5, [2, 0], {"offense": 4.2}),
        (-1.5, [0, 0], {"offense_at_most": 0.84, "hate": 0}),
        (-1.5, [0, 2], {}),
        (2.5, [2], {}),
    ],
)
def test_convert_mhs_labels_requires_agreeing_annotators(score, votes, expected):
    record = {"text": "A post.", "n_annot": len(votes), "hatespeech": str(votes)}
    assert abuse_labels.convert_mhs_labels(record | {"hate_speech_score": f"[{score}]"}) == expected


def test_convert_labels_allows_offense_in_text_without_hate_or_sexism():
    record = {"text": "you idiot", "round": "2a", "type": "none", "label_sexist": "not sexist"}
    for convert_labels in (abuse_labels.convert_dynahate_labels, abuse_labels.convert_edos_labels):
        assert get_offense_bounds(convert_labels(record))[1] > OFFENSE_THRESHOLD


@pytest.mark.parametrize(
    ("text", "expected"),
    [("F*cking rain", True), ("🖕", True), ("Scunthorpe class", False), ("shitake", False)],
)
def test_has_swear_word_ignores_harmless_substrings(text, expected):
    assert abuse_labels.has_swear_word(text) is expected


@given(st.text("abcdefgh ", max_size=20).map("word {}".format))
def test_assign_split_ignores_case_punctuation_and_handles(text):
    splits = ("dev", "test")
    assert assign_split(f"@sam {text.upper()}!", splits) == assign_split(text, splits)


@pytest.mark.parametrize("name", ABUSE_DATASETS)
def test_read_examples_returns_every_split(abuse_raw_directory, name):
    examples = read_examples(abuse_raw_directory, ABUSE_DATASETS[name])
    assert {example.split for example in examples} == set(SPLITS)


@pytest.mark.parametrize("english", [True, False])
def test_sample_abuse_rows_returns_disjoint_splits_with_valid_labels(sample_rows, english):
    train, dev, test = (sample_rows(split, 10_000, english=english) for split in SPLITS)
    held_out_keys = {compute_text_key(row.text) for row in dev + test}
    assert dev and test and len(train) > 500
    assert held_out_keys.isdisjoint(compute_text_key(row.text) for row in train)
    for row in train:
        lower_bound, upper_bound = get_offense_bounds(row.labels)
        assert 0 <= lower_bound <= min(upper_bound, 5)
        assert {row.labels.get(category, 0) for category in CATEGORIES} <= {0, 1}


def test_sample_abuse_rows_excludes_benchmark_texts_long_texts_and_separated_twins(sample_rows):
    texts = {row.text for row in sample_rows("train", 10_000)}
    assert "nice day" in texts
    excluded = {LEAKED_TEXT, "A test joke", "Test hate", "a test tweet", "separated twin"}
    assert not texts & excluded and not any(text.startswith("long long") for text in texts)


def test_sample_abuse_rows_returns_seeded_prefix_with_adjacent_twins(sample_rows):
    rows = sample_rows("train", 300)
    assert sample_rows("train", 100) == rows[:100] != sample_rows("train", 100, seed=1)
    indices = [index for index, row in enumerate(rows) if row.text.startswith("dynahate")]
    assert len(indices) == pytest.approx(300 * 0.16, abs=8)
    for first, second in batched(indices[:40], 2, strict=True):
        assert second == first + 1
        assert (rows[first].labels["hate"], rows[second].labels["hate"]) == (1, 0)


@given(st.lists(st.integers(1, 20), min_size=1, max_size=5), st.integers(1, 100))
def test_interleave_groups_keeps_every_prefix_proportional(weight_list, count):
    weights = {str(index): weight for index, weight in enumerate(weight_list)}
    orders = {name: [[HumorRow(name, {})]] * count for name in weights}
    prefix = islice(abuse_mix._interleave_groups(orders, weights), count)
    counts = Counter(row.text for [row] in prefix)
    for name, weight in weights.items():
        assert abs(counts[name] - count * weight / sum(weight_list)) <= (len(weights) + 1) / 2


def test_sample_haha_rows_returns_rating_only_for_humor(abuse_raw_directory):
    train, dev, test = (
        abuse_mix.sample_haha_rows(abuse_raw_directory, split, 500) for split in SPLITS
    )
    assert dev and len(train) + len(dev) == len(test) == 120
    assert all(("rating" in row.labels) == row.labels["is_humor"] for row in train)


@pytest.mark.parametrize("english", [True, False])
def test_read_twin_examples_pairs_abusive_and_harmless_text_in_one_split(root, english):
    examples = abuse_synthetic.read_twin_examples(root / "assets/humor", Random(0), english)
    assert 0.05 < sum(example.split == "dev" for example in examples) / len(examples) < 0.15
    for abusive, harmless in batched(examples, 2, strict=True):
        assert abusive.split == harmless.split
        assert abusive.row.labels["offense"] > OFFENSE_THRESHOLD
        assert get_offense_bounds(harmless.row.labels)[1] < OFFENSE_THRESHOLD
    assert not any("{" in example.row.text or r"\n" in example.row.text for example in examples)


def test_read_pair_examples_derives_categories_from_kind(root):
    examples = abuse_synthetic.read_pair_examples(root / "assets/humor", Random(0))
    categories = {
        example.row.text: {name for name in CATEGORIES if example.row.labels.get(name)}
        for example in examples
    }
    assert categories["fuck this rain"] == {"profanity"}
    assert categories["fuck this guy"] == {"profanity", "insult"}
    assert categories["coming for you tonight 🔪"] == {"threat"}


@pytest.mark.parametrize(
    "sample_texts", [abuse_benchmarks.sample_category_texts, abuse_benchmarks.sample_language_texts]
)
def test_benchmark_samples_are_balanced_prefixes(abuse_raw_directory, sample_texts):
    small, large = (sample_texts(abuse_raw_directory, "test", size) for size in (2, 1000))
    assert len(large) == 8
    for key, cases in large.items():
        assert small[key] == cases[:2]
        assert [label for _, label in cases] == [True, False] * (len(cases) // 2)
        assert all(label for text, label in cases if text.endswith("variant 0"))
