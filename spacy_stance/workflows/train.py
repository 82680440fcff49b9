"""Trains a pipeline from a config, resuming from its checkpoint if there is one."""

from collections.abc import Mapping
from pathlib import Path

import typer
from spacy.util import load_config
from thinc.api import Config
from weasel.util import parse_config_overrides

from spacy_stance.errors import InputError
from spacy_stance.training.trainer import CHECKPOINT_SECONDS, train_pipeline
from spacy_stance.workflows import create_app, run_app

app = create_app()


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def main(
    context: typer.Context,
    config: Path,
    output: Path,
    phase: str | None = None,
    gpu_id: int = -1,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
) -> None:
    """Train CONFIG into OUTPUT/model-best. Override settings as for `spacy train`."""
    overrides = parse_config_overrides(context.args, "SPACY_CONFIG_OVERRIDES")
    phase_config = load_phase_config(config, phase, overrides)
    model = train_pipeline(
        phase_config, output, gpu_id=gpu_id, checkpoint_seconds=checkpoint_seconds
    )
    print(f"The model is in '{model}'.")


def load_phase_config(path: Path, phase: str | None, overrides: Mapping[str, object]) -> Config:
    """Return a config with one of its `[phases]` applied.

    Args:
        path: The config file.
        phase: The phase's name, or None for the first phase, which has no overrides.
        overrides: Further settings by dotted name. They take precedence over the phase's.
    """
    phases = load_config(path).get("phases", {})
    if phase is not None and phase not in phases:
        raise InputError(f"`phase` must be one of {list(phases)} for '{path}', got {phase!r}.")
    config = load_config(path, {**phases.get(phase, {}), **overrides})
    config.pop("phases", None)
    return config


if __name__ == "__main__":
    run_app(app)
