"""The options of `predict`, `rate` and `pilot`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from spacy_stance.errors import InputError
from spacy_stance.jobs.cluster import ClusterConfig
from spacy_stance.jobs.model import DEFAULT_DEVICE, DEFAULT_MODEL, check_device_name
from spacy_stance.jobs.targets import collect_targets


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    """The options of a job.

    Each field is the parameter of `analysis.predict` or `analysis.rate` with the same name.

    `targets` maps each target to its paraphrases, and includes the `targets_file` rows. It is None
    for a rating-only job.
    """

    targets: dict[str, list[str]] | None = None
    targets_file: str | Path | None = None
    text_column: str = "text"
    target_column: str | None = None
    about: str | None = None
    about_column: str | None = None
    model: str | Path = DEFAULT_MODEL
    humor: bool = False
    evidence: bool = False
    early_exit: bool = True
    language: str | None = None
    device: str = DEFAULT_DEVICE
    encoding: str | None = None
    format: str | None = None
    output_format: str | None = None
    exact: bool = False
    ray: str | None = None
    workers: int | None = None
    worker_memory: float | None = None
    overwrite: bool = False

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Build the options from a function's or command's `arguments`, ignoring unknown keys."""
        values = {f.name: arguments[f.name] for f in fields(cls) if f.name in arguments}
        if "targets" in values:
            values["targets"] = collect_targets(values["targets"], values.get("targets_file"))
        return cls(**values)

    def __post_init__(self) -> None:
        check_device_name(self.device)
        if not self.ray and (self.workers is not None or self.worker_memory is not None):
            raise InputError("`workers` and `worker_memory` apply only to Ray. Set `ray` too.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"`workers` must be at least 1, got {self.workers}.")
        if self.worker_memory is not None and not self.worker_memory > 0:
            raise InputError(f"`worker_memory` must be more than 0 GB, got {self.worker_memory}.")

    @property
    def cluster(self) -> ClusterConfig | None:
        """The Ray cluster to score on, or None for a run in this process."""
        if not self.ray:
            return None
        return ClusterConfig(self.ray, self.workers, self.worker_memory, self.device)
