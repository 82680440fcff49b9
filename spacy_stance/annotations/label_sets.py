"""Detect a custom label set in labelled tables, such as WT-WT's four labels."""

from collections import Counter
from collections.abc import Iterable, Sequence

from spacy_stance.annotations.annotation_files import EXTRA_LABEL_SYNONYMS
from spacy_stance.annotations.items import UNRELATED, UNSURE, list_label_choices, to_model_label
from spacy_stance.annotations.label_columns import find_label_columns
from spacy_stance.annotations.spellings import build_label_spellings, make_spelling_key
from spacy_stance.records import NEUTRAL
from spacy_stance.tables.cells import is_blank
from spacy_stance.tables.labelled_form import LabelledForm
from spacy_stance.tables.posts import is_missing_value
from spacy_stance.tables.table import Table

MIN_ROWS_PER_NEW_LABEL = 5
"""The minimum row count of a new label. A rarer unknown label is reported as a typo."""


def find_new_label_set(
    tables: Iterable[Table], form: LabelledForm, model_labels: Sequence[str]
) -> dict[str, str | None]:
    """Return the label set of `tables`, or an empty set if `model_labels` covers it.

    Args:
        tables: The labelled tables.
        form: The column options and label map of `tables`.
        model_labels: The labels of the starting model.

    Returns:
        A mapping from each label to its synonym in `model_labels`, or to None for a new label.
    """
    spellings = {key: label for label, keys in EXTRA_LABEL_SYNONYMS.items() for key in keys}
    spellings |= build_label_spellings(list_label_choices(model_labels), {})
    counts = _count_labels(tables, form, spellings)
    new_labels = [
        key
        for key, count in counts.items()
        if key not in spellings and count >= MIN_ROWS_PER_NEW_LABEL and any(map(str.isalpha, key))
    ]
    if not new_labels:
        return {}
    names: dict[str, str] = {}
    for key, _ in counts.most_common():
        if (label := spellings.get(key)) not in (None, UNSURE):
            # The network recognizes its no-stance label by name.
            names.setdefault(label, label if label in (NEUTRAL, UNRELATED) else key)
    label_set: dict[str, str | None] = {}
    for label, name in sorted(names.items()):
        model_label = to_model_label(label, model_labels)
        label_set[name] = model_label if model_label in model_labels else None
    return label_set | dict.fromkeys(sorted(new_labels))


def _count_labels(
    tables: Iterable[Table], form: LabelledForm, spellings: dict[str, str]
) -> Counter[str]:
    """Count the label cells by normalized spelling, after applying `form.label_map`."""
    renamed = {
        make_spelling_key(old): make_spelling_key(new) for old, new in form.label_map.items()
    }
    counts = Counter[str]()
    for table in tables:
        columns = find_label_columns(table, form, spellings | renamed)
        for row in columns.table.rows():
            for index in columns.labels.values():
                cell = row.cells[index]
                key = make_spelling_key(cell)
                if (
                    key in spellings
                    or key in renamed
                    or not (is_blank(cell) or is_missing_value(cell))
                ):
                    counts[renamed.get(key, key)] += 1
    return counts
