"""Replaces the label set of a trained stance network, and transfers its classifier weights."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from spacy_stance.models.stance.network import (
    CONFIDENCE_EXITS_SETTING,
    CORRECTIONS_SETTING,
    EARLY_EXIT_SETTING,
    StanceNetwork,
    find_no_stance_index,
)

_NEW_LABEL_BIAS = -1.0
"""The initial logit of a new label relative to the no-stance label, which prevents ties."""


def relabel_network(network: StanceNetwork, sources: Mapping[str, str | None]) -> StanceNetwork:
    """Return a network with new labels, which shares the encoder of `network`.

    Relevance and early exit are kept if both label sets have a no-stance label. Corrections are
    dropped.

    Args:
        network: The trained network, which must not be used after the call.
        sources: For each new label, the equivalent old label, or None. A label without a source is
            initialized from the weights of the old no-stance label.
    """
    labels = list(sources)
    old_spec = network.spec
    settings = {
        key: value for key, value in old_spec.settings.items() if key != CORRECTIONS_SETTING
    }
    if find_no_stance_index(labels) is None:
        settings["relevance"] = False
        settings.pop(EARLY_EXIT_SETTING, None)
        settings.pop(CONFIDENCE_EXITS_SETTING, None)
    model_id = hashlib.sha256(repr((old_spec.id, sources)).encode()).hexdigest()[:32]
    spec = replace(old_spec, labels=labels, settings=settings, id=model_id)
    relabelled = StanceNetwork(spec, network.tokenizer_files)
    network.encoder.early_exit_depths = relabelled.encoder.early_exit_depths
    relabelled.encoder = network.encoder

    state = network.state_dict()
    exit_names = ["screen", *(f"exits.{index}" for index in range(len(network.exits)))]
    for layer in ("head.classify", *(f"{name}.classify.3" for name in exit_names)):
        if f"{layer}.weight" in state:
            state[f"{layer}.weight"], state[f"{layer}.bias"] = _select_label_rows(
                state[f"{layer}.weight"], state[f"{layer}.bias"], network, sources
            )
    relabelled.load_trained_state(state)
    return relabelled


def _select_label_rows(
    weight: Tensor, bias: Tensor, network: StanceNetwork, sources: Mapping[str, str | None]
) -> tuple[Tensor, Tensor]:
    """Return `weight` and `bias` with one row per new label, followed by the non-label rows."""
    old_labels = network.spec.labels
    parameters = torch.column_stack([weight, bias])
    if network.no_stance_index is None:
        new_row = parameters[: len(old_labels)].mean(0)
    else:
        new_row = parameters[network.no_stance_index].clone()
    new_row[-1] += _NEW_LABEL_BIAS
    rows = [
        parameters[old_labels.index(source)] if source else new_row for source in sources.values()
    ]
    selected = torch.stack([*rows, *parameters[len(old_labels) :]])
    return selected[:, :-1], selected[:, -1]
