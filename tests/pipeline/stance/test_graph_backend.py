import re

import pytest
import spacy
import torch
from thinc.api import Adam, fix_random_seed

from spacy_stance.errors import InputError
from spacy_stance.nn import graph_operators


@pytest.fixture
def missing_dgl(monkeypatch):
    uncached = graph_operators._get_dgl_import_error.__wrapped__
    monkeypatch.setattr(graph_operators, "_get_dgl_import_error", uncached)
    monkeypatch.setattr(graph_operators, "find_spec", lambda name: None)
    monkeypatch.delattr(graph_operators, "_import_dgl")


def test_update_returns_equal_losses_and_state_on_dgl_and_dense_backends(new_pipeline):
    losses, states = {}, {}
    for graph_backend in ("dgl", "dense"):
        nlp, examples = new_pipeline(config={"graph_backend": graph_backend})
        fix_random_seed(0)
        optimizer = Adam(1e-4)
        losses[graph_backend] = [nlp.update(examples, sgd=optimizer) for _ in range(3)][-1]
        network = nlp.get_pipe("stance_detector").shim.network
        assert network.head.graph.training_operators.name == graph_backend
        assert "graph_backend" not in network.spec.settings
        states[graph_backend] = network.get_trained_state()
    assert losses["dgl"] == pytest.approx(losses["dense"], abs=1e-4)
    torch.testing.assert_close(states["dgl"], states["dense"], rtol=0, atol=1e-3)


def test_initialize_error_includes_install_command_when_dgl_is_missing(new_pipeline, missing_dgl):
    with pytest.raises(InputError, match=re.escape(graph_operators.DGL_INSTALL_COMMAND)):
        new_pipeline(config={"graph_backend": "dgl"})


def test_auto_trains_on_dense_tensors_when_dgl_is_missing(new_pipeline, missing_dgl):
    nlp, examples = new_pipeline()
    assert nlp.update(examples)["stance_detector"] > 0
    assert nlp.get_pipe("stance_detector").select_graph_backend() == "dense"


def test_pipeline_configured_for_dgl_predicts_when_dgl_is_missing(stance_model, missing_dgl):
    config = {"components": {"stance_detector": {"graph_backend": "dgl"}}}
    assert spacy.load(stance_model, config=config)("we love tea")._.stance("tea").label == "favor"


def test_initialize_rejects_dgl_for_an_unsupported_graph_type(new_pipeline):
    with pytest.raises(InputError, match="`graph` is 'cosine'"):
        new_pipeline(config={"graph_backend": "dgl"}, graph="cosine")
