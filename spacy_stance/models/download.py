"""Prefetches a backbone and prebuilds its engine, for the local cache or for offline use."""

import shutil
from pathlib import Path

from spacy_stance.encoder.backbone import Backbone, is_backbone_cached
from spacy_stance.encoder.engines import int8
from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.files import write_atomically
from spacy_stance.models.network import TextNetwork
from spacy_stance.models.shim import NetworkShim

_CACHE_PATH_DEPTH = 4
"""The number of components in a Hub or assets cache path, as in REPO/snapshots/REVISION/FILE."""


def needs_download(shim: NetworkShim) -> bool:
    """Return whether loading a network would download its backbone.

    Args:
        shim: The shim that holds the network.
    """
    source = _get_backbone_source(shim)
    return source is not None and not is_backbone_cached(*source)


def download_backbone(shim: NetworkShim) -> list[Path]:
    """Download the backbone of an adapter that is not loaded yet, and return its cached files.

    Args:
        shim: The shim that holds the network. If the network needs no backbone, the result is
            empty.
    """
    source = _get_backbone_source(shim)
    return [] if source is None else Backbone(*source).paths


def prepare_network(shim: NetworkShim, output_directory: Path | None = None) -> None:
    """Download and verify a network's backbone, and export it to int8 if it will run in int8.

    Args:
        shim: The shim of a network that has not been used yet. The network is released afterwards.
        output_directory: The directory that receives copies of the backbone and the int8 export,
            in the layout of HF_HOME, regardless of the precision that this machine uses.
    """
    backbone_paths = download_backbone(shim)
    network = shim.network
    if isinstance(network, TextNetwork):
        if output_directory is not None and isinstance(network.encoder, FastEncoder):
            network.precision = "int8"
        if network.engine.precision == "int8" and output_directory is not None:
            export_directory = int8.get_export_directory(network.spec.id)
            _copy_cache_entry(export_directory, output_directory / "assets")
    if output_directory is not None:
        for path in backbone_paths:
            _copy_cache_entry(path, output_directory / "hub")
    shim.set_network(None)


def _get_backbone_source(shim: NetworkShim) -> tuple[str, str | None] | None:
    """Return the Hub name and revision, or None if the weights are loaded or in a directory."""
    spec = shim.spec
    if spec is None or shim.is_loaded:
        return None
    name = shim.backbone_directory or spec.settings["encoder"]
    return None if Path(name).is_dir() else (name, spec.backbone_revision)


def _copy_cache_entry(source: Path, cache_directory: Path) -> None:
    destination = cache_directory.joinpath(*source.parts[-_CACHE_PATH_DEPTH:])
    destination.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(destination) as temporary_path:
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, temporary_path)
