from unittest.mock import Mock

import pytest
import torch

from spacy_stance.errors import ModelError
from spacy_stance.training.checkpoint import Checkpoint


def test_load_restores_the_random_state_of_a_mock_gpu(new_pipeline, monkeypatch, tmp_path):
    nlp, _ = new_pipeline()
    checkpoint = Checkpoint({"stance_detector": nlp.get_pipe("stance_detector").shim})
    checkpoint.save(tmp_path / "cpu.safetensors")
    gpu, state = torch.device("cuda:1"), torch.arange(16, dtype=torch.uint8)
    monkeypatch.setattr(Checkpoint, "_get_gpus", lambda self: {gpu})
    monkeypatch.setattr(torch.cuda, "get_rng_state", {gpu: state}.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", set_rng_state := Mock())

    checkpoint.load(tmp_path / "cpu.safetensors")
    set_rng_state.assert_not_called()

    checkpoint.save(tmp_path / "gpu.safetensors")
    checkpoint.load(tmp_path / "gpu.safetensors")
    restored_state, device = set_rng_state.call_args.args
    assert (restored_state.tolist(), device) == (state.tolist(), gpu)


def test_load_raises_for_a_different_backbone(new_pipeline, tmp_path):
    shim = new_pipeline()[0].get_pipe("stance_detector").shim
    Checkpoint({"pipe": shim}).save(tmp_path / "checkpoint")
    shim.spec.backbone_checksum = "different"
    with pytest.raises(ModelError, match="encoder's files have changed"):
        Checkpoint({"pipe": shim}).load(tmp_path / "checkpoint")
