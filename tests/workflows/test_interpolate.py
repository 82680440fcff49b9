import spacy
import torch

from spacy_stance.training.corpus import write_rows
from spacy_stance.workflows import interpolate


def get_network(nlp):
    return nlp.get_pipe("stance_detector").shim.network


def test_interpolate_saves_mean_of_trainable_parameters(stance_model, rows, tmp_path):
    tuned = spacy.load(stance_model)
    for parameter in get_network(tuned).parameters():
        if parameter.requires_grad:
            parameter.detach().add_(0.02)
    tuned.to_disk(tmp_path / "tuned")
    write_rows(rows, dev := tmp_path / "dev.spacy")
    interpolate.main(str(stance_model), str(tmp_path / "tuned"), dev, tmp_path / "run/mean")
    start, mean = (get_network(spacy.load(path)) for path in (stance_model, tmp_path / "run/mean"))
    assert mean.spec.id != start.spec.id
    for name, parameter in start.named_parameters():
        expected = parameter + 0.01 * parameter.requires_grad
        torch.testing.assert_close(mean.get_parameter(name), expected)
