"""Training a rater's abuse branch, on a frozen encoder."""

import pytest
import spacy
import torch
from thinc.api import Adam

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.errors import InputError
from spacy_stance.records import CATEGORIES
from spacy_stance.training.replay import add_pseudo_labels


@pytest.fixture(scope="module")
def abuse_nlp(humor_nlp, new_rater, humor_rows, humor_examples, tmp_path_factory):
    """`humor_nlp` after a further phase, which adds an abuse branch and learns `hate`."""
    directory, nlp = tmp_path_factory.mktemp("abuse"), new_rater()
    humor_nlp.to_disk(directory / "start")
    rows = [HumorRow(r.text, r.labels | {"hate": float("hate" in r.text)}) for r in humor_rows]
    examples, optimizer = humor_examples(nlp, rows), Adam(0.01)
    nlp.get_pipe("humor_rater").initialize(
        lambda: examples,
        start=directory / "start",
        cache=directory / "cache",
        abuse_features=8,
        trainable="abuse",
    )
    for _ in range(30):
        nlp.update(examples, sgd=optimizer)
    return nlp


def get_network(nlp):
    return nlp.get_pipe("humor_rater").shim.network


def test_rater_without_abuse_branch_has_no_categories(humor_nlp):
    assert humor_nlp("we hate coal")._.humor.categories is None


def test_abuse_branch_learns_offense_and_categories_and_is_saved(abuse_nlp, tmp_path):
    abuse_nlp.to_disk(tmp_path)
    abusive, harmless = (
        d._.humor for d in spacy.load(tmp_path).pipe(["we hate coal", "we love coal"])
    )
    assert tuple(abusive.categories) == CATEGORIES
    assert abusive.categories["hate"] > 0.5 > harmless.categories["hate"]
    assert abusive.offense > 3 > 1 > harmless.offense


def test_training_only_the_abuse_branch_keeps_and_saves_all_other_weights(abuse_nlp, humor_nlp):
    before, after = (
        {name: x for name, x in get_network(nlp).get_trained_state().items() if "abuse" not in name}
        for nlp in (humor_nlp, abuse_nlp)
    )
    assert any(name.startswith("encoder.") for name in after)
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def test_freeze_parameters_rejects_abuse_without_abuse_branch(humor_nlp):
    with pytest.raises(InputError, match="abuse_features"):
        get_network(humor_nlp).freeze_parameters("abuse")


def test_enable_cache_separates_adapters_on_one_backbone(new_rater, tmp_path):
    for steps in (0, 1):
        network = get_network(new_rater(steps))
        network.freeze_parameters("head")
        network.enable_cache(tmp_path)
        network.compute_token_vectors(["we love tea"])
    assert len(list(tmp_path.iterdir())) == 2


def test_add_pseudo_labels_fills_only_missing_categories(abuse_nlp):
    rows = [HumorRow("we hate coal", {"threat": 1.0})]
    [row] = add_pseudo_labels(rows, abuse_nlp.get_pipe("humor_rater"))
    assert row.labels["threat"] == 1 >= row.labels["hate"] > 0.5


@pytest.mark.parametrize("categories", [{"spam": 1}, {"hate": 2}, {"hate": "yes"}, ["hate"]])
def test_update_rejects_invalid_categories(humor_nlp, humor_examples, categories):
    examples = humor_examples(humor_nlp, [HumorRow("we hate coal", {"categories": categories})])
    with pytest.raises(InputError, match="`categories` is a dict"):
        humor_nlp.update(examples)
