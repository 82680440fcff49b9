"""Connect to a Ray cluster, or start a private one that is bound to the loopback interface."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from types import ModuleType

from spacy_stance.environment import set_environment_defaults
from spacy_stance.errors import InputError

DEFAULT_LOCAL_WORKERS = 4
INSTALL_HINT = 'In the project directory, run: pip install ".[ray]"'
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Environment settings that stop Ray from probing for a public address, on every platform."""


@contextmanager
def connect_to_ray(address: str, workers: int | None, gpu_count: int = 0) -> Iterator[ModuleType]:
    """Yield the `ray` module, connected to a cluster until the block exits.

    Args:
        address: A cluster's address, or "local" to start a private cluster.
        workers: The number of CPUs of a private cluster.
        gpu_count: The number of GPUs of a private cluster.
    """
    if find_spec("ray") is None:
        raise InputError(f"`ray` is set, but Ray is not installed. {INSTALL_HINT}")
    settings = {"RAY_USAGE_STATS_ENABLED": "0", **(LOOPBACK_ONLY if address == "local" else {})}
    with ExitStack() as stack:
        _override_environment(stack, settings)
        import ray.data

        if ray.is_initialized():
            raise InputError("This process is already connected to Ray. Call ray.shutdown() first.")
        options = _configure_local_cluster(stack, workers, gpu_count) if address == "local" else {}
        stack.callback(ray.shutdown)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Ray at {address!r} cannot be reached: {error}") from error
        ray.data.DataContext.get_current().enable_progress_bars = False
        for handler in logging.getLogger("ray.data").handlers:
            if handler.name == "console":  # Ray's log files keep every level.
                handler.setLevel(logging.CRITICAL)
        yield ray


def _configure_local_cluster(
    stack: ExitStack, workers: int | None, gpu_count: int
) -> dict[str, object]:
    """Return `ray.init` options that contact no other host, and patch Ray until `stack` closes."""
    from ray._private import node, ray_constants  # Ray has no public API for either setting.

    # Ray read LOOPBACK_ONLY at import time, which may precede this call.
    _patch_attribute(stack, ray_constants, "ENABLE_RAY_CLUSTER", False)
    # The API server queries cloud metadata endpoints, even with usage statistics and the
    # dashboard off. Ray has no option to disable that, and the job does not need the server.
    _patch_attribute(stack, node.Node, "start_api_server", lambda *args, **options: None)
    return {
        "num_cpus": workers or gpu_count or min(os.cpu_count() or 1, DEFAULT_LOCAL_WORKERS),
        "num_gpus": gpu_count,
        "resources": {"TPU": 0},  # TPU detection also queries a metadata endpoint.
        "include_dashboard": False,
        "object_store_memory": 500_000_000,
    }


def _override_environment(stack: ExitStack, settings: Mapping[str, str]) -> None:
    """Override the environment variables in `settings` until `stack` closes."""
    previous = {name: os.environ.pop(name) for name in settings if name in os.environ}
    stack.callback(os.environ.update, previous)
    stack.enter_context(set_environment_defaults(**settings))


def _patch_attribute(stack: ExitStack, owner: object, name: str, value: object) -> None:
    """Set the attribute `name` of `owner` to `value` until `stack` closes.

    Raise an error if `owner` has no such attribute.
    """
    if not hasattr(owner, name):
        raise InputError(
            f"This version of Ray has no {name}, so it cannot be restricted to loopback. "
            f" {INSTALL_HINT}"
        )
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)
