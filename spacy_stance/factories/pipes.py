"""The construction logic that the stance and humor factories share."""

from typing import TYPE_CHECKING, Any, cast

from spacy.language import Language
from thinc.api import Model

if TYPE_CHECKING:
    from spacy_stance.models.shim import NetworkShim
    from spacy_stance.pipeline.base import NetworkPipe

LOADING_DEFAULTS = {"backbone": None, "precision": "auto", "device": None}


def make_pipe[P: NetworkPipe](
    pipe_class: type[P],
    nlp: Language,
    name: str,
    model: Model,
    default_model: Model,
    pretrained: str | None,
    **settings: Any,
) -> P:
    """Create a pipe, which is untrained if the settings of `model` are not the defaults.

    Args:
        pipe_class: The pipe's class.
        nlp: The pipeline.
        name: The component's name in the pipeline.
        model: The thinc model from the config.
        default_model: The thinc model with default settings.
        pretrained: The name of the pretrained model, or None for an untrained model.
        **settings: The other keyword arguments of `pipe_class`.
    """
    model_settings = _get_model_settings(model)
    defaults = _get_model_settings(default_model)
    changed_keys = [key for key in defaults if model_settings.get(key) != defaults[key]]
    pipe = pipe_class(nlp, model, name, pretrained=None if changed_keys else pretrained, **settings)
    # "auto" and "base" are the defaults in a filled config, so they are not an explicit choice.
    if changed_keys and pretrained not in (None, "auto", "base"):
        pipe.config_error = (
            f'`pretrained = "{pretrained}"` names a trained model, and `model.{changed_keys[0]}` '
            "describes a new one. Omit the `model` block, or set `pretrained` to None."
        )
    return pipe


def _get_model_settings(model: Model) -> dict[str, Any]:
    return cast("NetworkShim", model.shims[0]).settings
