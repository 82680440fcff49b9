"""Migrates a network that an earlier release saved to the current format.

Compared with format 1, format 2 renames the encoder's modules, converts `rank = 0` to a `tune`
setting, stores no encoder for a listener, and records whether a stance model normalizes its input
and has a relevance head.

Format 3 adds optional settings, such as `preprocessing` and `languages`, and a rater's secondary
model. A network in format 2 needs no migration.
"""

from typing import Any

from torch import Tensor

_RENAMED_MODULES = {
    "mix": "attention_output",
    "mix_norm": "attention_norm",
    "expand": "intermediate",
    "contract": "output",
    "contract_norm": "output_norm",
}


def migrate_format_1_spec(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a network's spec in format 2.

    Args:
        fields: The `spec` object of a `model.json` in format 1.
    """
    settings = {"frozen_layers": 0} | fields["settings"]
    is_humor_model = "heads" in settings
    if settings["rank"]:
        settings["tune"] = "adapter"
    else:
        settings["tune"] = "none" if is_humor_model else "all"
    if not is_humor_model:
        settings = {"normalised": False, "relevance": False} | settings
    if fields["shape"]["layers"] == 0:
        listener_settings = {"heads": settings["heads"], "width": fields["shape"]["width"]}
        return fields | {"settings": listener_settings, "shape": None}
    return fields | {"settings": settings}


def migrate_format_1_weights(tensors: dict[str, Tensor], *, has_encoder: bool) -> dict[str, Tensor]:
    """Return a state dict with the tensor names of format 2.

    Args:
        tensors: The state dict in format 1.
        has_encoder: Whether to keep the encoder's tensors. False for a listener.
    """
    migrated = {}
    for name, tensor in tensors.items():
        if name == "epoch_pairs":
            migrated["recent.wanted"] = tensor
        elif not name.startswith("encoder."):
            migrated[name] = tensor
        elif has_encoder:
            parts = (_RENAMED_MODULES.get(part, part) for part in name.split("."))
            migrated[".".join(parts)] = tensor
    return migrated
