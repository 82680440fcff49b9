"""The configuration of a network, which is saved in `model.json` next to its weights."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self
from uuid import uuid4

from spacy_stance.encoder.config import EncoderConfig, FineTuningConfig


@dataclass(kw_only=True)
class NetworkSpec:
    """The serializable configuration of a network, excluding its weights and tokenizer.

    The field names are the keys of `spec` in `model.json`.

    Attributes:
        settings: The architecture's settings, and the settings derived from the training data.
        labels: The output labels.
        shape: The encoder's config, or None for a listener, which has no encoder.
        backbone_revision: The backbone's commit on the Hub, or None for a local directory.
        backbone_checksum: The SHA-256 of the backbone's files.
        id: The model id, which changes whenever the weights do.
    """

    settings: dict[str, Any]
    labels: list[str]
    shape: EncoderConfig | None = None
    backbone_revision: str | None = None
    backbone_checksum: str = ""
    id: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Deserialize a spec.

        Args:
            fields: The result of `to_json`.
        """
        spec = cls(**fields)
        if fields["shape"] is not None:
            spec.shape = EncoderConfig.from_dict(fields["shape"])
        return spec

    def to_json(self) -> dict[str, Any]:
        """Return the spec as a JSON-serializable dict."""
        return asdict(self) | {"shape": self.shape and self.shape.to_dict()}


def get_tuning_config(settings: dict[str, Any]) -> FineTuningConfig:
    """Return the config that determines which encoder weights are trainable.

    Args:
        settings: The architecture's settings.
    """
    return FineTuningConfig(
        tune=settings["tune"],
        rank=settings["rank"],
        frozen_layers=settings["frozen_layers"],
        train_embeddings=settings["train_embeddings"],
    )
