"""Generate the methods paragraph and its references."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import PurePath
from typing import NamedTuple

from spacy_stance.analysis.scoring import Evaluation
from spacy_stance.annotations.agreement import Agreement
from spacy_stance.estimation.prevalence import MIN_LABELS
from spacy_stance.jobs.metadata import Metadata
from spacy_stance.jobs.model import PRETRAINED_DETECTORS
from spacy_stance.records import CATEGORY_THRESHOLD, NEUTRAL
from spacy_stance.report.formatting import format_stance, join_phrases, quote_name
from spacy_stance.study.groups import ALL, AnalysisOptions
from spacy_stance.study.rating_summaries import RatingSummary
from spacy_stance.study.runner import Study
from spacy_stance.study.shares import CORRECTED

REFERENCES = {
    "Angelopoulos et al., 2023": "Angelopoulos, A. N., Duchi, J. C., & Zrnic, T. (2023). PPI++: "
    "Efficient prediction-powered inference. arXiv:2311.01453.",
    "Krippendorff, 2011": "Krippendorff, K. (2011). Computing Krippendorff's alpha-reliability. "
    "Annenberg School for Communication, University of Pennsylvania.",
    "Liang et al., 2022": "Liang, B., Zhu, Q., Li, X., Yang, M., Gui, L., He, Y., & Xu, R. (2022). "
    "JointCL: A joint contrastive learning framework for zero-shot stance detection. Proceedings "
    "of the 60th Annual Meeting of the Association for Computational Linguistics, 81–91. "
    "doi:10.18653/v1/2022.acl-long.7",
    "Newcombe, 1998": "Newcombe, R. G. (1998). Interval estimation for the difference between "
    "independent proportions: Comparison of eleven methods. Statistics in Medicine, 17(8), "
    "873–890.",
    "Smădu et al., 2021": "Smădu, R.-A., Cercel, D.-C., & Dascalu, M. (2021). UPB at SemEval-2021 "
    "Task 7: Adversarial multi-task learning for detecting and rating humor and offense. "
    "Proceedings of the 15th International Workshop on Semantic Evaluation. arXiv:2104.06063.",
}
TRAINING_DATA = (
    "public stance data sets (among them VAST, SemEval-2016 Task 6 and ArgQ) and model-labelled "
    "texts, which the package's model cards list"
)
MAX_SCORED_TARGETS = 24
SOFTWARE_REFERENCE = (
    "spacy-stance maintainers. spacy-stance: Zero-shot stance detection and humor rating for "
    "spaCy (version {}) [Computer software]."
)


class Methods(NamedTuple):
    """A methods paragraph, and the references that it cites."""

    paragraph: str
    citations: list[str]


def describe_methods(
    metadata: Metadata,
    options: AnalysisOptions,
    study: Study | None,
    validation: Evaluation | None,
    ratings: RatingSummary | None,
) -> Methods:
    """Return a description of the analysis steps that were applied.

    Args:
        metadata: The results' metadata, which may be empty.
        options: The analysis options.
        study: The stance estimates, if the results have stances.
        validation: The model's scores against the gold labels, if there are any.
        ratings: The rating summary, if the results have ratings.
    """
    release = metadata.versions.get("spacy-stance")
    software = f"spacy-stance {release}" if release else "spacy-stance"
    sentences: list[str] = []
    if study:
        sentences += _describe_model(study, software)
        sentences += _describe_labels(study, validation)
        sentences += _describe_estimation(study, options)
    if ratings:
        sentences.append(
            f"Humor and offense in {ratings.groups[0].rows:,} texts were rated by {software}, "
            "after AMTL-Humor (Smădu et al., 2021). These scores are the model's own, uncorrected. "
            f"A text counts as offensive from {ratings.threshold:g} on a scale of 0 to 5."
        )
        if ratings.groups[0].category_shares:
            sentences.append(
                "A text counts in each abuse category whose probability is above "
                f"{CATEGORY_THRESHOLD:g}."
            )
    if options.weight:
        sentences.append(f"Texts are weighted by {quote_name(options.weight)}.")
    paragraph = " ".join(sentences)
    citations = [reference for key, reference in REFERENCES.items() if key in paragraph]
    return Methods(
        paragraph, [*citations, SOFTWARE_REFERENCE.format(release or version("spacy-stance"))]
    )


def _describe_model(study: Study, software: str) -> Iterator[str]:
    metadata = study.results.metadata
    row_counts = {
        share.target: share.rows for share in study.shares if not share.by and share.among == ALL
    }
    target_phrase = (
        quote_name(next(iter(row_counts)))
        if len(row_counts) == 1
        else f"{len(row_counts):,} targets"
    )
    model = metadata.model
    model_phrase = f", using the model {quote_name(PurePath(model).name)}" if model else ""
    yield (
        f"Stance on {target_phrase} was classified in {sum(row_counts.values()):,} pairs "
        f"of a text and a target by {software}{model_phrase}, after JointCL (Liang et al., 2022)."
    )
    backbone = f"the encoder {metadata.backbone}" if metadata.backbone else "a pretrained encoder"
    if model in PRETRAINED_DETECTORS:
        yield f"The model is {backbone}, fine-tuned on {TRAINING_DATA}."
    elif model:
        yield (
            f"The model is a custom pipeline built on {backbone}. The results do not record which "
            "model it started from; the package's pretrained models are fine-tuned on "
            f"{TRAINING_DATA}."
        )
    if metadata.tuned_on:
        yield "The model was tuned on labelled texts, which are excluded from its validation."
    if metadata.adapted:
        yield (
            "The model was adapted to labelled texts by cross-fitting: each of them was answered "
            "by a correction that never saw it, so its label could also correct the shares."
        )
    if metadata.wordings:
        yield "Where a target had several wordings, their answers were averaged."


def _describe_labels(study: Study, validation: Evaluation | None) -> Iterator[str]:
    gold = study.gold
    if gold.agreement is None:
        return
    design = "a simple random sample of" if gold.design.is_random else "a set of"
    if gold.design.is_random and gold.is_stratified:
        stratum_count = len({item.stratum for item in gold.items.values()})
        names = [
            "the predicted stance" if name == "stance" else quote_name(name)
            for name in gold.design.stratify
        ]
        columns = f" by {join_phrases(names, 'and')}" if names else ""
        design = f"a stratified random sample, from {stratum_count:,} strata{columns}, of"
    yield f"Labels were given to {design} {gold.agreement.rows:,} pairs."
    yield from _describe_agreement(gold.agreement)
    if unknown_count := gold.is_unknown.sum():
        yield (
            f"Sampled pairs that were marked unsure or left blank (n = {unknown_count:,}) are left "
            "out of the estimates, and the shares' intervals allow for any label on them."
        )
    if validation:
        yield from _describe_scores(validation)


def _describe_scores(validation: Evaluation) -> Iterator[str]:
    f1 = validation.overall.macro_f1
    bounds = "" if f1.low is None else f" (95% bootstrap interval {f1.low:.2f} to {f1.high:.2f})"
    yield (
        f"Against {validation.overall.rows:,} labels, the model's macro F1 was {f1.value:.2f}"
        f"{bounds}."
    )
    yield "F1 describes only pairs with a definite label, not those marked unsure or tied."
    targets = []
    for target, scores in list(validation.by_target.items())[:MAX_SCORED_TARGETS]:
        stance_scores = [
            f"{f1.value:.2f} {format_stance(name)}"
            for name, f1 in scores.f1.items()
            if name != NEUTRAL
        ]
        details = ", ".join([*stance_scores, f"n = {scores.rows:,}"])
        targets.append(f"{scores.macro_f1.value:.2f} on {quote_name(target)} ({details})")
    yield f"By target, it was {join_phrases(targets, 'and')}."


def _describe_agreement(agreement: Agreement) -> Iterator[str]:
    if agreement.alpha is not None:
        yield (
            f"On the {agreement.shared:,} that were labelled more than once, the coders' agreement "
            f"was α = {agreement.alpha:.2f} (nominal; Krippendorff, 2011)."
        )
    if disagreement_count := len(agreement.disagreements):
        outcomes = {
            "a settled answer": disagreement_count - agreement.unsettled,
            "the commonest definite answer": agreement.unsettled - agreement.ties,
            "an equal part of each tied answer": agreement.ties,
        }
        phrases = [f"{outcome} (n = {rows:,})" for outcome, rows in outcomes.items() if rows]
        yield f"Pairs on which they differed took {join_phrases(phrases, 'or')}."


def _describe_estimation(study: Study, options: AnalysisOptions) -> Iterator[str]:
    if all(share.method != CORRECTED for share in study.shares):
        yield "Shares are the model's raw counts, which are not corrected for its errors."
        return
    weighted = ", with each label weighted by its stratum" if study.gold.is_stratified else ""
    yield (
        f"In groups with at least {MIN_LABELS} labels, shares were corrected for the model's "
        f"errors by prediction-powered inference (PPI++; Angelopoulos et al., 2023){weighted}, "
        "and given Wilson 95% intervals."
    )
    if study.gold.is_training_sample:
        yield (
            "Since the model was tuned on this sample, its weight λ was fixed at 0, so the shares "
            "depend on the labels alone."
        )
    if any(difference.method == CORRECTED for difference in study.differences):
        yield (
            "Intervals for differences combine these (Newcombe, 1998), allowing for correlation, "
            "and are not adjusted for multiple comparisons."
        )
    if options.is_population_estimate:
        clustered = f", clustered by {quote_name(options.cluster)}" if options.cluster else ""
        yield f"The intervals treat the texts as a random sample of a population{clustered}."
    else:
        yield "The intervals are about these texts, and not about a wider population."
    if options.on_topic:
        yield "Shares on topic leave out the texts that are unrelated to their target."
