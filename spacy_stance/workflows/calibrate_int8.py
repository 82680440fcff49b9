"""Computes and checks the int8 calibration that is distributed with each pretrained model."""

import tempfile
from pathlib import Path

from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.errors import ModelError
from spacy_stance.models import pretrained, serialization
from spacy_stance.models.engine_selection import calibrate_and_export_encoder
from spacy_stance.models.humor.network import HumorNetwork
from spacy_stance.models.network import TextNetwork
from spacy_stance.models.pretrained import find_int8_calibration, write_int8_calibration
from spacy_stance.models.stance.network import StanceNetwork
from spacy_stance.workflows import create_app, run_app

NETWORK_TYPES: dict[str, type[TextNetwork]] = {"stance": StanceNetwork, "humor": HumorNetwork}

app = create_app()


@app.command()
def calibrate_pretrained() -> None:
    """Calibrate each pretrained model whose int8 calibration is missing or stale."""
    for path in sorted(pretrained.PRETRAINED_DIRECTORY.glob(f"*/*/{serialization.INDEX_FILE}")):
        directory = path.parent
        read_file = serialization.make_directory_reader(directory)
        spec = serialization.read_spec(read_file)
        if spec is None or find_int8_calibration(spec.id) is not None:
            continue
        network = serialization.load_adapter(NETWORK_TYPES[directory.parent.name], read_file).eval()
        if not isinstance(network.encoder, FastEncoder):
            continue
        with tempfile.TemporaryDirectory() as temporary_directory:
            export_path = Path(temporary_directory, "export")
            calibration = calibrate_and_export_encoder(
                network.encoder, network.predict_probe_texts, export_path
            )
        if calibration is None:
            raise ModelError(f"int8 changes the predictions of the model in '{directory}'.")
        write_int8_calibration(directory, spec.id, calibration)
        print(f"Calibrated {directory}")


if __name__ == "__main__":
    run_app(app)
