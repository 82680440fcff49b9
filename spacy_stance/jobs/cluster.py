"""Predict on Ray Data. The driver does all file I/O; workers receive only the requests."""

import json
import math
import warnings
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import batched
from types import ModuleType
from typing import Any, NamedTuple, Self, TypedDict

from spacy_stance.errors import InputError, ModelError
from spacy_stance.jobs.model import DEFAULT_DEVICE, FIRST_CHUNK_SIZE, load_model
from spacy_stance.jobs.predictor import PredictionRequest, PredictionResult, Predictor
from spacy_stance.jobs.ray_session import connect_to_ray
from spacy_stance.text.chunks import iter_chunks

MAX_TEXTS_PER_TASK = 256
TASKS_PER_WORKER = 64
"""The number of tasks per worker in one Ray dataset, which the driver holds in memory."""
TASKS_PER_GPU_WORKER = 256
"""The number of tasks per GPU worker in one Ray dataset.

It exceeds `TASKS_PER_WORKER`, because GPU actors reload the model for each dataset.
"""
GPU_DEVICES = ("auto", "cuda")
GB_PER_PIPE = 2.5
SMALL_MODELS = ("base", "fast", "multilingual")
"""For a model that is not in this tuple, a worker reserves the memory of one additional pipe."""
MAX_CONSECUTIVE_FAILURES = 3
WORKER_SETTINGS = ("paraphrases", "evidence", "early_exit", "language", "default_language")
"""The fields of `Predictor` that the driver sends to its workers."""

type MapOptions = dict[str, object]
"""Keyword arguments for `ray.data.Dataset.map`."""


@dataclass(frozen=True)
class ClusterConfig:
    """The Ray options of a job.

    Attributes:
        address: A cluster's address, or "local" to start a private cluster.
        workers: The number of workers. The default is one per GPU, or else one per CPU.
        worker_memory: The memory to reserve per worker, in GB. The default depends on the model.
        device: The workers' device.
    """

    address: str
    workers: int | None = None
    worker_memory: float | None = None
    device: str = DEFAULT_DEVICE


class WorkerConfig(NamedTuple):
    """The arguments that rebuild a predictor in a worker.

    `settings` maps each name in `WORKER_SETTINGS` to its value.
    """

    model_name: str
    model_ids: dict[str, str]
    device: str
    settings: dict[str, Any]

    @classmethod
    def from_predictor(cls, predictor: Predictor, device: str) -> Self:
        """Return the config that rebuilds `predictor` on `device`.

        Args:
            predictor: The driver's predictor.
            device: The workers' device.
        """
        settings = {name: getattr(predictor, name) for name in WORKER_SETTINGS}
        return cls(predictor.name, predictor.model_ids, device, settings)


class ChunkRow(TypedDict):
    """A row of the Ray dataset. `payload` is a JSON list of requests, or of their results."""

    chunk_index: int
    payload: str


def predict_requests_on_ray(
    requests: Iterable[PredictionRequest], predictor: Predictor, cluster: ClusterConfig
) -> Generator[list[PredictionResult]]:
    """Yield chunks of results, in any order.

    Args:
        requests: The requests to distribute. They are consumed one Ray dataset at a time.
        predictor: The driver's predictor, which each worker reloads by name.
        cluster: The Ray options.
    """
    may_use_gpus = cluster.device in GPU_DEVICES
    local_gpu_count = _count_local_gpus() if may_use_gpus and cluster.address == "local" else 0
    with connect_to_ray(cluster.address, cluster.workers, local_gpu_count) as ray:
        resources = ray.cluster_resources()
        gpu_count = int(resources.get("GPU", 0))
        if may_use_gpus and gpu_count:
            worker_count = cluster.workers or gpu_count
            options = _build_actor_options(ray, predictor, cluster, worker_count, gpu_count)
            dataset_size = TASKS_PER_GPU_WORKER * worker_count
        else:
            worker_count = cluster.workers or max(1, int(resources.get("CPU", 1)))
            options = _build_task_options(ray, predictor, cluster, worker_count)
            dataset_size = TASKS_PER_WORKER * worker_count
        chunks = iter_chunks(requests, initial_size=FIRST_CHUNK_SIZE, max_size=MAX_TEXTS_PER_TASK)
        for batch in batched(chunks, dataset_size, strict=False):
            yield from _predict_chunks(ray, batch, options)


def predict_chunk(row: ChunkRow, config: WorkerConfig) -> ChunkRow:
    """Predict one chunk in a worker.

    Args:
        row: The serialized requests.
        config: The predictor to use. Each worker process loads it once.
    """
    model_ids = tuple(config.model_ids.items())
    predictor = _load_worker_predictor(config.model_name, model_ids, config.device)
    requests = [PredictionRequest(*values) for values in json.loads(row["payload"])]
    results = replace(predictor, **config.settings).predict(requests)
    return {"chunk_index": row["chunk_index"], "payload": json.dumps(results)}


class PredictionActor:
    """`predict_chunk` as a callable class, which Ray Data requires for an actor pool."""

    def __call__(self, row: ChunkRow, config: WorkerConfig) -> ChunkRow:
        """Return the result of `predict_chunk` for `row` and `config`."""
        return predict_chunk(row, config)


@cache
def _load_worker_predictor(
    name: str, model_ids: tuple[tuple[str, str], ...], device: str
) -> Predictor:
    expected = dict(model_ids)
    predictor = load_model(
        name, humor="humor" in expected, stance="stance" in expected, device=device
    )
    if predictor.model_ids != expected:
        raise ModelError(
            f"The model {name} has different weights on a worker than on the driver. "
            "Install the same model on every node."
        )
    return predictor


def _count_local_gpus() -> int:
    """Count the CUDA devices. Ray's own count includes other GPUs, such as Apple's."""
    import torch

    return torch.cuda.device_count()


def _build_task_options(
    ray: ModuleType, predictor: Predictor, cluster: ClusterConfig, worker_count: int
) -> MapOptions:
    """Return the Ray options for CPU tasks.

    The device `auto` is replaced with `cpu`, because Ray leaves unreserved GPUs visible.
    """
    if cluster.device == "cuda":
        raise InputError("`device` is cuda, but Ray has no GPU. Use auto or cpu.")
    device = "cpu" if cluster.device == "auto" else cluster.device
    return {
        "fn": partial(predict_chunk, config=WorkerConfig.from_predictor(predictor, device)),
        "compute": ray.data.TaskPoolStrategy(size=worker_count),
        "memory": _compute_worker_memory(ray, predictor, cluster, "CPU"),
        # With any other limit, Ray retries a task that runs out of memory indefinitely.
        "max_retries": 0,
    }


def _build_actor_options(
    ray: ModuleType, predictor: Predictor, cluster: ClusterConfig, worker_count: int, gpu_count: int
) -> MapOptions:
    """Return the Ray options for GPU actors, which keep the model loaded.

    Tasks would reload the model, because Ray starts a new process for each GPU task.
    """
    return {
        "fn": PredictionActor,
        "fn_kwargs": {"config": WorkerConfig.from_predictor(predictor, cluster.device)},
        "compute": ray.data.ActorPoolStrategy(size=worker_count),
        "num_gpus": 1 / math.ceil(worker_count / gpu_count),
        "memory": _compute_worker_memory(ray, predictor, cluster, "GPU"),
        "max_restarts": 0,
    }


def _predict_chunks(
    ray: ModuleType, chunks: Iterable[list[PredictionRequest]], options: MapOptions
) -> Iterator[list[PredictionResult]]:
    """Run `chunks` as one Ray dataset. If a worker dies, resubmit the pending chunks."""
    pending = dict(enumerate(chunks))
    failure_count = 0
    while pending:
        rows = [ChunkRow(chunk_index=i, payload=json.dumps(chunk)) for i, chunk in pending.items()]
        # Ray plans to remove the retry limits, in a later version than this package allows.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
            dataset = ray.data.from_items(rows, override_num_blocks=len(rows)).map(**options)
        try:
            for row in dataset.iter_rows():
                del pending[row["chunk_index"]]
                failure_count = 0
                yield [PredictionResult(*values) for values in json.loads(row["payload"])]
        except ray.exceptions.RayTaskError as error:
            cause = str(error).strip().splitlines()[-1]
            raise ModelError(f"A Ray worker failed: {cause} Run again to resume.") from error
        except ray.exceptions.RayError as error:
            failure_count += 1
            if failure_count == MAX_CONSECUTIVE_FAILURES:
                raise ModelError(
                    f"Ray workers died {failure_count} times in a row: {str(error)[:600]} "
                    "If they ran out of memory, increase `worker_memory`. Run again to resume."
                ) from error


def _compute_worker_memory(
    ray: ModuleType, predictor: Predictor, cluster: ClusterConfig, resource: str
) -> int:
    """Return the bytes per worker, capped at the memory of the largest node with `resource`.

    Ray would wait indefinitely for a larger node.
    """
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    max_bytes = max((n.get("memory", 0) for n in nodes if n.get(resource)), default=math.inf)
    if cluster.worker_memory is None:
        pipe_count = len(predictor.model_ids) + (predictor.name not in SMALL_MODELS)
        return int(min(GB_PER_PIPE * 1e9 * pipe_count, max_bytes))
    if cluster.worker_memory * 1e9 > max_bytes:
        raise InputError(
            f"`worker_memory` is {cluster.worker_memory:g} GB, "
            f"but the largest Ray node has {max_bytes / 1e9:.1f} GB."
        )
    return int(cluster.worker_memory * 1e9)
