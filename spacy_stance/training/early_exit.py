"""Trains an `EarlyExitClassifier` by self-distillation from the full network, without labels."""

from collections.abc import Sequence
from random import Random

import torch
from torch.nn.functional import cross_entropy

from spacy_stance.models.stance.early_exit import EarlyExitClassifier
from spacy_stance.models.stance.network import StanceNetwork
from spacy_stance.text.queries import Query
from spacy_stance.training.exit_features import ExitFeatures, collect_exit_features

_EPOCH_COUNT = 6
_MIN_STEPS = 300
_BATCH_SIZE = 128
_LEARNING_RATE = 2e-3
_MIN_REFIT_STEPS = 100
_REFIT_LEARNING_RATE = 3e-4
_MAX_REFIT_QUERIES = 2000


def fit_early_exit(
    network: StanceNetwork,
    data: ExitFeatures,
    depth: int,
    threshold: float,
    start: EarlyExitClassifier | None = None,
) -> None:
    """Replace a network's exits by a relevance exit, and train it on the network's predictions.

    Args:
        network: The trained network.
        data: The network's features at `depth`, and its outputs.
        depth: The number of encoder layers before the classifier.
        threshold: The predicted relevance below which a pair exits early.
        start: A classifier to fine-tune, from a network with the same lowest `depth` layers.
    """
    classifier = network.add_early_exit(depth, threshold)
    if start is None:
        distill_classifier(classifier, data)
    else:
        classifier.load_state_dict(start.state_dict())
        step_count = max(len(data.soft_labels) // _BATCH_SIZE, _MIN_REFIT_STEPS)
        _train_classifier(classifier, data, step_count, _REFIT_LEARNING_RATE)


def refit_early_exit(
    network: StanceNetwork,
    queries: Sequence[Query],
    previous: EarlyExitClassifier,
    depth: int,
    seed: int,
) -> None:
    """Restore a fine-tuned network's relevance exit, and train it on the new predictions.

    Confidence exits are not restored: their features have changed, and selecting a margin needs
    more labelled rows than a fine-tuning run holds out.

    Args:
        network: The network. Its lowest `depth` layers must be unchanged since `previous` was fit.
        queries: The queries that the network was fine-tuned on.
        previous: The network's early-exit classifier before fine-tuning.
        depth: The number of encoder layers before the classifier.
        seed: The random seed.
    """
    torch.manual_seed(seed)
    sample = Random(seed).sample(queries, min(len(queries), _MAX_REFIT_QUERIES))
    data = collect_exit_features(network, sample, [depth])
    fit_early_exit(network, data, depth, previous.threshold, previous)


def distill_classifier(classifier: EarlyExitClassifier, data: ExitFeatures) -> None:
    """Set the standardization of an untrained classifier, and train it.

    Args:
        classifier: The classifier, which is left in eval mode.
        data: A network's features at the classifier's depth, and its outputs.
    """
    std, mean = torch.std_mean(data.features[classifier.depth].float(), dim=0)
    classifier.centre.copy_(mean)
    # The lower bound keeps standardization from amplifying the rounding error of constant features.
    classifier.spread.copy_(std.clamp(min=std.median().item() / 4))
    step_count = max(_EPOCH_COUNT * len(data.soft_labels) // _BATCH_SIZE, _MIN_STEPS)
    _train_classifier(classifier, data, step_count, _LEARNING_RATE)


def _train_classifier(
    classifier: EarlyExitClassifier, data: ExitFeatures, step_count: int, learning_rate: float
) -> None:
    device = classifier.centre.device
    features, soft_labels = data.features[classifier.depth].to(device), data.soft_labels.to(device)
    optimizer = torch.optim.AdamW(classifier.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, total_steps=step_count)
    classifier.train()
    for indices in torch.randint(len(features), (step_count, _BATCH_SIZE)):
        optimizer.zero_grad()
        cross_entropy(classifier(features[indices].float()), soft_labels[indices]).backward()
        optimizer.step()
        schedule.step()
    classifier.eval()
