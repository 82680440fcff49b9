"""Seconds from the start of a process to its first prediction, for each pretrained model.

In a first run only the backbone is cached. In a later run the int8 export is cached too.
"""

import os
import tempfile
from typing import Annotated

import typer

from benchmarks.speed.timing import measure_first_prediction
from spacy_stance.encoder.backbone import Backbone
from spacy_stance.models import serialization
from spacy_stance.models.pretrained import PRETRAINED_DIRECTORY, PretrainedReader
from spacy_stance.workflows import METRICS_DIR, results


def measure_startup(model: str, precision: str) -> dict[str, float]:
    """Return the seconds of a first and a later run of `model` ("task/name") in `precision`."""
    spec = serialization.read_spec(PretrainedReader(*model.split("/")))
    assert spec is not None
    # This downloads the backbone, and puts it in the page cache for both runs alike.
    Backbone(spec.settings["encoder"], spec.backbone_revision).compute_checksum()
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = os.environ | {"HF_ASSETS_CACHE": cache_directory}
        first_seconds, first_output = measure_first_prediction(model, precision, environment)
        later_seconds, later_output = measure_first_prediction(model, precision, environment)
    if first_output != later_output:
        raise RuntimeError(
            f"Model '{model}' predicted {first_output!r} in its first run, "
            f"but {later_output!r} in its second."
        )
    return {
        "first run, s": first_seconds,
        "later run, s": later_seconds,
        "first ÷ later": first_seconds / later_seconds,
    }


def main(
    models: Annotated[list[str] | None, typer.Argument(help="Such as stance/base.")] = None,
    precision: str = "auto",
) -> None:
    """Write the startup times of MODELS, by default of every pretrained model."""
    models = models or sorted(
        path.parent.relative_to(PRETRAINED_DIRECTORY).as_posix()
        for path in PRETRAINED_DIRECTORY.glob(f"*/*/{serialization.INDEX_FILE}")
    )
    tasks_and_names = [model.split("/") for model in models]
    results.write_table(
        {model: measure_startup(model, precision) for model in models},
        METRICS_DIR / "speed/startup.json",
        stance_models=[name for task, name in tasks_and_names if task == "stance"],
        humor_models=[name for task, name in tasks_and_names if task == "humor"],
    )


if __name__ == "__main__":
    typer.run(main)
