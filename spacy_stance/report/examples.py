"""Select the highest-scoring texts as examples, and compute their evidence sentences."""

import heapq
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from spacy_stance.errors import ModelError
from spacy_stance.jobs.metadata import Metadata
from spacy_stance.jobs.model import PRETRAINED_DETECTORS, ask_as_recorded, load_model
from spacy_stance.jobs.predictor import Predictor
from spacy_stance.records import HUMOR_THRESHOLD, Stance
from spacy_stance.results.ratings import iter_post_ratings
from spacy_stance.results.reader import ResultsTable
from spacy_stance.study.runner import Study
from spacy_stance.study.shares import get_non_neutral_indices
from spacy_stance.tables import Table
from spacy_stance.tables.posts import get_row_text
from spacy_stance.text.language import resolve_language

EXAMPLES_PER_STANCE = 3
EXAMPLES_PER_RATING = 5
MAX_EXAMPLE_CHARS = 3000
"""The maximum length of an example text. A longer text is skipped, not truncated."""
NO_MODEL_WARNING = (
    "Evidence is not marked: no metadata file names the stance model, and no `model` was given."
)
OLDER_WEIGHTS_WARNING = (
    "Evidence is not marked: the results come from another release's weights. "
    "To mark it, run `predict` again."
)


def load_evidence_model(
    results: ResultsTable,
    model: str | Path | None,
    device: str,
    language: str | None,
    warnings: list[str],
) -> Predictor | None:
    """Load the model that produced `results`, or return None if it is unavailable.

    Args:
        results: The stance results.
        model: The model's name or path. Defaults to the model in the metadata of `results`.
        device: `auto`, `cpu`, `cuda` or `mps`.
        language: The code of the texts' language, or None to detect it.
        warnings: A list to which the reason is appended if None is returned.

    Raises:
        ModelError: The model cannot be loaded, or its weights differ from the recorded weights.
    """
    name = model or results.metadata.model
    if name is None:
        warnings.append(NO_MODEL_WARNING)
        return None
    hint = "Give the model that made the results with `model`, or pass `evidence=False`."
    try:
        predictor = load_model(name, device=device, language=language)
    except ModelError as error:
        raise ModelError(f"Evidence cannot be marked. {error} {hint}") from error
    recorded_ids = results.metadata.model_ids or predictor.model_ids
    if recorded_ids.get("stance") == predictor.model_ids["stance"]:
        return predictor
    if name in PRETRAINED_DETECTORS and name == results.metadata.model:
        warnings.append(OLDER_WEIGHTS_WARNING)
        return None
    raise ModelError(f"The weights of {name} are not those that made the results. {hint}")


def select_stance_examples(
    study: Study, targets: list[str], predictor: Predictor | None
) -> dict[str, list[Stance]]:
    """Return, by target, the distinct texts with the highest confidence for each stance.

    Args:
        study: The study that contains the predictions.
        targets: The targets to select examples for.
        predictor: The model that computes the evidence, or None for no evidence.
    """
    results, predictions = study.results, study.predictions
    candidates = pd.DataFrame(
        {
            "text": predictions.texts,
            "context": predictions.contexts,
            "target": predictions.targets,
            "stance": predictions.stances,
            "score": predictions.scores[np.arange(len(predictions)), predictions.stances],
            "input_row": predictions.input_rows,
        }
    )
    candidates = candidates[
        candidates["target"].isin(targets)
        & candidates["stance"].isin(get_non_neutral_indices(results.labels))
        & (candidates["text"].str.len() <= MAX_EXAMPLE_CHARS)
    ]
    selected = (
        candidates.sort_values(["stance", "score", "input_row"], ascending=[True, False, True])
        .drop_duplicates(["target", "text"])
        .groupby(["target", "stance"])
        .head(EXAMPLES_PER_STANCE)
    )
    examples: dict[str, list[Stance]] = {target: [] for target in targets}
    for row in selected.to_dict("records"):
        label, score = results.labels[row["stance"]], row["score"]
        example = Stance(row["target"], label, score, {label: score}, text=row["text"])
        if predictor is not None and label != predictor.detector.no_stance_label:
            example = _add_evidence(example, row["context"] or None, predictor, results.metadata)
        examples[row["target"]].append(example)
    return {target: stances for target, stances in examples.items() if stances}


def select_rated_examples(table: Table, text_index: int) -> dict[str, list[tuple[float, str]]]:
    """Return the scores and texts with the highest humor and offense ratings, by heading.

    Args:
        table: The rated results.
        text_index: The index of the text column.
    """
    heaps: dict[str, list[tuple[float, str]]] = {"Funniest": [], "Most offensive": []}
    for post in filter(None, iter_post_ratings(table, text_index)):
        text = get_row_text(table, post.row, text_index)
        scores = post.rating * (post.probability > HUMOR_THRESHOLD), post.offense
        for heap, score in zip(heaps.values(), scores, strict=True):
            if score > 0 and len(text) <= MAX_EXAMPLE_CHARS and (score, text) not in heap:
                push = heapq.heappush if len(heap) < EXAMPLES_PER_RATING else heapq.heappushpop
                push(heap, (score, text))
    return {name: sorted(heap, reverse=True) for name, heap in heaps.items() if heap}


def _add_evidence(
    stance: Stance, context: str | None, predictor: Predictor, metadata: Metadata
) -> Stance:
    """Add sentence evidence to `stance`, using the whole text's settings and language."""
    # Imported lazily, because `pipeline.stance.evidence` imports spaCy.
    from spacy_stance.pipeline.stance.evidence import add_stance_evidence

    text = stance.text or ""
    language = predictor.language or metadata.language
    language = language or resolve_language(text, context, metadata.default_language)

    def predict_pairs(pairs: Sequence[tuple[str, str]]) -> list[Stance]:
        return ask_as_recorded(predictor, metadata, pairs, [context] * len(pairs), language)

    doc = predictor.nlp.make_doc(text)
    [with_evidence] = add_stance_evidence(
        doc[:], [stance], predict_pairs, predictor.detector.no_stance_label
    )
    return with_evidence
