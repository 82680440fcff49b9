from random import Random

import pytest

from spacy_stance.datasets.augmentation import (
    add_negative_targets,
    concatenate_posts,
    paraphrase_target_by_rule,
    paraphrase_target_from_table,
    randomize_case,
)
from spacy_stance.datasets.misspellings import misspell_text
from spacy_stance.records import StanceRow

POST = [StanceRow("Plastic bags choke turtles.", "plastic bags", "against")]


def get_labels(rows):
    return {row.target: row.label for row in rows}


def test_paraphrase_target_from_table_flips_label_of_opposite_target():
    paraphrases = {"plastic bags": (["plastic bags"], ["a ban on bags"])}
    post = paraphrase_target_from_table(POST, paraphrases, Random(0))
    assert get_labels(post) == {"plastic bags": "against", "a ban on bags": "favor"}


@pytest.mark.parametrize(
    ("target", "equivalent", "opposite"),
    [
        ("plastic bags", "Do you support plastic bags?", "opposition to plastic bags"),
        ("We should keep bags", "Should we keep bags?", "We should not keep bags"),
    ],
)
def test_paraphrase_target_by_rule_flips_label_only_for_opposite_target(
    target, equivalent, opposite
):
    post = [StanceRow("Bags choke turtles.", target, "against")]
    labels = get_labels(
        row for seed in range(60) for row in paraphrase_target_by_rule(post, Random(seed))
    )
    assert (labels[equivalent], labels[opposite]) == ("against", "favor")


def test_add_negative_targets_skips_target_with_shared_stem():
    assert add_negative_targets(POST, ["a bag tax"], 1, Random(0)) == POST


def test_add_negative_targets_labels_target_as_unrelated():
    [_, negative] = add_negative_targets(POST, ["trams"], 2, Random(0))
    assert (negative.target, negative.label, negative.relevance) == ("trams", "neutral", 0)


def test_concatenate_posts_drops_target_that_other_text_mentions():
    other = [
        StanceRow("The shop opens at nine.", target, "neutral") for target in ("shops", "turtles")
    ]
    post = concatenate_posts([POST, other], Random(0))
    assert get_labels(post) == {"plastic bags": "against", "shops": "neutral"}
    assert POST[0].text in post[0].text and other[0].text in post[0].text


def test_randomize_case_changes_only_letter_case():
    targets = {row.target for seed in range(299) for row in randomize_case(POST, Random(seed))}
    assert targets == {"plastic bags", "Plastic Bags", "PLASTIC BAGS"}


def test_misspell_text_preserves_handles_and_short_words():
    text = "@someone you are a worthless creature"
    variants = {misspell_text(text, Random(seed)) for seed in range(200)}
    assert len(variants) > 50
    assert all(variant.startswith("@someone") and "you" in variant for variant in variants)
