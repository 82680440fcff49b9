import shutil
from unittest.mock import patch

import pytest
import spacy

from spacy_stance.models import serialization


@pytest.fixture(scope="session")
def tiny_detectors_directory(stance_model, new_pipeline, tmp_path_factory):
    """A directory where "base" is the trained `stance_model`, and "multilingual" is untrained."""
    directory = tmp_path_factory.mktemp("tiny_detectors")
    pipelines = {"base": spacy.load(stance_model), "multilingual": new_pipeline()[0]}
    for name, nlp in pipelines.items():
        network = nlp.get_pipe("stance_detector").shim.network
        serialization.save_pretrained(network, directory / name)
    return directory


@pytest.fixture
def new_pretrained(tiny_detectors_directory, tmp_path, monkeypatch):
    """A factory of pipelines that use a copy of the tiny pretrained detectors."""
    shutil.copytree(tiny_detectors_directory, tmp_path / "pretrained/stance")
    monkeypatch.setattr(
        "spacy_stance.models.pretrained.PRETRAINED_DIRECTORY", tmp_path / "pretrained"
    )

    def create_pipeline(pipeline_language="en", **config):
        nlp = spacy.blank(pipeline_language)
        nlp.add_pipe("stance_detector", config={"precision": "fp32", "pretrained": "base"} | config)
        return nlp

    return create_pipeline


@pytest.fixture
def new_pretrained_rater(humor_nlp, new_rater, tmp_path, monkeypatch):
    """A factory of pipelines that use tiny pretrained raters.

    "base" is the trained `humor_nlp`, and "multilingual" is an untrained model.
    """
    settings = {
        "base": {"languages": ["en", "es", "zh"]},
        "multilingual": {"languages": ["en", "es", "pl", "zh"], "preferred_languages": ["zh"]},
    }
    for name, nlp in {"base": humor_nlp, "multilingual": new_rater()}.items():
        network = nlp.get_pipe("humor_rater").shim.network
        with patch.dict(network.spec.settings, settings[name]):
            serialization.save_pretrained(network, tmp_path / "pretrained/humor" / name)
    monkeypatch.setattr(
        "spacy_stance.models.pretrained.PRETRAINED_DIRECTORY", tmp_path / "pretrained"
    )

    def create_pipeline(pipeline_language="en", **config):
        nlp = spacy.blank(pipeline_language)
        nlp.add_pipe("humor_rater", config={"precision": "fp32"} | config)
        return nlp

    return create_pipeline
