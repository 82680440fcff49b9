"""Time and peak memory measurement, without imports that would increase the peak."""

import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

_MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
_FIRST_PREDICTION_PROGRAM = """
import spacy
nlp = spacy.blank("en")
nlp.add_pipe("{factory}", config={{"pretrained": "{name}", "precision": "{precision}"}})
doc = nlp("Coal is killing us.")
print({expression}, flush=True)
"""
_FACTORY_AND_EXPRESSION = {
    "stance": ("stance_detector", 'doc._.stance("coal").scores'),
    "humor": ("humor_rater", "doc._.humor"),
}


def measure_seconds[**P](function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> float:
    """Return the wall-clock seconds of `function(*args, **kwargs)`."""
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def exhaust_iterable(items: Iterable[object]) -> None:
    """Exhaust `items` without keeping them."""
    deque(items, maxlen=0)


def get_peak_memory_bytes() -> int:
    """Return the peak resident set size of this process."""
    import resource  # Unavailable on Windows, where the accuracy benchmarks import this module.

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_UNIT_BYTES


def call_function_in_subprocess[**P, R](
    function: Callable[P, R], *args: P.args, **kwargs: P.kwargs
) -> R:
    """Return `function(*args, **kwargs)` from a new process, which isolates its peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def measure_python_process(*arguments: str | Path) -> tuple[float, float]:
    """Run Python with `arguments`, and return its seconds and peak GB, startup included."""
    start = time.perf_counter()
    command = [sys.executable, *arguments]
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss * _MAXRSS_UNIT_BYTES / 1e9


def measure_first_prediction(
    model: str, precision: str = "auto", environment: Mapping[str, str] | None = None
) -> tuple[float, bytes]:
    """Return the seconds until a new process prints its first prediction, and that prediction.

    Args:
        model: A pretrained model as "task/name", such as "stance/base".
        precision: The pipe's `precision` setting.
        environment: The environment variables of the process. By default they are inherited.
    """
    task, name = model.split("/")
    factory, expression = _FACTORY_AND_EXPRESSION[task]
    program = _FIRST_PREDICTION_PROGRAM.format(
        factory=factory, name=name, precision=precision, expression=expression
    )
    start = time.perf_counter()
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout is not None
        if not (line := process.stdout.readline()):
            raise RuntimeError(f"The process for model '{model}' printed no prediction.")
        return time.perf_counter() - start, line
