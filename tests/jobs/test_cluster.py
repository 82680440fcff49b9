"""The options passed to a mock Ray, and its failures. `test_processes` uses a real cluster."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from spacy_stance.errors import InputError, ModelError
from spacy_stance.jobs import cluster
from spacy_stance.jobs.cluster import predict_requests_on_ray
from spacy_stance.jobs.options import JobOptions
from spacy_stance.jobs.predictor import PredictionRequest


class WorkerDiedError(Exception):
    pass


@pytest.fixture
def ray(monkeypatch):
    """A mock Ray with one 6 GB node, whose workers always die."""
    ray = MagicMock(exceptions=SimpleNamespace(RayError=WorkerDiedError, RayTaskError=KeyError))
    ray.nodes.return_value = [{"Alive": True, "Resources": {"CPU": 1, "memory": 6e9}}]
    ray.cluster_resources.return_value = {"CPU": 1}
    ray.data.from_items().map().iter_rows.side_effect = WorkerDiedError("out of memory")
    ray.__enter__.return_value = ray
    monkeypatch.setattr(cluster, "connect_to_ray", lambda *_: ray)
    return ray


def run_cluster_job(name, pipes, worker_memory, workers=1, device="auto"):
    settings = {"paraphrases": {}, "evidence": False, "early_exit": False}
    settings |= {"language": None, "default_language": "en"}
    predictor = SimpleNamespace(name=name, model_ids=dict.fromkeys(pipes), **settings)
    config = JobOptions(
        ray="head:6379", workers=workers, worker_memory=worker_memory, device=device
    ).cluster
    list(predict_requests_on_ray([PredictionRequest(1, "a", ["b"])], predictor, config))


@pytest.mark.parametrize(
    ("name", "pipes", "worker_memory", "expected_gb"),
    [
        ("base", "s", None, 2.5),
        ("base", "sh", None, 5),
        ("large", "s", None, 5),
        ("auto", "s", None, 5),
        ("auto", "sh", None, 6),
        ("auto", "s", 1, 1),
    ],
)
def test_predict_requests_on_ray_reserves_memory_and_raises_after_repeated_failures(
    ray, name, pipes, worker_memory, expected_gb
):
    with pytest.raises(ModelError, match="3 times in a row: out of memory"):
        run_cluster_job(name, pipes, worker_memory)
    options = ray.data.from_items().map.call_args.kwargs
    assert (options["memory"], options["max_retries"]) == (expected_gb * 1e9, 0)


@pytest.mark.usefixtures("ray")
def test_predict_requests_on_ray_rejects_worker_memory_above_the_largest_node():
    with pytest.raises(InputError, match=r"6\.0 GB"):
        run_cluster_job("base", "s", 7)


def get_map_options(ray, gpu_count, device, workers=None):
    """Return the options for `Dataset.map`, after adding a 4 GB node with `gpu_count` GPUs."""
    ray.cluster_resources.return_value = {"CPU": 8, "GPU": gpu_count}
    small_node = {"Alive": True, "Resources": {"CPU": 7, "GPU": gpu_count, "memory": 4e9}}
    ray.nodes.return_value.append(small_node)
    with pytest.raises(ModelError):
        run_cluster_job("auto", "s", None, workers, device)
    return ray.data.from_items().map.call_args.kwargs


@pytest.mark.parametrize("device", ["auto", "cuda"])
@pytest.mark.parametrize(
    ("workers", "size", "gpu_fraction"), [(None, 2, 1), (1, 1, 1), (3, 3, 0.5)]
)
def test_predict_requests_on_ray_reserves_gpus_for_actors(ray, device, workers, size, gpu_fraction):
    options = get_map_options(ray, 2, device, workers)
    assert (options["num_gpus"], options["memory"], options["max_restarts"]) == (
        gpu_fraction,
        4e9,
        0,
    )
    assert options["fn_kwargs"]["config"].device == device
    ray.data.ActorPoolStrategy.assert_called_once_with(size=size)


@pytest.mark.parametrize(("gpu_count", "device"), [(2, "cpu"), (0, "auto")])
def test_predict_requests_on_ray_uses_cpu_tasks_without_a_gpu_reservation(ray, gpu_count, device):
    options = get_map_options(ray, gpu_count, device)
    config = options["fn"].keywords["config"]
    assert "num_gpus" not in options
    assert (config.device, config.settings["early_exit"]) == ("cpu", False)
    ray.data.TaskPoolStrategy.assert_called_once_with(size=8)


@pytest.mark.usefixtures("ray")
@pytest.mark.parametrize(("device", "message"), [("cuda", "Ray has no GPU"), ("gpu", "cannot be")])
def test_predict_requests_on_ray_rejects_an_unavailable_device(device, message):
    with pytest.raises(InputError, match=message):
        run_cluster_job("base", "s", None, device=device)
