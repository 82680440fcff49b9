"""Metrics files: a table of numbers with its provenance, and the table as Markdown."""

import os
import platform
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import srsly

type Cell = int | float | str | None
"""A measured number, a name (such as a topic), or None for a missing value."""
type Table = Mapping[str, Mapping[str, Cell]]
"""Cells by row name and column name."""

_AUTO_MODELS = ("base", "multilingual")
"""The pretrained detectors between which "auto" routes."""
_HUMOR_F1_COLUMN = re.compile(r"(paper )?F1( SD)?")
"""Matches the humor F1 columns, which the AMTL-Humor paper reports to two decimals."""
_PERCENT_SCALE_COLUMN = re.compile(r"%|points|(test|dev) SD")


def write_table(
    table: Table,
    path: Path,
    *,
    stance_models: Iterable[str | Path] = (),
    humor_models: Iterable[str | Path] = (),
    seeds: Iterable[int] = (),
) -> None:
    """Print a table, and write it as JSON with the command, version and hardware of this process.

    Args:
        table: The measured values.
        path: The file to write. Its directory is created.
        stance_models: The detectors that were used. The id of each pretrained one is recorded.
        humor_models: The raters that were used. The id of each pretrained one is recorded.
        seeds: The random seeds that were used.
    """
    print(format_markdown(table))
    provenance = {
        "command": _format_command(),
        "version": version("spacy-stance"),
        "hardware": _describe_hardware(),
        "seeds": list(seeds),
        "models": read_pretrained_ids("stance", stance_models)
        | read_pretrained_ids("humor", humor_models),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    srsly.write_json(path, {"provenance": provenance, "table": table})


def read_table(path: Path) -> Table:
    """Return the table of the metrics file at `path`."""
    return srsly.read_json(path)["table"]


def read_pretrained_ids(task: str, models: Iterable[str | Path]) -> dict[str, str]:
    """Return the ids of the pretrained models among `models`, by "task/name".

    Args:
        task: "stance" or "humor".
        models: Names of pretrained models. Any other name, such as a path, is skipped.
    """
    # These import torch, which a benchmark that measures peak memory must load last.
    from spacy_stance.models.pretrained import PRETRAINED_DIRECTORY, PretrainedReader
    from spacy_stance.models.serialization import read_spec

    names = set(map(str, models))
    if "auto" in names:
        names.update(_AUTO_MODELS)
    pretrained_names = {path.name for path in (PRETRAINED_DIRECTORY / task).iterdir()}
    return {
        f"{task}/{name}": spec.id
        for name in sorted(names & pretrained_names)
        if (spec := read_spec(PretrainedReader(task, name)))
    }


def format_markdown(table: Table) -> str:
    """Return `table` as Markdown, with a fixed decimal precision per column."""
    names = dict.fromkeys(name for row in table.values() for name in row)
    columns = [_format_column(name, [row.get(name) for row in table.values()]) for name in names]
    lines = [["", *names], ["---"] * (len(names) + 1), *zip(table, *columns, strict=True)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _format_column(name: str, cells: Sequence[Cell]) -> list[str]:
    decimals = _select_decimals(name, [cell for cell in cells if isinstance(cell, float)])
    return [_format_cell(cell, decimals) for cell in cells]


def _select_decimals(column_name: str, values: Sequence[float]) -> int:
    """Return the number of decimal places for `values`, from 1 to 3 depending on magnitude.

    The result does not exceed the stored precision of `values`.
    """
    max_magnitude = max(map(abs, values), default=0)
    if _HUMOR_F1_COLUMN.fullmatch(column_name):
        decimals = 2
    elif _PERCENT_SCALE_COLUMN.search(column_name):
        decimals = 2 if max_magnitude < 1 else 1
    else:
        decimals = 3 if max_magnitude <= 1 else 2 if max_magnitude < 10 else 1
    while decimals > 1 and all(round(value, decimals - 1) == value for value in values):
        decimals -= 1
    return decimals


def _format_cell(cell: Cell, decimals: int) -> str:
    if isinstance(cell, float):
        return f"{cell:z,.{decimals}f}"
    return f"{cell:,}" if isinstance(cell, int) else cell or ""


def _format_command() -> str:
    """Return this process's command line, with each absolute path redacted as "PATH"."""
    spec = getattr(sys.modules["__main__"], "__spec__", None)
    program = ["-m", spec.name] if spec else [Path(sys.argv[0]).name]
    arguments = []
    for argument in sys.argv[1:]:
        option, separator, value = argument.rpartition("=")
        arguments.append(f"{option}{separator}PATH" if Path(value).is_absolute() else argument)
    return shlex.join(["python", *program, *arguments])


def _describe_hardware() -> dict[str, Cell]:
    import torch

    from spacy_stance.encoder.engines.hardware import has_bf16

    cpu_name = platform.processor() or platform.machine()
    with suppress(OSError):  # Only Linux has this file, and its `processor()` names no model.
        cpu_info = Path("/proc/cpuinfo").read_text(encoding="utf-8")
        if match := re.search(r"^model name\s*: (.+)", cpu_info, re.MULTILINE):
            cpu_name = match[1]
    return {
        "system": platform.system(),
        "cpu": cpu_name,
        "cpu_count": os.process_cpu_count(),
        "cpu_has_bf16": has_bf16(torch.device("cpu")),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_initialized() else None,
        "torch": str(torch.__version__),
        "thread_count": torch.get_num_threads(),
    }
