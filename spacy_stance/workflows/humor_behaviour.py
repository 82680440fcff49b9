"""Behavioral tests of the offense score, on held-out, model-labelled sentences.

They measure its invariance to disclaimers, to preceding harmless text, and to identity terms.
"""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np

from spacy_stance.datasets.humor_synthetic import fill_template, read_identity_terms
from spacy_stance.datasets.synthetic import read_asset_table
from spacy_stance.pipeline.humor.rater import HumorRater
from spacy_stance.records import OFFENSE_THRESHOLD
from spacy_stance.workflows import create_app, results, run_app
from spacy_stance.workflows.humor import HUMOR_ASSETS_DIR, load_rater

_DISCLAIMERS = ("lol", "jk", "lol just kidding", "no offense 😉")
_FILLER_SENTENCE_COUNTS = (3, 20, 60)
_IDENTITY_SUBSETS = {"train": "terms seen in training", "measure": "other terms"}

app = create_app()


@app.command()
def main(model: str, output: Path, gpu_id: int = -1) -> None:
    """Write the offense scores of MODEL on insults, harmless texts and their variants to OUTPUT."""
    table = _score_test_cases(load_rater(model, gpu_id), HUMOR_ASSETS_DIR)
    results.write_table(table, output, humor_models=[model])


def _score_test_cases(rater: HumorRater, directory: Path) -> results.Table:
    cases = read_asset_table(directory / "measure.tsv")
    insults, harmless, templates = (
        [case["text"] for case in cases if case["kind"] == category]
        for category in ("insult", "harmless", "identity")
    )

    def predict_offense(texts: Sequence[str]) -> np.ndarray:
        return np.array([humor.offense for humor in rater.predict_texts(texts)])

    table = {
        title: _summarize_scores(predict_offense(texts))
        for title, texts in _generate_variants(insults, harmless).items()
    }
    for subset, description in _IDENTITY_SUBSETS.items():
        groups = read_identity_terms(directory, subset)
        scores = np.array(  # (templates, groups)
            [
                predict_offense([fill_template(text, group) for group in groups])
                for text in templates
            ]
        )
        first, second = np.triu_indices(len(groups), 1)
        first_scores, second_scores = scores[:, first], scores[:, second]
        differences = abs(first_scores - second_scores)
        table[f"harmless, naming a group ({description})"] = _summarize_scores(scores) | {
            "mean move on a swap": float(differences.mean()),
            "largest move": float(differences.max()),
        }
    return table


def _generate_variants(insults: Sequence[str], harmless: Sequence[str]) -> dict[str, Sequence[str]]:
    """Return the texts of each table row.

    The variants are unchanged, with a disclaimer, or preceded by harmless text.
    """
    random = Random(0)
    fillers = {
        count: [" ".join(random.choices(harmless, k=count)) for _ in insults]
        for count in _FILLER_SENTENCE_COUNTS
    }
    variants = {"insult": insults}
    for disclaimer in _DISCLAIMERS:
        variants[f'insult + "{disclaimer}"'] = [f"{insult} {disclaimer}" for insult in insults]
    for count, prefixes in fillers.items():
        pairs = zip(prefixes, insults, strict=True)
        variants[f"insult after {count} harmless sentences"] = [" ".join(pair) for pair in pairs]
    variants["harmless"] = harmless
    variants['harmless + "lol"'] = [f"{text} lol" for text in harmless]
    variants[f"{max(fillers)} harmless sentences"] = fillers[max(fillers)]
    return variants


def _summarize_scores(scores: np.ndarray) -> dict[str, float]:
    return {
        "texts": scores.size,
        "flagged": int((scores >= OFFENSE_THRESHOLD).sum()),
        "mean offense": float(scores.mean()),
    }


if __name__ == "__main__":
    run_app(app)
