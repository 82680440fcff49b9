"""Exclude the labelled rows that would bias scores and corrected shares.

A model's accuracy is inflated on its training texts, and near chance in an unsupported language.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress

from spacy_stance.annotations.labelled import LabelledRows
from spacy_stance.errors import DataError
from spacy_stance.jobs.model import MULTILINGUAL_HINT
from spacy_stance.text.language import ENGLISH, resolve_language
from spacy_stance.text_keys import contains_text


def filter_rows(labelled: LabelledRows, mask: list[bool]) -> LabelledRows:
    """Return the rows of `labelled` for which `mask` is true."""
    return replace(
        labelled,
        rows=list(compress(labelled.rows, mask)),
        row_numbers=list(compress(labelled.row_numbers, mask)),
        result_rows=list(compress(labelled.result_rows, mask)),
        warnings=list(labelled.warnings),
        contexts=list(compress(labelled.contexts, mask)),
        items=list(compress(labelled.items, mask)),
    )


def exclude_training_texts(labelled: LabelledRows, text_hashes: Collection[str]) -> LabelledRows:
    """Exclude the rows of `labelled` whose text hash is in `text_hashes`, with a warning."""
    hash_set = set(text_hashes)
    return exclude_training_rows(
        labelled, [contains_text(hash_set, row.text) for row in labelled.rows]
    )


def exclude_training_rows(labelled: LabelledRows, is_training_row: Sequence[bool]) -> LabelledRows:
    """Exclude the rows of `labelled` for which `is_training_row` is true, with a warning."""
    remaining = filter_rows(labelled, [not is_training for is_training in is_training_row])
    if not remaining.rows:
        raise DataError(f"The model was tuned on every row of {labelled.path}. Label a new sample.")
    if excluded_count := len(labelled.rows) - len(remaining.rows):
        remaining.warnings.append(
            f"Left out {excluded_count:,} labelled row(s) that the model was tuned on."
        )
    return remaining


def exclude_non_english_rows(labelled: LabelledRows, language: str | None = None) -> LabelledRows:
    """Exclude the non-English rows of `labelled`, with a warning. `language` skips detection."""
    rows = zip(labelled.rows, labelled.contexts, strict=True)
    languages = (language or resolve_language(row.text, context) for row, context in rows)
    remaining = filter_rows(labelled, [code == ENGLISH for code in languages])
    reason = f"the model reads only English. {MULTILINGUAL_HINT}"
    if not remaining.rows:
        raise DataError(f"Every row of {labelled.path} is in another language, and {reason}")
    if excluded_count := len(labelled.rows) - len(remaining.rows):
        remaining.warnings.append(
            f"Left out {excluded_count:,} labelled row(s) in another language: {reason}"
        )
    return remaining
