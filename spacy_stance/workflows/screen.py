"""Fits a stance model's early exits, for unrelated pairs and for confidently classified pairs."""

from itertools import chain
from pathlib import Path
from random import Random
from typing import Annotated

import torch
import typer

from spacy_stance.datasets.held_out import read_dev_sets, read_split_dev_sets, sample_rows_by_text
from spacy_stance.datasets.mix import StanceSampler
from spacy_stance.datasets.posts import group_rows_by_text, list_polar_targets
from spacy_stance.datasets.target_mining import mine_targets
from spacy_stance.errors import ModelError
from spacy_stance.models.stance.early_exit import EarlyExitClassifier
from spacy_stance.models.stance.network import StanceNetwork
from spacy_stance.text.queries import Query
from spacy_stance.training.confidence_exits import DevLabel, fit_confidence_exits
from spacy_stance.training.early_exit import fit_early_exit
from spacy_stance.training.exit_features import collect_exit_features
from spacy_stance.training.trainer import save_pipeline_atomically
from spacy_stance.workflows import ASSETS_DIR, RAW_DIR, create_app, results, run_app
from spacy_stance.workflows.evaluation import get_detector, load_evaluation_pipeline

_MAX_NEGATIVE_TARGET_WORDS = 4
_NEGATIVE_TARGET_COUNT = 1
_LONG_TEXT_COUNT = 150
"""The number of concatenated texts at `size` 1."""
_PARTS_PER_LONG_TEXT = 8

Size = Annotated[float, typer.Option(help="The training sample, relative to the student corpus.")]
DevTexts = Annotated[int, typer.Option(help="The maximum number of texts from each dev set.")]
Start = Annotated[
    str | None,
    typer.Option(help="A model with the same lowest layers, whose relevance exit is fine-tuned."),
]

app = create_app()


@app.command()
def main(
    model: str,
    output: Path,
    depth: int = 4,
    threshold: float = 0.05,
    size: Size = 0.15,
    dev_texts: DevTexts = 500,
    start: Start = None,
    seed: int = 0,
    gpu_id: int = -1,
) -> None:
    """Save MODEL to OUTPUT with a relevance exit after DEPTH layers, and with confidence exits.

    An existing OUTPUT is kept. Features are cached beside it, in the directory `exit-features`.
    """
    if output.exists():
        print(f"'{output}' already exists. Move it to fit the early exits again.")
        return
    nlp = load_evaluation_pipeline(model, gpu_id=gpu_id)
    network = get_detector(nlp).shim.network
    network.validate_exit_depth(depth)
    start_classifier = _load_relevance_exit(start, network, depth) if start else None
    # The last layer costs little, so an exit directly below it would save nothing.
    depths = [depth, *range(depth + 1, network.encoder.config.num_hidden_layers - 1)]
    dev_queries, gold = _sample_dev_queries(dev_texts)
    data, dev_data = (
        collect_exit_features(network, queries, depths, output.parent / "exit-features")
        for queries in (_sample_queries(size, Random(f"screen {seed}")), dev_queries)
    )
    torch.manual_seed(seed)
    fit_early_exit(network, data, depth, threshold, start_classifier)
    print(results.format_markdown(fit_confidence_exits(network, data, dev_data, gold)))
    save_pipeline_atomically(nlp, output)


def _load_relevance_exit(model: str, network: StanceNetwork, depth: int) -> EarlyExitClassifier:
    """Return the relevance exit of `model`, which must fit `network` at `depth`."""
    start = get_detector(load_evaluation_pipeline(model)).shim.network
    is_compatible = (
        start.spec.backbone_checksum == network.spec.backbone_checksum
        and start.spec.labels == network.spec.labels
    )
    if not is_compatible or start.screen is None or start.screen.depth != depth:
        raise ModelError(
            f"The `start` model '{model}' must have the same backbone and labels as the model to "
            f"fit, and a relevance exit at `depth` {depth}."
        )
    return start.screen


def _sample_dev_queries(text_count: int) -> tuple[list[Query], list[DevLabel]]:
    """Return at most `text_count` texts of each English dev set, and each pair's gold label."""
    dev_sets = read_dev_sets(RAW_DIR, ASSETS_DIR) | read_split_dev_sets(RAW_DIR, multilingual=False)
    queries, gold = [], []
    for name, rows in dev_sets.items():
        for post in group_rows_by_text(sample_rows_by_text(rows, text_count)):
            queries.append(Query(post[0].text, [row.target for row in post]))
            gold += [DevLabel(name, row.label) for row in post]
    return queries, gold


def _sample_queries(size: float, random: Random) -> list[Query]:
    """Return texts of the training mix with their labelled, mined and random negative targets."""
    sampler = StanceSampler(RAW_DIR, ASSETS_DIR, random)
    posts = list(chain.from_iterable(sampler.sample_labelled_posts("student", size).values()))
    unlabelled_texts = sampler.sample_unlabelled_texts(2 * size)
    labelled_targets: dict[str, list[str]] = {text: [] for text in unlabelled_texts}
    labelled_targets |= {post[0].text: [row.target for row in post] for post in posts if post}
    mined_targets = mine_targets(dict.fromkeys(labelled_targets, 1), posts, random)
    negative_pool = [
        target
        for target in list_polar_targets(posts)
        if len(target.split()) <= _MAX_NEGATIVE_TARGET_WORDS
    ]
    queries = []
    for text, targets in labelled_targets.items():
        negatives = random.sample(negative_pool, _NEGATIVE_TARGET_COUNT)
        queries.append(Query(text, [*targets, *mined_targets[text], *negatives]))
    for _ in range(round(size * _LONG_TEXT_COUNT)):
        parts = random.sample(queries, _PARTS_PER_LONG_TEXT)
        targets = [target for part in parts for target in part.targets]
        queries.append(Query(" ".join(part.text for part in parts), targets))
    return queries


if __name__ == "__main__":
    run_app(app)
