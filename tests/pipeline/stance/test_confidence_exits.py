"""Confidence exits: routing, selection on dev data, and the workflow that fits them."""

from itertools import product
from unittest.mock import patch

import pytest
import spacy
import torch

from spacy_stance.errors import InputError, ModelError
from spacy_stance.models.stance.early_exit import compute_margins, convert_soft_labels
from spacy_stance.models.stance.relabel import relabel_network
from spacy_stance.text.queries import Query
from spacy_stance.training import early_exit, exit_features
from spacy_stance.training.confidence_exits import DevLabel, fit_confidence_exits
from spacy_stance.training.exit_features import ExitFeatures, collect_exit_features
from spacy_stance.workflows import screen

TOPICS = ["tea", "coal", "wind"]
QUERIES = [
    Query(f"we {verb} {topic}", TOPICS)
    for verb, topic in product(["love", "hate today", "today we love"], TOPICS)
]


@pytest.fixture(scope="module")
def model_directory(new_pipeline, make_backbone, tmp_path_factory):
    """An untrained five-layer model with a relevance head."""
    directory, _ = make_backbone("bert", num_hidden_layers=5, initializer_range=0.3)
    nlp, _ = new_pipeline(encoder=str(directory))
    get_network(nlp).add_relevance_head()
    nlp.to_disk(model_directory := tmp_path_factory.mktemp("five_layers"))
    return model_directory


@pytest.fixture
def nlp(model_directory, monkeypatch):
    monkeypatch.setattr(early_exit, "_MIN_STEPS", 100)
    torch.manual_seed(0)
    return spacy.load(model_directory)


def get_network(nlp):
    return nlp.get_pipe("stance_detector").shim.network


def find_midpoint(values):
    """Return a value near the median that is distinct from all `values`."""
    return values.sort().values[len(values) // 2 - 1 :][:2].mean().item()


def add_exits(network):
    """Add three exits that each take half of the pairs, and return the expected probabilities."""
    data = collect_exit_features(network, QUERIES, [1, 2, 3])
    index = network.no_stance_index
    expected = convert_soft_labels(data.soft_labels.double(), index).probabilities
    classifiers = [network.create_exit_classifier(depth).eval() for depth in (1, 2, 3)]
    outputs = [c.predict(data.features[c.depth], index) for c in classifiers]
    threshold = find_midpoint(outputs[0].relevance)
    network.add_early_exit(1, threshold).eval().load_state_dict(classifiers[0].state_dict())
    masks = [outputs[0].relevance < threshold]
    for classifier, output in zip(classifiers[1:], outputs[1:], strict=True):
        first, second, _ = output.probabilities.sort(descending=True).values.T
        classifier.margin = find_midpoint(first - second)
        masks.append(first - second > classifier.margin)
        network.add_confidence_exit(classifier)
    for output, mask in zip(outputs[::-1], masks[::-1], strict=True):
        expected[mask] = output.probabilities[mask]
    return expected


def assert_probabilities(outputs, expected):
    actual = torch.cat([output.probabilities for output in outputs])
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


def test_predict_uses_first_exit_that_accepts_each_pair_in_any_batch(nlp, tmp_path):
    full_depth = get_network(nlp).predict(QUERIES).probabilities
    expected = add_exits(get_network(nlp))
    nlp.to_disk(tmp_path)
    network = get_network(spacy.load(tmp_path))
    assert_probabilities([network.predict(QUERIES, early_exit=True)], expected)
    single_pairs = [Query(query.text, [target]) for query in QUERIES for target in query.targets]
    assert_probabilities([network.predict([q], early_exit=True) for q in single_pairs], expected)
    assert_probabilities([network.predict(QUERIES)], full_depth)


def test_relabel_network_permutes_outputs_of_every_exit(nlp):
    network = get_network(nlp)
    expected = add_exits(network).flip(1)
    relabelled = relabel_network(network, {label: label for label in network.spec.labels[::-1]})
    relabelled.precision = "fp32"
    assert_probabilities([relabelled.eval().predict(QUERIES, early_exit=True)], expected)


def test_refit_early_exit_keeps_only_relevance_exit(nlp):
    network = get_network(nlp)
    add_exits(network)
    early_exit.refit_early_exit(network, QUERIES, network.screen, 1, seed=0)
    assert network.encoder.early_exit_depths == (1,)
    assert "exits" not in network.spec.settings
    assert not any(name.startswith("exits") for name in network.state_dict())


def test_add_confidence_exit_raises_without_relevance_exit(nlp):
    network = get_network(nlp)
    with pytest.raises(InputError, match="must follow a relevance exit"):
        network.add_confidence_exit(network.create_exit_classifier(2, margin=0.5))


def test_compute_margins_returns_difference_of_two_highest():
    assert compute_margins(torch.tensor([[0.25, 0.125, 0.625]])).tolist() == [0.375]


def test_collect_exit_features_reads_cache_and_restores_network(nlp, tmp_path):
    network = get_network(nlp)
    model_id = network.spec.id
    expected = collect_exit_features(network, QUERIES, [1, 3], tmp_path)
    with patch.object(exit_features, "_encode_sequences", side_effect=AssertionError):
        actual = collect_exit_features(network, QUERIES, [1, 3], tmp_path)
    torch.testing.assert_close(actual, expected)
    assert (network.spec.id, network.encoder.early_exit_depths) == (model_id, ())


@pytest.mark.parametrize(("informative_depths", "expected"), [((), (1,)), ((3,), (1, 3))])
def test_fit_confidence_exits_selects_only_informative_depths(nlp, informative_depths, expected):
    network = get_network(nlp)
    classes = torch.arange(600) % 3
    soft_labels = torch.eye(4)[classes] * 0.8 + 0.05

    def sample_data():
        features = {depth: torch.randn(600, 64) for depth in (1, 2, 3)}
        for depth in informative_depths:
            features[depth] += 5 * torch.eye(4)[classes].repeat(1, 16)
        return ExitFeatures(features, soft_labels, torch.arange(600))

    network.add_early_exit(1, threshold=0.0)
    gold = [DevLabel("dev", network.spec.labels[index]) for index in classes]
    with patch("spacy_stance.training.confidence_exits.MAX_CALIBRATION_ERROR_INCREASE", 0.1):
        table = fit_confidence_exits(network, sample_data(), sample_data(), gold)
    assert network.encoder.early_exit_depths == expected
    assert table["all exits"]["macro-F1 loss"] == 0


def test_screen_workflow_saves_exits_and_starts_from_previous_model(
    nlp, model_directory, tmp_path, monkeypatch
):
    gold = [DevLabel("dev", "neutral")] * len(QUERIES) * len(TOPICS)
    monkeypatch.setattr(screen, "_sample_queries", lambda *_: QUERIES)
    monkeypatch.setattr(screen, "_sample_dev_queries", lambda _: (QUERIES, gold))
    model, first, second = str(model_directory), tmp_path / "first", tmp_path / "second"
    screen.main(model, first, depth=2)
    screen.main(model, second, depth=2, start=str(first))
    networks = [get_network(spacy.load(path)) for path in (first, second)]
    assert networks[1].spec.settings["screen"] == {"depth": 2, "threshold": 0.05}
    torch.testing.assert_close(networks[1].screen.centre, networks[0].screen.centre)
    with pytest.raises(ModelError, match="a relevance exit at `depth` 1"):
        screen.main(model, tmp_path / "third", depth=1, start=str(first))
