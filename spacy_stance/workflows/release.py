"""Exports a trained pipeline as a wheel, or as one of this package's pretrained models."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

import spacy

from spacy_stance.errors import ModelError
from spacy_stance.models import pretrained, serialization
from spacy_stance.models.humor.network import LANGUAGES_SETTING
from spacy_stance.models.pretrained import PretrainedReader
from spacy_stance.pipeline.base import NetworkPipe
from spacy_stance.text.preprocessing import PREPROCESSING, PREPROCESSING_VERSION
from spacy_stance.training.packaging import build_wheel
from spacy_stance.workflows import create_app, results, run_app

RATER_LANGUAGES = {
    "base": ["de", "en", "es", "fr", "it", "nl", "pt", "zh"],
    "fast": ["en"],
    "multilingual": ["ar", "de", "en", "hi", "pl", "pt", "zh"],
}
"""The languages in which each pretrained rater was measured to rank offensive texts correctly."""

app = create_app()


@app.command()
def package(model: Path, name: str, card: Path, metrics: Path, output: Path) -> None:
    """Build the wheel `en_NAME` in OUTPUT. Its README is CARD, followed by the table METRICS."""
    for path in (model, card, metrics):
        if not path.exists():
            raise ModelError(f"'{path}' does not exist. Run the training workflow first.")
    if metrics.stat().st_mtime < (model / "meta.json").stat().st_mtime:
        raise ModelError(f"'{metrics}' is older than '{model}'. Run the evaluation step first.")
    scores = results.format_markdown(results.read_table(metrics))
    model_card = f"{card.read_text(encoding='utf-8')}\n## Scores\n\n{scores}"
    print(f"Built {build_wheel(model, name, version('spacy-stance'), model_card, output)}")


@app.command()
def export_adapter(model: Path, name: str) -> None:
    """Save the trained weights of MODEL in this package's source, as the pretrained model NAME."""
    for _, pipe in spacy.load(model).pipeline:
        if isinstance(pipe, NetworkPipe):
            destination = PretrainedReader(pipe.task, name)
            serialization.save_pretrained(pipe.shim.network, destination.directory)
            apply_pretrained_settings(destination)
            print(f"Wrote {destination.directory}")


@app.command()
def configure() -> None:
    """Apply the settings that `export-adapter` adds to every pretrained model, not its weights."""
    for path in sorted(pretrained.PRETRAINED_DIRECTORY.glob(f"*/*/{serialization.INDEX_FILE}")):
        apply_pretrained_settings(PretrainedReader(path.parent.parent.name, path.parent.name))


def apply_pretrained_settings(model: PretrainedReader) -> None:
    """Enable preprocessing in the spec of `model`, and set the supported languages of a rater.

    If the settings change, the predictions change too, so the model gets a new id.
    """
    path = model.directory / serialization.INDEX_FILE
    index = json.loads(path.read_bytes())
    spec = index["spec"]
    settings = spec["settings"] | {PREPROCESSING: PREPROCESSING_VERSION}
    if model.task == "humor" and model.name in RATER_LANGUAGES:
        settings[LANGUAGES_SETTING] = RATER_LANGUAGES[model.name]
    if settings != spec["settings"]:
        fingerprint = json.dumps([spec["id"], settings], sort_keys=True).encode()
        spec |= {"settings": settings, "id": hashlib.sha256(fingerprint).hexdigest()[:32]}
        path.write_bytes(f"{json.dumps(index, indent=2)}\n".encode())


if __name__ == "__main__":
    run_app(app)
