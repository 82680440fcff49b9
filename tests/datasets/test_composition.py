"""Composed stance posts: determinism, label balance, and disjoint splits."""

import re
from collections import Counter
from random import Random

import pytest

from spacy_stance.datasets.composition import compose_posts
from spacy_stance.datasets.synthetic import read_asset_table, read_behavior_suite, read_main_suite


@pytest.fixture
def assets(root):
    return root / "assets"


def compose_rows(assets, split="train", count=2000, multilingual=False):
    posts = compose_posts(assets, count, Random(0), split, multilingual=multilingual)
    return [row for post in posts for row in post]


def collect_parts(assets, role, label):
    return tuple(
        record["text"]
        for record in read_asset_table(assets / "stance/composition_parts.tsv")
        if record["role"] == role and label in record["labels"]
    )


@pytest.mark.parametrize("count", [0, 1, 50, 2000])
def test_compose_posts_returns_count_distinct_texts(assets, count):
    posts = compose_posts(assets, count, Random(0))
    assert len({post[0].text for post in posts}) == len(posts) == count
    assert all(len({row.target for row in post}) == len(post) for post in posts)


def test_compose_posts_depends_only_on_seed(assets):
    first, repeated, other = (compose_posts(assets, 100, Random(seed)) for seed in (0, 0, 1))
    assert first == repeated != other


def test_compose_posts_returns_all_multilingual_posts_if_count_is_larger(assets):
    records = read_asset_table(assets / "stance/composition_posts.tsv")
    expected = sum(record["language"] != "en" and record["split"] == "dev" for record in records)
    assert len(compose_posts(assets, 10_000, Random(0), "dev", multilingual=True)) == expected


def test_compose_posts_expands_placeholders_and_line_breaks(assets):
    texts = [row.text for split in ("train", "dev") for row in compose_rows(assets, split)]
    assert [text for text in texts if re.search(r"[{}\\]", text)] == []


def test_compose_posts_balances_labels_within_each_kind(assets):
    rows = compose_rows(assets)
    counts = Counter((*row.tags, row.label) for row in rows)
    for kind, _ in counts:
        assert counts[kind, "favor"] == pytest.approx(counts[kind, "against"], rel=0.25), kind
    assert sum(row.label == "neutral" for row in rows) / len(rows) == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize(("label", "opposite"), [("favor", "against"), ("against", "favor")])
def test_compose_posts_gives_rejected_claim_the_opposite_label(assets, label, opposite):
    claim = {"favor": "a brilliant idea", "against": "a terrible idea"}[label]
    assert any(claim in part for part in collect_parts(assets, "claim", label))
    rejections = collect_parts(assets, "rejection", label)
    labels = {
        row.label
        for row in compose_rows(assets, count=5000)
        if claim in row.text and row.text.rpartition("\n")[2] in rejections
    }
    assert labels == {opposite}


def test_quotation_templates_pair_claim_with_matching_reply(assets):
    for label in ("favor", "against", "neutral"):
        for template in collect_parts(assets, "quotation", label):
            roles = set(re.findall(r"\{(\w+)\}", template)) - {"handle", "speaker", "Speaker"}
            assert roles in (
                {"opposite_claim"},
                {"opposite_claim", "rejection"},
                {"claim", "endorsement"},
                {"claim", "report"},
            )


@pytest.mark.parametrize("multilingual", [False, True])
def test_compose_posts_splits_share_no_target(assets, multilingual):
    train, dev = (
        {row.target.casefold() for row in compose_rows(assets, split, multilingual=multilingual)}
        for split in ("train", "dev")
    )
    assert dev
    assert train & dev == set()


def test_compose_posts_shares_no_text_with_behavior_suites(assets):
    cases = [
        *read_main_suite(assets),
        *read_behavior_suite(assets, "everyday"),
        *read_behavior_suite(assets, "languages"),
    ]
    rows = compose_rows(assets) + compose_rows(assets, multilingual=True)
    assert {case.text for case in cases} & {row.text for row in rows} == set()
