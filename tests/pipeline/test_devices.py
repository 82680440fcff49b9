"""Both pipes on each device. The CUDA cases run only where there is a GPU."""

import pytest
import spacy
import torch
from thinc.api import Adam

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
pytestmark = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=requires_gpu)])

TEXTS = ["we love tea", "we hate coal today.", "the wind is here. " * 60 + "we hate tea."]


def load_pipeline(directory, pipe, device, precision):
    settings = {"device": device, "precision": precision}
    return spacy.load(directory, config={"components": {pipe: settings}})


def test_detector_in_fp16_matches_fp32_on_cpu(stance_model, device):
    reference = load_pipeline(stance_model, "stance_detector", "cpu", "fp32")
    nlp = load_pipeline(stance_model, "stance_detector", device, "fp16")
    assert nlp.get_pipe("stance_detector").shim.network.device.type == device
    many_targets = [f"tea {number}" for number in range(30)]
    for text in TEXTS:
        for targets in (["tea"], ["coal"], many_targets):
            pairs = zip(nlp(text)._.stance(targets), reference(text)._.stance(targets), strict=True)
            for predicted, expected in pairs:
                assert predicted.scores == pytest.approx(expected.scores, abs=0.03)


def test_rater_in_fp16_matches_fp32_on_cpu(humor_nlp, device, tmp_path):
    humor_nlp.to_disk(tmp_path)
    nlp = load_pipeline(tmp_path, "humor_rater", device, "fp16")
    assert nlp.get_pipe("humor_rater").shim.network.device.type == device
    for doc, expected in zip(nlp.pipe(TEXTS), humor_nlp.pipe(TEXTS), strict=True):
        assert doc._.humor.offense == pytest.approx(expected._.humor.offense, abs=0.1)
        assert doc._.humor.probability == pytest.approx(expected._.humor.probability, abs=0.03)


@pytest.mark.parametrize("graph", ["paper", "cosine"])
def test_detector_trained_on_device_loads_on_cpu(new_pipeline, device, graph, tmp_path):
    nlp, examples = new_pipeline(config={"device": device}, graph=graph)
    optimizer = Adam(0.01)
    for _ in range(60):
        nlp.update(examples, sgd=optimizer)
    nlp.to_disk(tmp_path)
    reloaded = load_pipeline(tmp_path, "stance_detector", "cpu", "fp32")
    assert reloaded("we love tea")._.stance("tea").label == "favor"
    assert reloaded("we hate tea")._.stance("tea").label == "against"


def test_rater_trains_on_device(new_rater, humor_examples, device, tmp_path):
    new_rater().to_disk(tmp_path)
    nlp = load_pipeline(tmp_path, "humor_rater", device, "fp32")
    examples, optimizer = humor_examples(nlp), Adam(0.01)
    for _ in range(60):
        nlp.update(examples, sgd=optimizer)
    assert nlp("we hate coal")._.humor.offense > 2 > nlp("we love coal")._.humor.offense
