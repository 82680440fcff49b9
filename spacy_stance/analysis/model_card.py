"""Render the model card of a pipeline that `train` saved. The card contains no training text."""

from pathlib import Path
from typing import TYPE_CHECKING

from spacy_stance.estimation.intervals import Interval

if TYPE_CHECKING:
    from spacy_stance.analysis.training import TrainingResult
    from spacy_stance.training.recipe import Recipe

_USAGE_EXAMPLES = {
    "stance": 'doc._.stance("a target")',
    "offense": "doc._.humor.offense",
    "humor": "doc._.humor.probability",
}
_TEMPLATE = """\
# {name}

A spaCy pipeline for {task}, made with `spacy-stance train` from the model `{starting_model}`.
{outcome}

```python
import spacy

doc = spacy.load("{name}")("A text.")
print({call})
```

## Training

| Setting | Value |
|---|---|
| Labels | {labels} |
| Training rows | {result.train_row_count:,} |
| Dev rows | {result.dev_row_count:,} |
| Epochs | {recipe.epoch_count} |
| Peak learning rate | {recipe.learning_rate:.2g} |
| Seed | {recipe.seed} |

## Scores

| Model | {result.metric} on the dev rows | 95% interval |
|---|---|---|
| Before training | {before} |
| After training | {after} |

## Limits

- No dev text was trained on. The dev rows chose between the two models and calibrated the
  probabilities, so score new rows before you quote a figure.
- The scores hold for texts like the dev rows. The starting model's limits and terms still apply.
- `meta.json` has a short hash of each text that the model was trained on, and not the text.
"""


def render_model_card(result: TrainingResult, recipe: Recipe, name: str) -> str:
    """Return a model card in Markdown.

    Args:
        result: The outcome of the run.
        recipe: The run's hyperparameters.
        name: The pipeline's name for `spacy.load`.
    """
    return _TEMPLATE.format(
        name=name,
        task=result.task,
        starting_model=Path(result.starting_model).name,
        outcome=(
            "It holds the trained weights."
            if result.improved
            else "Training did not raise the dev score, so it holds the starting model's weights."
        ),
        call=_USAGE_EXAMPLES[result.task],
        labels=", ".join(result.labels or ["yes", "no"]).replace("|", r"\|"),
        result=result,
        recipe=recipe,
        before=_format_cells(result.before),
        after=_format_cells(result.after),
    )


def _format_cells(score: Interval) -> str:
    if score.low is None or score.high is None:
        return f"{100 * score.value:.1f} | none"
    return f"{100 * score.value:.1f} | {100 * score.low:.1f} to {100 * score.high:.1f}"
