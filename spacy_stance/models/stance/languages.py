"""The stance models that support only English."""

from spacy_stance.models.spec import NetworkSpec

_ENGLISH_ENCODERS = {
    "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33",
    "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
    "MoritzLaurer/deberta-v3-large-zeroshot-v2.0",
}


def is_english_only(spec: NetworkSpec) -> bool:
    """Return whether the encoder in `spec` is known to support only English.

    Args:
        spec: The model's specification. The result is False for an unrecognized encoder.
    """
    return spec.settings["encoder"] in _ENGLISH_ENCODERS
