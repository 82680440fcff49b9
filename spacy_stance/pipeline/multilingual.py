"""The secondary model of `pretrained = "auto"`, which is loaded only if a text needs it."""

from spacy_stance.models import serialization
from spacy_stance.models.network import Network
from spacy_stance.models.pretrained import PretrainedReader
from spacy_stance.models.serialization import FileReader, ModelFiles
from spacy_stance.models.shim import NetworkShim

MULTILINGUAL_MODEL = "multilingual"
_SUBDIRECTORY = "other-languages"


def create_multilingual_shim[N: Network](
    primary_shim: NetworkShim[N], read_file: FileReader
) -> NetworkShim[N]:
    """Create the shim of the multilingual model.

    Args:
        primary_shim: The shim whose network class, settings, precision and device are copied.
        read_file: Reads the model's files.
    """
    shim = NetworkShim(primary_shim.network_class, primary_shim.settings, primary_shim.head_rate)
    shim.precision = primary_shim.precision
    shim.device = primary_shim.device
    if isinstance(read_file, PretrainedReader):
        shim.set_adapter(read_file)
    else:
        shim.load_files(read_file)
    return shim


def serialize_multilingual_shim(shim: NetworkShim | None) -> ModelFiles:
    """Return the multilingual model's files, without downloading a backbone that was never used.

    Args:
        shim: The multilingual model's shim, or None if the pipe has none.
    """
    files = shim.to_files(include_backbone=False) if shim else serialization.serialize_network(None)
    return {f"{_SUBDIRECTORY}/{name}": content for name, content in files.items()}


def load_multilingual_shim[N: Network](
    primary_shim: NetworkShim[N], read_file: FileReader
) -> NetworkShim[N] | None:
    """Load a saved pipe's multilingual model, or return None if the pipe has none.

    Args:
        primary_shim: The shim whose network class, settings, precision and device are copied.
        read_file: Reads the saved pipe's files.
    """
    shim = create_multilingual_shim(primary_shim, lambda name: read_file(f"{_SUBDIRECTORY}/{name}"))
    return shim if shim.spec else None
