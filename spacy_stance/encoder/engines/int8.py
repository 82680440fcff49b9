"""The int8 engine, for CPUs without bf16, and the disk cache of its ONNX exports."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from spacy_stance.encoder.disk_cache import compute_fast_checksum, get_cache_directory
from spacy_stance.encoder.engines.concurrent import ConcurrentEngine
from spacy_stance.encoder.engines.engine import Engine, replace_modules
from spacy_stance.encoder.engines.onnx_layers import OnnxLayerStack
from spacy_stance.encoder.fast.transformer import FastEncoder

MAX_CACHED_EXPORTS = 10
"""The maximum number of cached exports: enough for all pretrained and several fine-tuned models."""
_GRAPH_VERSION = 5
"""The export format version. Increment it when the graph, its inputs or its weights change."""
_CHECKSUM_FILE = "checksum.xxh3"


def build_int8_engine(encoder: FastEncoder, directory: Path) -> Engine:
    """Return an engine that runs the encoder's layers on ONNX Runtime.

    Args:
        encoder: The trained encoder, which supplies the embeddings.
        directory: The export directory that `export_layers` wrote for `encoder`.
    """
    layers = OnnxLayerStack(directory, encoder.config)
    return ConcurrentEngine(replace_modules(encoder, {encoder.layers: layers}), "int8")


def get_export_directory(model_id: str) -> Path:
    """Return the cache directory of a model's export, which is portable between machines.

    Args:
        model_id: The id of the model's weights.
    """
    name = hashlib.sha256(f"{model_id} {_GRAPH_VERSION}".encode()).hexdigest()[:32]
    return get_cache_directory() / f"{name}.onnx"


def write_export_checksum(directory: Path) -> None:
    """Store the checksum that `is_export_intact` verifies.

    Args:
        directory: The directory of a complete export.
    """
    (directory / _CHECKSUM_FILE).write_bytes(_compute_checksum(directory))


def is_export_intact(directory: Path) -> bool:
    """Return whether an export exists and matches its checksum.

    Args:
        directory: The export directory.
    """
    try:
        return (directory / _CHECKSUM_FILE).read_bytes() == _compute_checksum(directory)
    except OSError:
        return False


def mark_export_used(directory: Path) -> None:
    """Update an export's modification time, and evict the least recently used exports.

    Args:
        directory: The directory of the export that is in use.
    """
    with suppress(OSError):  # a read-only cache is still usable
        os.utime(directory)
        exports = sorted(directory.parent.glob("*.onnx"), key=lambda path: -path.stat().st_mtime_ns)
        for export in exports[MAX_CACHED_EXPORTS:]:
            # The rename is atomic, so no process opens a partly deleted export.
            with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
                export.rename(Path(temporary_directory, export.name))


def _compute_checksum(directory: Path) -> bytes:
    return compute_fast_checksum(sorted(directory.glob("layers-*"))).encode()
