import pickle

import torch

from spacy_stance.models.shim import NetworkShim
from spacy_stance.models.stance.network import StanceNetwork
from spacy_stance.text.queries import Query


def test_backprop_of_squared_norm_equals_autograd_gradient(new_pipeline):
    shim = new_pipeline()[0].get_pipe("stance_detector").shim
    parameters = [parameter for parameter in shim.network.parameters() if parameter.requires_grad]
    outputs, backprop = shim([Query("we hate tea.", ["tea", "coal"])], True)
    squared_norm = sum(parameter.square().sum() for parameter in parameters)
    loss = outputs["hidden"].sum() + 0.3 * squared_norm
    expected = torch.autograd.grad(loss, parameters, retain_graph=True)
    backprop({"hidden": torch.ones_like(outputs["hidden"]), "squared_norm": torch.tensor(0.3)})
    torch.testing.assert_close(outputs["squared_norm"], squared_norm)
    torch.testing.assert_close([parameter.grad for parameter in parameters], list(expected))


def test_unpickled_shim_uses_the_default_device_of_the_new_process(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "spacy_stance.models.shim.get_torch_default_device", lambda: torch.device("meta")
        )
        data = pickle.dumps(NetworkShim(StanceNetwork, {}, head_rate=1.0))
    shim = pickle.loads(data)
    shim.set_network(layer := torch.nn.Linear(1, 1))
    assert layer.weight.device.type == "cpu"
