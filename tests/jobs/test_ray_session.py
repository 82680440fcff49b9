"""The isolation of a private Ray cluster, which uses two private attributes. No Ray is started."""

import inspect
import os
from ipaddress import ip_address

import pytest

from spacy_stance.errors import InputError
from spacy_stance.jobs.ray_session import connect_to_ray

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray.data.context")


@pytest.fixture
def ray(monkeypatch):
    """Ray without `init`. Probing for a public address fails the test."""
    import ray

    monkeypatch.setattr(ray, "init", lambda *args, **options: None)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", True)
    probe = "ray._private.services.node_ip_address_from_perspective"
    monkeypatch.setattr(probe, lambda *_: pytest.fail("Ray probed for a public address."))
    return ray


def test_connect_to_ray_patches_and_restores_private_attributes(ray):
    node = ray._private.node.Node
    original = node.start_api_server
    assert "self.start_api_server(" in inspect.getsource(node.start_head_processes)
    with connect_to_ray("local", 1):
        assert ip_address(ray.util.get_node_ip_address()).is_loopback
        assert node.start_api_server is not original
    assert node.start_api_server is original
    assert ray._private.ray_constants.ENABLE_RAY_CLUSTER


@pytest.mark.parametrize("name", ["ray_constants.ENABLE_RAY_CLUSTER", "node.Node.start_api_server"])
def test_connect_to_ray_raises_if_a_private_attribute_is_missing(ray, monkeypatch, name):
    monkeypatch.delattr(f"ray._private.{name}")
    monkeypatch.delattr(ray, "init")
    with (
        pytest.raises(InputError, match="cannot be restricted to loopback"),
        connect_to_ray("local", 1),
    ):
        pass


@pytest.mark.usefixtures("ray")
def test_connect_to_ray_disables_usage_statistics_and_restores_the_environment(monkeypatch):
    names = ["RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]
    monkeypatch.setenv(names[0], "1")
    monkeypatch.delenv(names[1], raising=False)
    with connect_to_ray("local", 1):
        assert list(map(os.environ.get, names)) == ["0", "0"]
    assert list(map(os.environ.get, names)) == ["1", None]
