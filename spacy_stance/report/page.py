"""The `Report` result type, and its rendering with the Jinja templates."""

import html
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined

from spacy_stance.analysis.scoring import Evaluation
from spacy_stance.estimation.prevalence import MIN_LABELS
from spacy_stance.jobs.metadata import Metadata
from spacy_stance.records import Stance
from spacy_stance.report import advice, charts, figures, findings, formatting
from spacy_stance.report.methods import Methods, describe_methods
from spacy_stance.report.sections import (
    Card,
    Section,
    build_claim_card,
    build_rating_sections,
    build_stance_sections,
    select_target_totals,
)
from spacy_stance.study.differences import Difference
from spacy_stance.study.groups import ALL, ON_TOPIC, AnalysisOptions
from spacy_stance.study.precision import TargetPrecision
from spacy_stance.study.rating_summaries import RatingSummary
from spacy_stance.study.runner import Study
from spacy_stance.study.shares import CORRECTED, Share
from spacy_stance.tables.cells import to_printable

MAX_TARGETS = 24
"""The maximum number of targets on the page, by row count. The CSV files have every target."""


@dataclass
class Report:
    """The contents of a report.

    Attributes:
        title: The page's title.
        metadata: The metadata of the stance predictions, or else of the ratings.
        plan: The analysis options.
        quoting: How example texts are shown: `masked`, `verbatim` or `none`.
        study: The stance estimates. None if the results have no stances.
        ratings: The humor and offense summary. None if the results have no ratings.
        validation: The model's scores against the gold labels. None without labels.
        examples: The highest-confidence predictions, by target.
        highest_rated: The highest-rated texts with their ratings, by heading.
        notes: Warnings about the inputs and outputs.
        files: The paths that were written, the page first.
    """

    title: str
    metadata: Metadata
    plan: AnalysisOptions
    quoting: str
    study: Study | None = None
    ratings: RatingSummary | None = None
    validation: Evaluation | None = None
    examples: dict[str, list[Stance]] = field(default_factory=dict)
    highest_rated: dict[str, list[tuple[float, str]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)

    @property
    def shares(self) -> list[Share]:
        """The rows of the shares table."""
        return self.study.shares if self.study else []

    @property
    def differences(self) -> list[Difference]:
        """The rows of the differences table."""
        return self.study.differences if self.study else []

    @property
    def claims(self) -> list[list[Share]]:
        """If the targets are claims, each claim's shares among its non-neutral texts."""
        return self.study.claims if self.study else []

    @property
    def precision(self) -> list[TargetPrecision]:
        """Each target's margin with and without the model, and its required number of labels."""
        return self.study.precision if self.study else []

    @cached_property
    def row_counts(self) -> Counter[str]:
        """The number of predictions for each target."""
        return Counter(
            {
                share.target: share.rows
                for share in self.shares
                if not share.by and share.among == ALL
            }
        )

    @property
    def targets(self) -> list[str]:
        """The targets that the page shows, at most `MAX_TARGETS`."""
        targets = [claim[0].target for claim in self.claims]
        targets += [target for target, _ in self.row_counts.most_common()]
        return list(dict.fromkeys(targets))[:MAX_TARGETS]

    @cached_property
    def advice(self) -> list[str]:
        """Warnings about low F1 scores or too few labels, each with a recommendation."""
        return (
            list(advice.generate_recommendations(self.study, self.validation)) if self.study else []
        )

    @cached_property
    def findings(self) -> list[str]:
        """The summary sentences at the top of the page."""
        totals = select_target_totals(self.shares, list(self.row_counts), self.plan.among)
        is_labelled = self.study is not None and self.study.gold.design.is_random
        differences = [
            difference for difference in self.differences if difference.among == self.plan.among
        ]
        is_corrected = any(shares[0].method == CORRECTED for shares in totals)
        # Raw shares of claims are never shown next to corrected totals.
        use_claims = self.claims and (self.claims[0][0].method == CORRECTED) == is_corrected
        return [
            *(
                findings.describe_claims(self.claims)
                if use_claims
                else findings.describe_shares(totals)
            ),
            *findings.describe_differences(differences if is_labelled else []),
            *([findings.describe_ratings(self.ratings)] if self.ratings else []),
        ]

    @property
    def methods(self) -> Methods:
        """The methods paragraph and its references."""
        return describe_methods(self.metadata, self.plan, self.study, self.validation, self.ratings)

    @cached_property
    def stance_sections(self) -> list[Section]:
        """The stance charts, in one section per grouping."""
        return (
            list(build_stance_sections(self.study, self.targets, self.plan.among))
            if self.study
            else []
        )

    @cached_property
    def claim_card(self) -> Card | None:
        """The chart of the claims. None unless the targets are claims."""
        return build_claim_card(list(self.claims[:MAX_TARGETS])) if self.claims else None

    @cached_property
    def rating_sections(self) -> list[Section]:
        """The humor and offense charts, in one section per grouping."""
        return list(build_rating_sections(self.ratings)) if self.ratings else []


def render_page(report: Report) -> str:
    """Return `report` as a self-contained HTML document."""
    environment = Environment(
        loader=PackageLoader("spacy_stance.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "to_printable": to_printable,
        "format_percent": "{:.1%}".format,
        "format_integer": "{:,}".format,
        "format_score": "{:.2f}".format,
        "format_file_name": lambda path: to_printable(PurePath(path).name),
        "format_count": formatting.format_count,
        "format_percentage_points": formatting.format_percentage_points,
        "format_interval": formatting.format_interval,
        "format_group": formatting.format_group,
        "format_margin": formatting.format_margin,
        "format_required_label_count": formatting.format_required_label_count,
        "format_code_spans": _format_code_spans,
        "format_comparison": formatting.format_comparison,
    }
    study = report.study
    environment.globals |= {
        "report": report,
        "labels": study.results.labels if study else [],
        "get_stance_color": charts.get_stance_color,
        "figures": figures,
        "CORRECTED": CORRECTED,
        "MIN_LABELS": MIN_LABELS,
    }
    totals = select_target_totals(report.shares, report.targets, ALL)
    comparable = charts.select_comparable_groups(totals)
    return environment.get_template("page.html").render(
        metadata=report.metadata,
        totals=comparable,
        raw_totals=[shares for shares in totals if shares not in comparable],
        on_topic=_select_on_topic_totals(report, comparable),
        any_corrected=any(share.method == CORRECTED for share in report.shares),
    )


def _format_code_spans(message: str) -> str:
    """HTML-escape `message`, and convert its backtick spans to `<code>` elements."""
    return re.sub("`([^`]+)`", r"<code>\1</code>", html.escape(message))


def _select_on_topic_totals(
    report: Report, totals: list[charts.ShareGroup]
) -> list[charts.ShareGroup]:
    """Return the on-topic shares, in the order of `totals`.

    Unless `on_topic` is set, the result is empty if their estimation method differs from `totals`.
    """
    shares = report.study.on_topic if report.study else []
    by_target = {
        group[0].target: group for group in select_target_totals(shares, report.targets, ON_TOPIC)
    }
    groups = [by_target[group[0].target] for group in totals if group[0].target in by_target]
    if report.plan.on_topic:
        return charts.select_comparable_groups(groups)
    return groups if all(group[0].method == totals[0][0].method for group in groups) else []
