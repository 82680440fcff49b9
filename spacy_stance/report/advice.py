"""Warn about targets with a low F1 score or too few labels, and recommend a next step."""

from collections.abc import Iterator

from spacy_stance.analysis.scoring import Evaluation
from spacy_stance.estimation.prevalence import MIN_LABELS
from spacy_stance.records import NEUTRAL
from spacy_stance.report.formatting import format_count, format_stance, join_phrases, quote_name
from spacy_stance.study.groups import ALL
from spacy_stance.study.runner import Study
from spacy_stance.study.shares import RAW

MIN_ACCEPTABLE_F1 = 0.4
MIN_CLASS_LABELS = 5
"""The minimum support of a stance, within a target, for its F1 score to be assessed."""
MIN_SAVED_FRACTION = 0.05
"""The minimum ratio of saved labels to actual labels for the model to be reported as useful."""
MAX_LISTED_TARGETS = 3


def generate_recommendations(study: Study, validation: Evaluation | None) -> Iterator[str]:
    """Yield the warnings at the top of the page, each with a recommendation.

    Args:
        study: The estimated shares and their precision.
        validation: The model's scores against the gold labels, if there are any.
    """
    failures = _describe_low_f1_stances(validation) if validation else {}
    design = study.gold.design
    can_narrow = design.is_random and not (design.is_sampled.all() or study.gold.is_training_sample)
    unimproved = [
        precision.target
        for precision in study.precision
        if can_narrow and precision.saved_labels < MIN_SAVED_FRACTION * precision.labelled
    ]
    for target, phrases in list(failures.items())[:MAX_LISTED_TARGETS]:
        effect = " It did not narrow the interval." if target in unimproved else ""
        yield f"The model failed on {quote_name(target)}: {join_phrases(phrases, 'and')}.{effect}"
    if remaining := list(failures)[MAX_LISTED_TARGETS:]:
        yield f"It also failed on {_format_targets(remaining)}."
    if unimproved := [target for target in unimproved if target not in failures]:
        yield f"The model did not narrow the interval on {_format_targets(unimproved)}."
    if failures or unimproved:
        estimates = "The corrected shares still hold, but do" if study.precision else "Do"
        yield (
            f"{estimates} not use the model's predictions on single texts there. Next, read its "
            "most confident errors, and reword the target or run spacy-stance adapt on these "
            "labels."
        )
    underlabelled = {
        share.target: None
        for share in study.shares
        if not share.by and share.among == ALL and share.method == RAW
        if share.labelled < MIN_LABELS
    }
    if underlabelled and design.is_random:
        yield (
            f"There are too few labels for an estimate on {_format_targets(list(underlabelled))}. "
            f"Each target needs {MIN_LABELS}. Add rows with spacy-stance sample, and label them."
        )


def _describe_low_f1_stances(validation: Evaluation) -> dict[str, list[str]]:
    """Return, by target, a phrase for each non-neutral stance below `MIN_ACCEPTABLE_F1`."""
    failures = {}
    for target, scores in validation.by_target.items():
        phrases = [
            f"its F1 for texts {format_stance(stance)} is {f1.value:.2f}"
            for stance, f1 in scores.f1.items()
            if stance != NEUTRAL and f1.value < MIN_ACCEPTABLE_F1
            if scores.support[stance] >= MIN_CLASS_LABELS
        ]
        if phrases:
            failures[target] = phrases
    return failures


def _format_targets(targets: list[str]) -> str:
    names = list(map(quote_name, targets[:MAX_LISTED_TARGETS]))
    if remaining_count := len(targets) - len(names):
        names.append(format_count(remaining_count, "other target"))
    return join_phrases(names, "and")
