"""The pretrained adapters in this package, and their int8 calibration.

The export recipe computes and verifies the calibration. A first run then only quantizes the
weights, and every machine uses the same smoothing factors.
"""

from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save

from spacy_stance.encoder.engines.calibration import ActivationPeaks

PRETRAINED_DIRECTORY = Path(__file__).parent.parent / "pretrained"
CALIBRATION_FILE = "calibration.safetensors"


@dataclass(frozen=True)
class PretrainedReader:
    """A `FileReader` for a pretrained model. It stores no path, so its pickle is portable.

    Attributes:
        task: "stance" or "humor".
        name: The model's name, such as "base".
    """

    task: str
    name: str

    @property
    def directory(self) -> Path:
        """The model's directory in this installation."""
        return PRETRAINED_DIRECTORY / self.task / self.name

    def __call__(self, file_name: str) -> bytes:
        """Return the contents of a model file.

        Args:
            file_name: The file's name in `directory`.
        """
        return (self.directory / file_name).read_bytes()


def write_int8_calibration(directory: Path, model_id: str, peaks: ActivationPeaks) -> None:
    """Write the int8 calibration of a pretrained model.

    Args:
        directory: The model's directory.
        model_id: The id of the model's weights.
        peaks: Each linear layer's maximum input magnitudes on the probe texts.
    """
    (directory / CALIBRATION_FILE).write_bytes(save(peaks, {"model_id": model_id}))


def find_int8_calibration(model_id: str) -> ActivationPeaks | None:
    """Return the int8 calibration of a pretrained model, or None for any other model.

    Args:
        model_id: The id of the weights. A saved copy of a pretrained model has the same id.
    """
    for path in PRETRAINED_DIRECTORY.glob(f"*/*/{CALIBRATION_FILE}"):
        with safe_open(path, "pt") as file:
            if file.metadata()["model_id"] == model_id:
                return load_file(path)
    return None
