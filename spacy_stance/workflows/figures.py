"""Reproduces the figures of the JointCL and AMTL-Humor papers. Requires matplotlib."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from spacy.util import minibatch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from spacy_stance.datasets.hahackathon import read_hahackathon
from spacy_stance.records import StanceRow
from spacy_stance.text.queries import Query
from spacy_stance.workflows import RAW_DIR, create_app, run_app
from spacy_stance.workflows.evaluation import get_detector, load_evaluation_pipeline
from spacy_stance.workflows.humor import build_label_matrix, load_rater
from spacy_stance.workflows.humor_variants import VECTOR_CACHE_DIR

_PCA_COMPONENTS = 100
_HUMOR_PANELS = {"Task 1a: humor": (0, 1), "Task 1b: rating": (1, 4), "Task 2: offense": (3, 4)}
"""For each row of panels, the column of the label matrix and the maximum of the color scale."""

app = create_app()


@app.command()
def main(model: str, output: Path) -> None:
    """Save Figure 2 of the AMTL-Humor paper as OUTPUT. The encoder of MODEL must be frozen."""
    rows = read_hahackathon(RAW_DIR, "test")
    texts = [row.text for row in rows]
    rater = load_rater(model)
    rater.shim.network.enable_cache(VECTOR_CACHE_DIR)
    predicted = [
        (humor.is_humor, humor.rating, humor.controversy, humor.offense)
        for humor in rater.predict_texts(texts)
    ]
    points = _project_token_vectors(rater.shim.network.compute_token_vectors(texts))
    figure = plot_humor_labels(points, np.nan_to_num(build_label_matrix(rows)), np.array(predicted))
    output.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(output, dpi=90)
    print(f"Wrote {output}")


def plot_humor_labels(points: np.ndarray, gold: np.ndarray, predicted: np.ndarray) -> Figure:
    """Return scatter plots for each task, colored by gold labels (left) and predictions (right).

    Args:
        points: The coordinates, (texts, 2).
        gold: The gold labels, (texts, 4).
        predicted: The predicted labels, (texts, 4).
    """
    figure = Figure(figsize=(9, 10), layout="constrained")
    panel_rows = zip(figure.subplots(3, 2), _HUMOR_PANELS.items(), strict=True)
    for axes_pair, (task, (column, max_value)) in panel_rows:
        panels = zip(axes_pair, ("true", "predicted"), (gold, predicted), strict=True)
        for axes, title, labels in panels:
            scatter = axes.scatter(*points.T, c=labels[:, column], vmin=0, vmax=max_value, s=9)
            axes.set(title=f"{task}, {title}", xticks=[], yticks=[])
        figure.colorbar(scatter, ax=axes_pair)
    return figure


def plot_jointcl_ablation(
    scores: Mapping[int, Mapping[str, float]], models: Mapping[str, Path], rows: Sequence[StanceRow]
) -> Figure:
    """Return a plot of test F1 against the prototype count k, beside a t-SNE for each model.

    Args:
        scores: The result of `summarize_stance_runs` for each k.
        models: The directory of each pipeline to plot, by title.
        rows: The rows whose hidden vectors are plotted.
    """
    figure = Figure(figsize=(12, 4), layout="constrained")
    [[curve_axes, *scatter_axes]] = figure.subplots(1, 1 + len(models), squeeze=False)
    prototype_counts = sorted(scores)
    means = [scores[k]["test F1"] for k in prototype_counts]
    deviations = [scores[k].get("test SD", 0) for k in prototype_counts]
    curve_axes.errorbar(prototype_counts, means, deviations, marker="o")
    curve_axes.set(xlabel="prototypes, k", ylabel="zero-shot macro-F1")
    for axes, (title, model) in zip(scatter_axes, models.items(), strict=True):
        _plot_hidden_vectors(axes, model, rows)
        axes.set(title=title, xticks=[], yticks=[])
    return figure


def _plot_hidden_vectors(axes: Axes, model: Path, rows: Sequence[StanceRow]) -> None:
    detector = get_detector(load_evaluation_pipeline(str(model)))
    batches = minibatch((Query(row.text, [row.target]) for row in rows), 16)
    vectors = np.vstack([detector.model.predict(batch)["hidden"].cpu() for batch in batches])
    points = _compute_tsne(vectors)
    for label in detector.labels:
        x, y = points[[row.label == label for row in rows]].T
        axes.scatter(x, y, s=6, label=label)
    axes.legend()


def _project_token_vectors(vectors: Sequence[Tensor]) -> np.ndarray:
    """Flatten each text's (tokens, hidden) vectors, and reduce to (texts, 2) by PCA and t-SNE."""
    flattened = pad_sequence(list(vectors), batch_first=True).flatten(1).float().cpu().numpy()
    pca = PCA(min(_PCA_COMPONENTS, len(flattened)), random_state=0)
    return _compute_tsne(pca.fit_transform(flattened))


def _compute_tsne(vectors: np.ndarray) -> np.ndarray:
    return TSNE(perplexity=min(30, len(vectors) - 1), random_state=0).fit_transform(vectors)


if __name__ == "__main__":
    run_app(app)
