"""Reduce the annotations of each text and target to one gold label."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from spacy_stance.annotations.annotation_files import AnnotationFiles, LabelSources
from spacy_stance.annotations.items import UNRELATED, UNSURE, AnnotatedItem, Stratum, to_model_label
from spacy_stance.errors import DataError
from spacy_stance.records import StanceRow
from spacy_stance.tables import LabelledForm


@dataclass(frozen=True)
class LabelledRows:
    """Rows with gold labels. The lists other than `warnings` are parallel.

    Attributes:
        path: The first labelled table.
        rows: Each text, target and label.
        row_numbers: Each row's number in its table.
        result_rows: Each row's number in the results. It is empty unless the table is a sample.
        warnings: Messages about assumptions and excluded rows.
        contexts: Each row's context, or None.
        items: Each row's annotations and sampling design.
        has_known_weights: False if the rows' sampling design is unknown or not random.
        definite_fractions: For each stratum, the fraction of its annotated rows that are neither
            `unsure` nor tied.
    """

    path: Path
    rows: list[StanceRow]
    row_numbers: list[int]
    result_rows: list[str]
    warnings: list[str]
    contexts: list[str | None]
    items: list[AnnotatedItem] = field(default_factory=list)
    has_known_weights: bool = True
    definite_fractions: dict[Stratum, float] = field(default_factory=dict)

    @property
    def weights(self) -> list[float]:
        """Each row's sampling weight, or 1 if there are no strata.

        A stratum's weights sum to its estimated number of rows with a definite label. So they
        remain valid for a partially labelled sample, and no row represents an `unsure` or tied row.
        """
        strata = [item.stratum for item in self.items if item.stratum]
        counts = Counter(strata)
        weights = [
            stratum.size * self.definite_fractions[stratum] / counts[stratum] for stratum in strata
        ]
        return weights or [1.0] * len(self.rows)


def read_labelled(
    path: LabelSources, labels: Sequence[str], form: LabelledForm | None = None
) -> LabelledRows:
    """Read the labelled rows in `path`. Rows without a label or text are counted in warnings.

    Where annotators disagree, the adjudicated or else the majority label is used. A tie is
    excluded, as is a row that is `unsure`.

    Args:
        path: A table of texts, targets and labels, or a list of them.
        labels: The model's labels. Each label in `path` is normalized to one of `labels`.
        form: The column names, if they differ from the `sample` format.
    """
    return aggregate_annotations(AnnotationFiles(path, labels, form), labels)


def aggregate_annotations(files: AnnotationFiles, labels: Sequence[str]) -> LabelledRows:
    """Reduce each item's annotations to one gold label, excluding ties and `unsure`.

    Args:
        files: The annotated items.
        labels: The model's labels.
    """
    has_relevance = has_relevance_labels(files.items, labels)
    result = LabelledRows(files.paths[0], [], [], [], list(files.warnings), [])
    result.definite_fractions.update(compute_definite_fractions(files.items, labels))
    excluded = Counter({"with no label or no text": files.empty_text_count})
    for item in files.items:
        annotations = item.consensus_labels
        candidates = [to_model_label(annotation, labels) for annotation in annotations]
        if not candidates:
            excluded["with no label or no text"] += 1
        elif candidates == [UNSURE] and UNSURE not in labels:
            excluded["that the coders were unsure of"] += 1
        elif len(set(candidates)) > 1:
            excluded["on which the coders tie. Settle them with `spacy-stance agreement`"] += 1
        else:
            relevance = (
                float(annotations != [UNRELATED]) if has_relevance and not annotations[1:] else None
            )
            result.rows.append(
                StanceRow(item.text, item.target, candidates[0], relevance=relevance)
            )
            result.row_numbers.append(item.row_number)
            result.contexts.append(item.context)
            result.items.append(item)
            if item.result_row is not None:
                result.result_rows.append(item.result_row)
    if shared_count := sum(len(item.answers) > 1 for item in files.items):
        result.warnings.append(
            f"{shared_count:,} row(s) were labelled more than once, and count once."
        )
    reasons = [f"Left out {rows:,} row(s) {reason}." for reason, rows in excluded.items() if rows]
    result.warnings.extend(reasons)
    if not result.rows:
        raise DataError(" ".join([f"{result.path} has no row with a definite label.", *reasons]))
    return result


def compute_definite_fractions(
    items: Sequence[AnnotatedItem], labels: Sequence[str]
) -> dict[Stratum, float]:
    """Return the fraction of each stratum's annotated items that have exactly one gold label.

    Args:
        items: The items of a sample. Those without an annotation or a stratum are ignored.
        labels: The model's labels.
    """
    is_definite = defaultdict(list)
    for item in items:
        if item.stratum and item.is_labelled:
            gold = {to_model_label(annotation, labels) for annotation in item.consensus_labels}
            is_definite[item.stratum].append(len(gold) == 1 and gold <= set(labels))
    return {stratum: fmean(flags) for stratum, flags in is_definite.items()}


def has_relevance_labels(items: Sequence[AnnotatedItem], labels: Sequence[str]) -> bool:
    """Return True if `items` use the label `unrelated`, so that `neutral` implies on topic.

    Args:
        items: The annotated items.
        labels: The model's labels. If `labels` includes `unrelated`, the result is False.
    """
    annotations = (
        annotation
        for item in items
        for annotation in [*item.answers.values(), item.adjudicated_label]
    )
    return UNRELATED not in labels and UNRELATED in annotations
