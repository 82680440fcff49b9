"""Process-wide settings for the encoder, scoped so that they do not affect the host program."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Literal

import torch

from spacy_stance.environment import set_environment_defaults

_IMPORT_PID = os.getpid()
_KERNEL_CACHE_LIMITS = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64", "LRU_CACHE_CAPACITY": "64"}
"""The environment variables that limit the kernel caches of oneDNN and of torch's wrapper.

Each defaults to 1,024 shapes. Nearly every batch has a new shape, so the default caches would use a
gigabyte and save no time."""

_thread_state = threading.local()
_locks_by_pid: dict[int, AbstractContextManager[bool]] = {}


@contextmanager
def limit_threads_after_fork() -> Iterator[None]:
    """Run torch on one thread in a forked child, where OpenMP's thread pool would deadlock."""
    with ExitStack() as stack:
        if os.getpid() != _IMPORT_PID:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


@contextmanager
def limit_kernel_caches(operation: Literal["batch", "packing"] = "batch") -> Iterator[None]:
    """Set the kernel caches' capacity in the environment during a thread's first `operation`.

    Args:
        operation: "packing" for weight prepacking, when oneDNN's cache reads its capacity, or
            "batch" for a forward pass, when torch's oneDNN wrapper reads its cache capacity.
    """
    is_first = not hasattr(_thread_state, operation)
    setattr(_thread_state, operation, True)
    with set_environment_defaults(**_KERNEL_CACHE_LIMITS if is_first else {}):
        yield


def get_loading_lock() -> AbstractContextManager[bool]:
    """Return this process's lock for loading models. A forked child creates a new lock."""
    return _locks_by_pid.setdefault(os.getpid(), threading.RLock())
