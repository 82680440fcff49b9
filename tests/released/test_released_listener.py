"""A format 1 listener rater, saved by release 0.3.0, has an encoder with zero layers."""

import json
from pathlib import Path

import pytest
import torch

from spacy_stance.models import serialization
from spacy_stance.models.humor.listener import ListenerNetwork


def test_released_listener_reproduces_saved_predictions():
    directory = Path(__file__).parent / "listener-format-1"
    network = serialization.load_network(
        ListenerNetwork, serialization.make_directory_reader(directory)
    ).eval()
    network.precision = "fp32"
    expected = json.loads((directory / "answers.json").read_text())
    assert network.predict_uncalibrated_outputs([torch.eye(8)])[0, 0].tolist() == pytest.approx(
        expected, abs=1e-5
    )
