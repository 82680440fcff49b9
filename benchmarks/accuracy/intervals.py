"""Coverage of each type of confidence interval, by simulation. It needs no model.

Each trial generates posts by two groups of authors in two periods, and a model that is biased
toward neutral, more so in one group. It samples and estimates with the functions that `sample`
and `report` call. An interval that they omit is not counted.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from scipy.special import softmax

from spacy_stance.estimation import stratified_sampling
from spacy_stance.estimation.contrasts import estimate_contrast
from spacy_stance.estimation.prevalence import (
    Estimate,
    PrevalenceFit,
    SurveyDesign,
    estimate_prevalence,
)
from spacy_stance.workflows import METRICS_DIR, results

SEED = 0
ROW_COUNT = 3000
SHIFT = np.array([0.06, -0.06, 0, 0])
"""The offset that the second group and the later period each add to the class probabilities."""
MOSTLY_NEUTRAL = (0.02, 0.03, 0.05, 0.9)


@dataclass(frozen=True)
class Scenario:
    """A simulated study.

    Attributes:
        sample_size: The number of rows that are drawn.
        extension_size: The number of rows that `sample --extend` adds.
        class_probabilities: The probabilities of favor, against, neutral and unrelated.
        stratify: Any of "stance" and "group".
        group_fraction: The fraction of the authors that is in the first group, as 1 / n.
        unsure: The probability that a misclassified row is labelled `unsure`.
        blank: The probability that a row that is against is left blank.
        on_topic: Whether unrelated posts are excluded from the denominator.
        with_stance: Whether neutral posts are excluded too, as in the claims table.
        population: Whether the estimand is the population's prevalence, and not the file's.
        weighted: Whether the rows have survey weights.
        author_count: The number of authors, or 0 for a different author on each row.
    """

    sample_size: int = 400
    extension_size: int = 0
    class_probabilities: tuple[float, ...] = (0.3, 0.3, 0.15, 0.25)
    stratify: tuple[str, ...] = ()
    group_fraction: float = 1 / 2
    unsure: float = 0
    blank: float = 0
    on_topic: bool = False
    with_stance: bool = False
    population: bool = False
    weighted: bool = False
    author_count: int = 0


STANCE_AND_GROUP = ("stance", "group")
SCENARIOS = {
    "400 labels": Scenario(),
    "100 labels": Scenario(sample_size=100),
    "stratified": Scenario(stratify=STANCE_AND_GROUP),
    "5% take a side": Scenario(class_probabilities=MOSTLY_NEUTRAL),
    "5% take a side, stratified": Scenario(
        class_probabilities=MOSTLY_NEUTRAL, stratify=STANCE_AND_GROUP
    ),
    "on topic": Scenario(on_topic=True),
    "on topic, stratified": Scenario(on_topic=True, stratify=STANCE_AND_GROUP),
    "a claim, among the 5% that take a side": Scenario(
        class_probabilities=MOSTLY_NEUTRAL, with_stance=True
    ),
    "`unsure` on half of the model's errors": Scenario(unsure=0.5),
    "a third of the rows against left blank": Scenario(blank=1 / 3),
    "a small group that may miss a stratum": Scenario(
        sample_size=150,
        class_probabilities=MOSTLY_NEUTRAL,
        stratify=("stance",),
        group_fraction=0.05,
    ),
    "200 labels, extended by 200": Scenario(sample_size=200, extension_size=200),
    "5% take a side, extended": Scenario(200, 200, MOSTLY_NEUTRAL),
    "population": Scenario(population=True),
    "survey weights": Scenario(population=True, weighted=True),
    "300 authors": Scenario(population=True, author_count=300),
    "30 authors": Scenario(population=True, author_count=30),
    "300 authors, weights, strata, on topic": Scenario(
        stratify=STANCE_AND_GROUP, on_topic=True, population=True, weighted=True, author_count=300
    ),
}


class Corpus(NamedTuple):
    """Simulated posts. Shapes: (rows,), and (rows, 4) for `labels` and `scores`."""

    authors: np.ndarray
    groups: np.ndarray
    periods: np.ndarray
    weights: np.ndarray
    labels: np.ndarray
    scores: np.ndarray


def compute_class_probabilities(scenario: Scenario, shifts: np.ndarray | float) -> np.ndarray:
    """Return the class probabilities of `scenario` after each of `shifts` times `SHIFT`."""
    base = np.array(scenario.class_probabilities)
    return base + np.outer(shifts, SHIFT) * base[0] / 0.3


def generate_corpus(scenario: Scenario, rng: np.random.Generator) -> Corpus:
    """Return posts for `scenario` with gold labels and model scores, sampled with `rng`."""
    authors = np.arange(ROW_COUNT)
    if scenario.author_count:
        activity = rng.lognormal(size=scenario.author_count)
        authors = rng.choice(scenario.author_count, ROW_COUNT, p=activity / activity.sum())
    groups = np.minimum(authors % round(1 / scenario.group_fraction), 1)
    periods = rng.integers(2, size=ROW_COUNT)
    # Engaged authors are more often in favor, and are overrepresented in a survey.
    is_engaged = (rng.random(ROW_COUNT) < (0.8 if scenario.weighted else 0.5))[authors]
    weights = np.where(is_engaged | (not scenario.weighted), 1.0, 4.0)
    # Each author has one stance, which 60% of the author's posts follow.
    follows_view, author_views, post_views = rng.random((3, ROW_COUNT))
    quantiles = np.where(follows_view < 0.6, author_views[authors], post_views)
    probabilities = compute_class_probabilities(scenario, groups + periods + 2 * is_engaged - 1)
    labels = np.eye(4)[np.sum(quantiles[:, None] > probabilities.cumsum(axis=1)[:, :3], axis=1)]
    bias = np.log(scenario.class_probabilities) + np.outer(0.5 + groups, [0, 0, 1, 0])
    scores = softmax(4 * labels + 2 * rng.normal(size=labels.shape) + bias, axis=1)
    return Corpus(authors, groups, periods, weights, labels, scores)


def draw_sample(scenario: Scenario, corpus: Corpus, rng: np.random.Generator) -> SurveyDesign:
    """Sample `corpus` with `rng`, by the design of `scenario`."""
    predicted = np.minimum(corpus.scores.argmax(axis=1), 2)
    actual = np.minimum(corpus.labels.argmax(axis=1), 2)
    columns = {"stance": 2 * predicted, "group": corpus.groups}
    strata = sum((columns[name] for name in scenario.stratify), np.zeros(ROW_COUNT, int))
    seed = int(rng.integers(2**32))
    is_sampled = np.zeros(ROW_COUNT, bool)
    is_sampled[stratified_sampling.compute_draw_order(strata, seed)[: scenario.sample_size]] = True
    if scenario.extension_size:
        strata, labels = predicted, np.eye(3)[actual] * is_sampled[:, None]
        domains = np.zeros(ROW_COUNT, int)
        count = scenario.extension_size
        is_sampled[
            stratified_sampling.extend_sample(strata, domains, labels, is_sampled, seed, count)
        ] = True
    unknown_rates = scenario.unsure * (predicted != actual) + scenario.blank * (actual == 1)
    return SurveyDesign(
        is_sampled,
        is_unknown=is_sampled & (rng.random(ROW_COUNT) < unknown_rates),
        strata=strata,
        probabilities=stratified_sampling.compute_inclusion_probabilities(strata, is_sampled),
        weights=corpus.weights,
        clusters=corpus.authors,
        population=scenario.population,
    )


def run_trial(
    scenario: Scenario, rng: np.random.Generator
) -> Iterator[tuple[str, Estimate, np.ndarray]]:
    """Simulate `scenario` with `rng`. Yield each reported interval's name, estimate and truth."""
    corpus = generate_corpus(scenario, rng)
    design = draw_sample(scenario, corpus, rng)
    to_stances = np.vstack([np.eye(3), [0, 0, not scenario.on_topic]])
    if scenario.with_stance:
        to_stances = to_stances[:, :2]
    labels, scores = corpus.labels @ to_stances, corpus.scores @ to_stances
    known_labels = labels * (design.is_sampled & ~design.is_unknown)[:, None]

    def fit_group(group: int, period: int | None = None) -> tuple[PrevalenceFit | None, np.ndarray]:
        is_in_period = period is None or corpus.periods == period
        rows = np.flatnonzero((corpus.groups == group) & is_in_period)
        expected = labels[rows].sum(axis=0)
        if scenario.population:
            shift = group + (0.5 if period is None else period)
            expected = compute_class_probabilities(scenario, shift)[0] @ to_stances
        fit = estimate_prevalence(scores[rows], known_labels[rows], design.select_rows(rows))
        return fit, expected / expected.sum()

    groups = [fit_group(0), fit_group(1)]
    cells = [fit_group(group, period) for group in (0, 1) for period in (0, 1)]
    for name, terms, signs in [
        ("prevalence", groups[:1], [1]),
        ("group difference", groups, [1, -1]),
        ("period difference", cells[:2], [1, -1]),
        ("difference in differences", cells, [1, -1, -1, 1]),
    ]:
        fits, true_values = zip(*terms, strict=True)
        if all(fits):
            yield name, estimate_contrast(fits, signs), np.array(signs) @ np.stack(true_values)


def measure_coverage(scenario: Scenario, trials: int, seed: int = SEED) -> dict[str, float]:
    """Return each interval's coverage, and the width and reporting rate of prevalence intervals.

    Args:
        scenario: The study to simulate.
        trials: The number of simulations.
        seed: The seed of the random generator.
    """
    rng = np.random.default_rng(seed)
    covered, widths = defaultdict(list), []
    for _ in range(trials):
        for name, (_, low, high), expected in run_trial(scenario, rng):
            covered[name].append((low <= expected + 1e-12) & (expected - 1e-12 <= high))
            if name == "prevalence":
                widths.append(high - low)
    # An interval that is reported in under a tenth of the trials is too rare to measure.
    row = {
        f"{name} coverage, %": 100 * float(np.mean(is_covered))
        for name, is_covered in covered.items()
        if len(is_covered) >= trials / 10
    }
    return row | {
        "prevalence width, points": 100 * float(np.mean(widths)),
        "prevalence reported, %": 100 * len(widths) / trials,
    }


def main(trials: int = 1000, output: Path = METRICS_DIR / "accuracy/intervals.json") -> None:
    """Write the coverage of each scenario over TRIALS simulations."""
    table = {name: measure_coverage(scenario, trials) for name, scenario in SCENARIOS.items()}
    results.write_table(table, output, seeds=[SEED])


if __name__ == "__main__":
    typer.run(main)
