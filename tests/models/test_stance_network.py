import pytest
import spacy
import torch

from spacy_stance.errors import InputError
from spacy_stance.text.queries import Query


@pytest.fixture
def network(stance_model):
    return spacy.load(stance_model).get_pipe("stance_detector").shim.network


def test_prepare_batch_keeps_only_the_most_confident_window_of_each_pair(network):
    queries = [
        Query("the rain is here. " * 40 + "we hate tea.", ["tea", "coal"]),
        Query("lol", ["tea"]),
    ]
    with torch.no_grad():
        outputs = network(network.prepare_batch(queries))
    assert sorted(outputs["pair"].tolist()) == [0, 1, 2]
    neutral = outputs["logits"].softmax(1)[outputs["pair"].argsort(), 2]
    assert neutral.tolist() == pytest.approx(network.predict(queries).probabilities[:, 2], abs=1e-5)


@pytest.mark.parametrize("depth", [0, 99])
def test_add_early_exit_raises_for_a_depth_outside_the_encoder(network, depth):
    network.add_relevance_head()
    with pytest.raises(InputError, match=rf"`depth` must be from 1 to \d+, got {depth}"):
        network.add_early_exit(depth, 0.05)
