import torch

from spacy_stance.models.humor.listener import ListenerNetwork
from spacy_stance.models.spec import NetworkSpec


def test_prepare_batch_moves_vectors_to_the_heads_device_and_keeps_gradients():
    network = ListenerNetwork(NetworkSpec(settings={"width": 4, "heads": []}, labels=[]), {})
    network.weight = torch.nn.Parameter(torch.empty(1, device="meta"))
    windows = network.prepare_batch([torch.ones(3, 4, requires_grad=True), torch.ones(0, 4)])
    assert [window.device.type for window in windows.items] == ["meta", "meta"]
    assert windows.items[0].requires_grad
