"""Fits the exits at which confidently classified pairs stop, and selects them on dev data.

The selection is the cheapest set of depths, with one shared margin, that meets three limits: on the
measured loss of macro-F1, on the expected loss of accuracy, and on the calibration error. The
expected loss treats the full network's calibrated probabilities as the distribution of the gold
label. It has far less variance than F1, so it excludes selections that meet the F1 limit by chance.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spacy_stance.metrics import compute_calibration_error, compute_f1_by_label, fit_temperature
from spacy_stance.models.stance.early_exit import (
    EarlyExitClassifier,
    compute_margins,
    convert_soft_labels,
)
from spacy_stance.models.stance.network import StanceNetwork
from spacy_stance.training.early_exit import distill_classifier
from spacy_stance.training.exit_features import ExitFeatures

MAX_LOSS = 0.3
"""The limit on the loss of macro-F1, and on the expected loss of accuracy, in points."""
MAX_CALIBRATION_ERROR_INCREASE = 0.005
_MIN_SAVING = 0.08
"""The minimum fraction of the cost that the exits must save. Overhead cancels a smaller saving."""
_MAX_EXIT_COUNT = 3
_MARGINS = [step / 40 for step in range(4, 40)]
_LAST_LAYER_COST = 0.25
"""The relative cost of the last layer, which projects all tokens but outputs only `[CLS]`."""
_EXIT_COST = 0.05
"""The approximate cost, in layers, of classifying a pair and repacking its batch."""


class DevLabel(NamedTuple):
    """The gold label of a dev pair, and the name of its dev set."""

    dev_set: str
    label: str


class ExitSelection(NamedTuple):
    """The ascending `depths` of the confidence exits, and their shared `margin`."""

    depths: tuple[int, ...] = ()
    margin: float = 1.0


class ExitSimulator:
    """Computes the dev predictions and the cost of any `ExitSelection`, without the encoder.

    Args:
        network: A network with a relevance exit.
        classifiers: The candidate confidence exits, by depth.
        data: The network's features and outputs for the dev items.
        gold: The gold label of each item.
    """

    def __init__(
        self,
        network: StanceNetwork,
        classifiers: Mapping[int, EarlyExitClassifier],
        data: ExitFeatures,
        gold: Sequence[DevLabel],
    ) -> None:
        screen, no_stance_index = network.screen, network.no_stance_index
        assert screen is not None and no_stance_index is not None
        outputs = {
            classifier.depth: classifier.predict(data.features[classifier.depth], no_stance_index)
            for classifier in (screen, *classifiers.values())
        }
        self._probabilities = {depth: output.probabilities for depth, output in outputs.items()}
        self._margins = {depth: compute_margins(p) for depth, p in self._probabilities.items()}
        self._screen_mask = screen.compute_exit_mask(outputs[screen.depth])
        self._screen_depth = screen.depth
        self._layer_count = network.encoder.config.num_hidden_layers
        self._full = convert_soft_labels(data.soft_labels.double(), no_stance_index).probabilities
        self._labels = np.array(network.spec.labels)
        self._dev_sets, self._gold = map(np.array, zip(*gold, strict=True))
        self._full_f1, self._full_calibration_error = self._score_probabilities(self._full)

    def compute_cost(self, selection: ExitSelection) -> float:
        """Return the mean number of layers that an item runs with `selection`, with overhead."""
        depths, _ = self._route_items(selection)
        layer_counts = depths.double().clamp(max=self._layer_count - 1 + _LAST_LAYER_COST)
        exit_counts = (depths[:, None] >= torch.tensor(selection.depths)).sum(1)
        return (layer_counts + _EXIT_COST * exit_counts).mean().item()

    def meets_limits(self, selection: ExitSelection) -> bool:
        """Return whether `selection` keeps the full network's accuracy and calibration."""
        _, probabilities = self._route_items(selection)
        if self._compute_expected_loss(probabilities) >= MAX_LOSS:
            return False
        f1, calibration_error = self._score_probabilities(probabilities)
        return (
            self._full_f1 - f1 < MAX_LOSS
            and calibration_error - self._full_calibration_error < MAX_CALIBRATION_ERROR_INCREASE
        )

    def compute_metrics(self, selection: ExitSelection) -> dict[str, float]:
        """Return the cost, the losses and the exit rates of `selection`."""
        depths, probabilities = self._route_items(selection)
        f1, calibration_error = self._score_probabilities(probabilities)
        is_same_label = probabilities.argmax(1) == self._full.argmax(1)
        return {
            "pairs": len(depths),
            "layers per pair": self.compute_cost(selection),
            "macro-F1 loss": self._full_f1 - f1,
            "expected accuracy loss": self._compute_expected_loss(probabilities),
            "calibration error increase": calibration_error - self._full_calibration_error,
            "same label, %": 100 * is_same_label.double().mean().item(),
            **{
                f"exit at depth {depth}, %": 100 * (depths == depth).double().mean().item()
                for depth in (self._screen_depth, *selection.depths)
            },
        }

    def _route_items(self, selection: ExitSelection) -> tuple[Tensor, Tensor]:
        """Return each item's (N,) final depth, and its (N, labels) probabilities."""
        masks = {depth: self._margins[depth] > selection.margin for depth in selection.depths}
        depths = torch.full(self._screen_mask.shape, self._layer_count)
        probabilities = self._full
        for depth, mask in reversed(({self._screen_depth: self._screen_mask} | masks).items()):
            depths[mask] = depth
            probabilities = torch.where(mask[:, None], self._probabilities[depth], probabilities)
        return depths, probabilities

    def _compute_expected_loss(self, probabilities: Tensor) -> float:
        accuracies = self._full.gather(1, probabilities.argmax(1, keepdim=True))[:, 0]
        return 100 * (self._full.amax(1) - accuracies).mean().item()

    def _score_probabilities(self, probabilities: Tensor) -> tuple[float, float]:
        """Return the mean macro-F1 of the dev sets, and the calibration error of all items."""
        predicted = self._labels[probabilities.argmax(1).numpy()]
        macro_f1s = []
        for name in np.unique(self._dev_sets):
            mask = self._dev_sets == name
            labels = sorted(set(self._gold[mask]))
            f1_by_label = compute_f1_by_label(self._gold[mask], predicted[mask], labels)
            macro_f1s.append(100 * fmean(f1_by_label.values()))
        confidences = probabilities.amax(1).numpy()
        return fmean(macro_f1s), compute_calibration_error(confidences, predicted == self._gold)


def fit_confidence_exits(
    network: StanceNetwork, data: ExitFeatures, dev_data: ExitFeatures, gold: Sequence[DevLabel]
) -> dict[str, dict[str, float]]:
    """Add the cheapest confidence exits that meet the limits on dev data, if any do.

    Args:
        network: A network whose only exit is a relevance exit.
        data: The training items. Each depth above the relevance exit is a candidate.
        dev_data: The dev items, at the same depths. Pairs with several windows are ignored.
        gold: The gold label of each dev pair.

    Returns:
        The dev metrics with the relevance exit only, and with all exits.
    """
    pair_indices = dev_data.pair_indices
    dev_data = dev_data.select_items(pair_indices.bincount()[pair_indices] == 1)
    classifiers = {
        depth: network.create_exit_classifier(depth)
        for depth in sorted(data.features)
        if depth > network.encoder.early_exit_depth
    }
    for classifier in classifiers.values():
        distill_classifier(classifier, data)
        _calibrate_classifier(classifier, dev_data)
    item_gold = [gold[index] for index in dev_data.pair_indices.tolist()]
    simulator = ExitSimulator(network, classifiers, dev_data, item_gold)
    selection = _select_exits(simulator, list(classifiers))
    for depth in selection.depths:
        classifiers[depth].margin = selection.margin
        network.add_confidence_exit(classifiers[depth])
    return {
        "relevance exit": simulator.compute_metrics(ExitSelection()),
        "all exits": simulator.compute_metrics(selection),
    }


def _select_exits(simulator: ExitSimulator, candidate_depths: Sequence[int]) -> ExitSelection:
    selections = [
        ExitSelection(depths, margin)
        for count in range(1, _MAX_EXIT_COUNT + 1)
        for depths in combinations(candidate_depths, count)
        for margin in _MARGINS
    ]
    costs = {selection: simulator.compute_cost(selection) for selection in selections}
    max_cost = (1 - _MIN_SAVING) * simulator.compute_cost(ExitSelection())
    candidates = sorted((s for s in selections if costs[s] <= max_cost), key=costs.__getitem__)
    return next(filter(simulator.meets_limits, candidates), ExitSelection())


@torch.no_grad()
def _calibrate_classifier(classifier: EarlyExitClassifier, data: ExitFeatures) -> None:
    """Fit a temperature to the soft labels of held-out `data`, and fold it into the last layer."""
    logits = classifier(data.features[classifier.depth].to(classifier.centre)).cpu()
    rows, classes = data.soft_labels.nonzero(as_tuple=True)
    temperature = fit_temperature(logits[rows], classes, data.soft_labels[rows, classes])
    for parameter in classifier.classify[-1].parameters():
        parameter.div_(temperature)
