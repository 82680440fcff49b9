"""A training log with a column for each term of the loss."""

import sys
from collections.abc import Callable
from typing import IO, Any

from spacy.language import Language
from tqdm import tqdm

from spacy_stance.pipeline.stance.detector import StanceDetector


def create_log_callbacks(
    nlp: Language, stdout: IO = sys.stdout, stderr: IO = sys.stderr
) -> tuple[Callable[[dict[str, Any] | None], None], Callable[[], None]]:
    """Return the `log_step` and `finalize` callbacks of a spaCy logger.

    Losses are means over the steps since the previous line. Scores are not multiplied by 100,
    which would distort an RMSE.

    Args:
        nlp: The pipeline that is trained.
        stdout: The stream for the log.
        stderr: Unused. spaCy passes it to every logger.
    """
    _log_graph_backends(nlp, stdout)
    score_weights = nlp.config["training"]["score_weights"]
    weighted_names = [name for name, weight in score_weights.items() if weight is not None]
    header: list[str] = []
    step_count = 0

    def write_row(cells: list[str]) -> None:
        padded = (cell.rjust(max(len(name), 7)) for cell, name in zip(cells, header, strict=True))
        tqdm.write("  ".join(padded), file=stdout)
        stdout.flush()

    def log_step(info: dict[str, Any] | None) -> None:
        nonlocal step_count, header
        step_count += 1
        if info is None:
            return
        score_names = [name for name in weighted_names if name in info["other_scores"]]
        loss_names = [key.split("/")[-1] for key in info["losses"]]
        column_names = ["epoch", "step", *loss_names, *score_names]
        if column_names != header:
            header = column_names
            write_row(header)
        values = [loss / step_count for loss in info["losses"].values()]
        values += [info["other_scores"][name] for name in score_names]
        write_row([str(info["epoch"]), str(info["step"]), *(f"{value:.4f}" for value in values)])
        step_count = 0

    return log_step, lambda: None


def _log_graph_backends(nlp: Language, stdout: IO) -> None:
    frozen_components = nlp.config["training"]["frozen_components"]
    for name, pipe in nlp.pipeline:
        if name in frozen_components or not isinstance(pipe, StanceDetector):
            continue
        if backend := pipe.select_graph_backend():
            print(f"{name} trains its graph on the {backend!r} backend.", file=stdout)
