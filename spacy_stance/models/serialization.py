"""Serialization of a network: self-contained, or as an adapter that references its backbone.

A serialized network has these files:

    model.json            the format version, the `NetworkSpec`, and a SHA-256 of each other file
    weights.safetensors   every tensor, or for an adapter only the trained tensors
    tokenizer files       byte-for-byte copies of the backbone's; an adapter has none
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from spacy_stance.encoder.backbone import SLOW_TOKENIZER_FILES, Backbone
from spacy_stance.encoder.config import TransformersEncoderConfig
from spacy_stance.encoder.disk_cache import verify_sha256
from spacy_stance.errors import ModelError
from spacy_stance.models import migrations
from spacy_stance.models.network import Network, TextNetwork
from spacy_stance.models.spec import NetworkSpec
from spacy_stance.text.tokenizer import TOKENIZER_JSON

FORMAT_VERSION = 3
INDEX_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"

ModelFiles = dict[str, bytes]
"""File contents by file name."""
FileReader = Callable[[str], bytes]
"""Maps a file name to the file's contents."""


def serialize_network(network: Network | None) -> ModelFiles:
    """Return the files of a self-contained network.

    Args:
        network: The network, or None for an untrained pipe, which has only an index file.
    """
    if network is None:
        return _add_index(None, {})
    tensors = {
        name: _downcast_tensor_if_lossless(tensor) for name, tensor in network.state_dict().items()
    }
    files = {WEIGHTS_FILE: safetensors.torch.save(tensors), **network.tokenizer_files}
    return _add_index(network.spec, files)


def load_network[N: Network](network_class: type[N], read_file: FileReader) -> N | None:
    """Load a self-contained network, or return None if an untrained pipe was saved.

    Args:
        network_class: The network's class.
        read_file: The reader of the files that `serialize_network` returned.
    """
    spec = read_spec(read_file)
    if spec is None:
        return None
    file_names = _list_tokenizer_files(read_file)
    tokenizer_files = {name: _read_verified_file(read_file, name) for name in file_names}
    network = network_class(spec, tokenizer_files)
    weights = _read_weights(read_file, spec)
    if isinstance(network, TextNetwork):
        for name, _ in network.encoder.named_parameters():
            network.encoder.try_share_weight(name, weights[f"encoder.{name}"])
    network.load_state_dict(weights)
    return network


def serialize_adapter(network: Network) -> ModelFiles:
    """Return the files of an adapter: only the trained tensors, in fp16.

    Args:
        network: The trained network.
    """
    tensors = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).cpu()
        for name, tensor in network.get_trained_state().items()
    }
    return _add_index(network.spec, {WEIGHTS_FILE: safetensors.torch.save(tensors)})


def save_pretrained(network: Network, directory: Path) -> None:
    """Save a network as an adapter, the format of the pretrained models. `load_adapter` loads it.

    Args:
        network: The trained network.
        directory: The output directory. It is created if it does not exist.
    """
    write_model_files(directory, serialize_adapter(network))


def load_adapter[N: Network](
    network_class: type[N], read_file: FileReader, backbone_directory: str | None = None
) -> N:
    """Load an adapter onto its backbone, after verifying the backbone's checksum.

    Args:
        network_class: The network's class, a subclass of `TextNetwork`.
        read_file: The reader of the files that `serialize_adapter` returned.
        backbone_directory: A local copy of the backbone, or None to use the Hub cache.
    """
    spec = read_spec(read_file)
    assert spec is not None and issubclass(network_class, TextNetwork)
    backbone_name = spec.settings["encoder"]
    backbone = Backbone(backbone_directory or backbone_name, spec.backbone_revision)
    if not verify_sha256(backbone.paths, spec.backbone_checksum):
        raise ModelError(
            f"The files in '{backbone.directory}' are not those that this model was trained on. "
            f"Replace them with revision {spec.backbone_revision} of '{backbone_name}'."
        )
    network = network_class.from_pretrained(backbone, spec)
    network.load_trained_state(_read_weights(read_file, spec))
    return network


def read_format_version(read_file: FileReader) -> int:
    """Return the format version of a serialized network.

    Args:
        read_file: The reader of the network's files.
    """
    return _read_index(read_file)["format"]


def is_adapter(read_file: FileReader) -> bool:
    """Return whether a serialized network is an adapter, which needs its backbone.

    Args:
        read_file: The reader of the network's files.
    """
    spec = read_spec(read_file)
    return spec is not None and spec.shape is not None and not _list_tokenizer_files(read_file)


def needs_transformers(read_file: FileReader) -> bool:
    """Return whether a serialized network's encoder or tokenizer requires `transformers`.

    Args:
        read_file: The reader of the network's files.
    """
    spec = read_spec(read_file)
    if spec is not None and isinstance(spec.shape, TransformersEncoderConfig):
        return True
    return _list_tokenizer_files(read_file) not in ([], [TOKENIZER_JSON])


def read_adapter_files(read_file: FileReader) -> ModelFiles:
    """Return an adapter's files unchanged, after verifying the checksum of its weights.

    Args:
        read_file: The reader of the adapter's files.
    """
    return {
        INDEX_FILE: read_file(INDEX_FILE),
        WEIGHTS_FILE: _read_verified_file(read_file, WEIGHTS_FILE),
    }


def read_spec(read_file: FileReader) -> NetworkSpec | None:
    """Return a serialized network's spec in the current format, or None if it is untrained.

    Args:
        read_file: The reader of the network's files. Only the index file is read.
    """
    index = _read_index(read_file)
    fields = index["spec"]
    if fields is None:
        return None
    try:
        if index["format"] == 1:
            fields = migrations.migrate_format_1_spec(fields)
        return NetworkSpec.from_json(fields)
    except (KeyError, TypeError) as error:
        raise _make_corrupt_file_error(INDEX_FILE) from error


def make_directory_reader(directory: Path) -> FileReader:
    """Return a `FileReader` for a network on disk.

    Args:
        directory: The directory that contains the network's files.
    """
    return lambda name: (directory / name).read_bytes()


def write_model_files(directory: Path, files: ModelFiles) -> None:
    """Write a serialized network to disk.

    Args:
        directory: The output directory. It is created if it does not exist.
        files: The file contents by name.
    """
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def _add_index(spec: NetworkSpec | None, files: ModelFiles) -> ModelFiles:
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    index = {"format": FORMAT_VERSION, "spec": spec and spec.to_json(), "sha256": checksums}
    return files | {INDEX_FILE: f"{json.dumps(index, indent=2)}\n".encode()}


def _read_index(read_file: FileReader) -> dict[str, Any]:
    try:
        index = json.loads(read_file(INDEX_FILE))
        if index["format"] <= FORMAT_VERSION:
            return {key: index[key] for key in ("format", "spec", "sha256")}
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise _make_corrupt_file_error(INDEX_FILE) from error
    raise ModelError(
        f"This model was saved in format {index['format']}, and this release of spacy-stance "
        f"reads formats up to {FORMAT_VERSION}. Upgrade spacy-stance."
    )


def _list_tokenizer_files(read_file: FileReader) -> list[str]:
    checksums = _read_index(read_file)["sha256"]
    return [name for name in (TOKENIZER_JSON, *SLOW_TOKENIZER_FILES) if name in checksums]


def _read_weights(read_file: FileReader, spec: NetworkSpec) -> dict[str, Tensor]:
    tensors = safetensors.torch.load(_read_verified_file(read_file, WEIGHTS_FILE))
    if read_format_version(read_file) == 1:
        return migrations.migrate_format_1_weights(tensors, has_encoder=spec.shape is not None)
    return tensors


def _read_verified_file(read_file: FileReader, name: str) -> bytes:
    try:
        content = read_file(name)
    except (OSError, KeyError) as error:
        raise _make_corrupt_file_error(name) from error
    if hashlib.sha256(content).hexdigest() != _read_index(read_file)["sha256"].get(name):
        raise _make_corrupt_file_error(name)
    return content


def _make_corrupt_file_error(name: str) -> ModelError:
    return ModelError(
        f"The saved model's file '{name}' is missing or damaged. Copy or install the model again."
    )


def _downcast_tensor_if_lossless(tensor: Tensor) -> Tensor:
    """Return `tensor` on the CPU, cast to fp16 if lossless, as for a backbone's frozen weights."""
    if tensor.is_floating_point() and torch.equal(tensor.half().to(tensor.dtype), tensor):
        tensor = tensor.half()
    return tensor.cpu().contiguous()
