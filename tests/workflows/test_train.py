import pytest

from spacy_stance.errors import InputError
from spacy_stance.workflows.train import load_phase_config


def test_load_phase_config_applies_phase_then_overrides(root):
    config = load_phase_config(root / "configs/humor.cfg", "opinions", {"training.max_steps": 7})
    assert (config["training"]["max_steps"], config["training"]["eval_frequency"]) == (7, 150)
    assert "phases" not in config


def test_load_phase_config_rejects_unknown_phase(root):
    with pytest.raises(InputError, match=r"one of \['opinions', .* got 'jokes'"):
        load_phase_config(root / "configs/humor.cfg", "jokes", {})
