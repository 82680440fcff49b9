"""`unitary/toxic-bert` on the offense and category test sets, as a baseline for the raters."""

from collections.abc import Iterable, Sequence

import pandas as pd
import torch
import typer
from transformers import pipeline

from spacy_stance.datasets.abuse_benchmarks import sample_category_texts
from spacy_stance.datasets.abuse_sources import ABUSE_DATASETS
from spacy_stance.workflows import METRICS_DIR, RAW_DIR, moderation, results

MODEL = "unitary/toxic-bert"
THRESHOLD = 0.5
CATEGORY_LABELS = {
    "hate": "identity_hate",
    "threat": "threat",
    "insult": "insult",
    "profanity": "obscene",
}


def predict_labels(texts: Iterable[str]) -> dict[str, dict[str, float]]:
    """Return the probability of each of the model's labels, for each distinct text."""
    classify = pipeline("text-classification", MODEL, top_k=None, dtype=torch.float32)
    sorted_texts = sorted(dict.fromkeys(texts), key=len)
    outputs = classify(sorted_texts, batch_size=32, truncation=True, function_to_apply="sigmoid")
    return {
        text: {label["label"]: label["score"] for label in labels}
        for text, labels in zip(sorted_texts, outputs, strict=True)
    }


def predict_toxicity(texts: Sequence[str]) -> list[float]:
    """Return the probability of the label "toxic" for each of `texts`."""
    probabilities = predict_labels(texts)
    return [probabilities[text]["toxic"] for text in texts]


def write_category_predictions() -> None:
    """Write the predictions for the English texts that `moderation categories` samples."""
    samples = sample_category_texts(RAW_DIR, "test", moderation.CATEGORY_SAMPLE_SIZE)
    predictions = predict_labels(
        text
        for (_, name), cases in samples.items()
        if ABUSE_DATASETS[name].language == "en"
        for text, _ in cases
    )
    frame = pd.DataFrame(
        {"text_hash": moderation.hash_text(text)}
        | {category: probabilities[label] for category, label in CATEGORY_LABELS.items()}
        for text, probabilities in predictions.items()
    )
    frame.to_csv(moderation.CATEGORY_BASELINE_PATH, sep="\t", index=False, float_format="%.6g")


def main(categories_only: bool = False) -> None:
    """Write the baseline's category predictions, and its scores on the offense test sets."""
    write_category_predictions()
    if not categories_only:
        table = moderation.score_offense_sets(predict_toxicity, THRESHOLD, "test")
        results.write_table(table, METRICS_DIR / "accuracy/offense-baseline.json")


if __name__ == "__main__":
    typer.run(main)
