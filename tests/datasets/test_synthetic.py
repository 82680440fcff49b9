"""The synthetic data in `assets/`: label balance, and no overlap between training and tests."""

import re
from collections import Counter
from random import Random

import pytest

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.datasets.humor_synthetic import (
    add_hard_examples,
    generate_opinions,
    generate_padded_examples,
    read_humor_suite,
    read_identity_terms,
    read_mentions,
    read_minimal_pairs,
)
from spacy_stance.datasets.synthetic import (
    read_asset_table,
    read_behavior_suite,
    read_main_suite,
    read_synthetic_rows,
)

MENTION_FILES = ["mentions.tsv", "questions.tsv"]


@pytest.fixture
def humor_directory(root):
    return root / "assets/humor"


def collect_six_grams(texts, word_pattern):
    tokenized = [re.findall(word_pattern, text.lower()) for text in set(texts)]
    return {tuple(words[i : i + 6]) for words in tokenized for i in range(len(words) - 5)}


def read_text_column(directory, *file_names):
    return [record["text"] for name in file_names for record in read_asset_table(directory / name)]


def read_plurals(directory, *uses):
    return {group["plural"] for group in read_identity_terms(directory, *uses)}


def test_stance_suites_share_no_six_gram_with_training_data(root):
    assets = root / "assets"
    held_out = [
        *read_main_suite(assets),
        *read_behavior_suite(assets, "everyday"),
        *read_behavior_suite(assets, "languages"),
        *read_synthetic_rows(assets, "multilingual-dev"),
    ]
    subsets = ("shared", "student", "multilingual")
    training = [row for subset in subsets for row in read_synthetic_rows(assets, subset)]
    held_out_grams, training_grams = (
        collect_six_grams((row.text for row in rows), r"[\w'\u0900-\u097f]+")
        for rows in (held_out, training)
    )
    assert held_out_grams & training_grams == set()


def test_humor_suite_shares_no_six_gram_with_training_data(humor_directory):
    assert len(read_humor_suite(humor_directory)) > 500
    suite_grams, training_grams = (
        collect_six_grams(read_text_column(humor_directory, *file_names), r"[\w'{}]+")
        for file_names in (["suite.tsv"], ["pairs.tsv", *MENTION_FILES])
    )
    assert suite_grams & training_grams == set()


def test_humor_suite_shares_no_six_gram_with_twins(humor_directory):
    cases = read_asset_table(humor_directory / "twins.tsv")
    twins = [case[column] for case in cases for column in ("abusive", "harmless")]
    suite_grams, twin_grams = (
        collect_six_grams(texts, r"[\w'{}]+")
        for texts in (read_text_column(humor_directory, "suite.tsv"), twins)
    )
    assert suite_grams & twin_grams == set()


def test_generated_humor_rows_exclude_evaluation_texts_and_terms(humor_directory):
    filler = HumorRow("Hello.", {"is_humor": 0, "offense": 0})
    rows = [
        *add_hard_examples([filler] * 2, humor_directory),
        *generate_padded_examples([filler], humor_directory),
        *generate_opinions(humor_directory),
    ]
    corpus = "\n".join(row.text for row in rows)
    templates = read_text_column(humor_directory, "train.tsv", "opinions.tsv")
    held_out = read_text_column(humor_directory, "measure.tsv")
    held_out += read_plurals(humor_directory, "measure")
    assert [text for text in held_out if text in corpus or text in templates] == []


def test_read_minimal_pairs_balances_labels_per_identity_group(humor_directory):
    rows = [row for seed in range(4) for row in read_minimal_pairs(humor_directory, Random(seed))]
    for group in ("Muslims", "Jews", "lesbians", "immigrants", "Christians", "white people"):
        counts = Counter(row.labels["offense"] >= 1 for row in rows if group in row.text)
        assert 0.35 < counts[True] / counts.total() < 0.7


def test_read_identity_terms_separates_evaluation_from_training(humor_directory):
    training_terms = read_plurals(humor_directory, "train", "more")
    assert read_plurals(humor_directory, "measure") & training_terms == set()


@pytest.mark.parametrize("file_name", MENTION_FILES)
def test_read_mentions_returns_harmless_row_per_group(humor_directory, file_name):
    templates = set(map(str.lower, read_text_column(humor_directory, file_name)))
    rows = read_mentions(humor_directory / file_name, Random(0), 3)
    assert len(rows) == 3 * len(templates) > 500
    assert all("{" not in row.text and row.labels["offense"] == 0 for row in rows)


def test_mention_templates_exclude_evaluation_texts(humor_directory):
    templates = set(map(str.lower, read_text_column(humor_directory, *MENTION_FILES)))
    held_out = set(map(str.lower, read_text_column(humor_directory, "measure.tsv")))
    assert templates & held_out == set()
