import pytest
import spacy
from fastapi.testclient import TestClient

from spacy_stance.service.app import create_app
from spacy_stance.service.auth import TOKEN_VARIABLE
from spacy_stance.service.endpoints import load_endpoints
from tests.pipeline.conftest import new_pretrained, new_pretrained_rater, tiny_detectors_directory  # noqa: F401


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)


@pytest.fixture(scope="session")
def pipeline_directory(stance_model, humor_nlp, tmp_path_factory):
    """The directory of a pipeline with the tiny stance model and the tiny rater."""
    nlp = spacy.load(stance_model)
    nlp.add_pipe("humor_rater", source=humor_nlp)
    nlp.to_disk(directory := tmp_path_factory.mktemp("both_pipes"))
    return str(directory)


@pytest.fixture(scope="session")
def endpoints(pipeline_directory):
    return load_endpoints(pipeline_directory, None)


@pytest.fixture
def create_client(endpoints):
    """A factory of test clients, each with a new in-process application."""

    def create_client(endpoints=endpoints, token=None):
        app = create_app(token, queue_size=8)
        app.state.endpoints = endpoints
        return TestClient(app, base_url="http://127.0.0.1:8000")

    return create_client


@pytest.fixture
def client(create_client):
    with create_client() as client:
        yield client
