"""Reads the distinct texts of a table, or a seeded sample of them, and detects their languages."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import add
from typing import NamedTuple

from spacy_stance.discovery.lexicon import has_word_list
from spacy_stance.discovery.tokenization import URL_OR_RETWEET
from spacy_stance.errors import DataError
from spacy_stance.jobs.model import MULTILINGUAL_HINT
from spacy_stance.jobs.predictor import Predictor
from spacy_stance.tables import Table
from spacy_stance.tables.cells import is_blank, normalize_whitespace, to_printable, to_text
from spacy_stance.tables.nested import FieldPath, expand_field, find_field, get_field_values
from spacy_stance.tables.posts import TEXT_COLUMN_HINT, get_row_text, is_missing_value
from spacy_stance.tables.table import Row, make_row_error
from spacy_stance.text.language import find_most_frequent_language, resolve_language
from spacy_stance.text_keys import compute_digest

_LANGUAGE_SAMPLE_SIZE = 1000
_SUM_HINT = "Name only numeric columns in `sum_columns`."


class TextSample(NamedTuple):
    """A random sample of a table's distinct texts.

    Attributes:
        texts: The sampled texts, in random order.
        distinct_count: The number of distinct texts in the table.
        warnings: Messages about skipped rows and sampling.
        numeric_columns: For each summed column, its value for each text.
    """

    texts: list[str]
    distinct_count: int
    warnings: list[str]
    numeric_columns: dict[str, list[float]]


@dataclass(frozen=True)
class Corpus:
    """The sampled texts that the model supports.

    Attributes:
        texts: The texts, in random order.
        languages: The language code of each text.
        warnings: The warnings of the `TextSample`, and messages about unsupported languages.
        numeric_columns: For each summed column, its value for each text.
    """

    texts: list[str]
    languages: list[str]
    warnings: list[str]
    numeric_columns: dict[str, list[float]] = field(default_factory=dict)


def sample_texts(
    table: Table, text_column: str, max_texts: int, seed: int, sum_columns: Sequence[str] = ()
) -> TextSample:
    """Sample distinct texts. Texts that differ only in case, spacing or URLs are duplicates.

    Args:
        table: The input table.
        text_column: The name or nested field path of the text column of `table`.
        max_texts: The maximum sample size.
        seed: The random seed. The sample does not depend on the order of the rows.
        sum_columns: Numeric columns or nested field paths, each summed over the duplicates of a
            text.
    """
    table, text_index = expand_field(table, text_column, TEXT_COLUMN_HINT)
    fields = [find_field(table, column, _SUM_HINT) for column in sum_columns]
    skipped_counts: Counter[str] = Counter()
    sums: dict[bytes, tuple[float, ...]] = {}

    def iter_distinct_texts() -> Iterator[tuple[bytes, str]]:
        for row in table.rows():
            text = get_row_text(table, row, text_index)
            if not text or is_missing_value(text):
                skipped_counts["have no text"] += 1
                continue
            dedup_key = normalize_whitespace(URL_OR_RETWEET.sub(" ", text)).casefold()
            sort_key = compute_digest(f"{seed} {dedup_key}")
            values = tuple(_sum_numeric_field(table, row, path) for path in fields)
            if sort_key in sums:
                skipped_counts["repeat a text, which counts once"] += 1
                sums[sort_key] = tuple(map(add, sums[sort_key], values, strict=True))
            else:
                sums[sort_key] = values
                yield sort_key, text

    sampled = heapq.nsmallest(max_texts, iter_distinct_texts())
    if not sampled:
        raise DataError(f"{table.path} has no text in {text_column!r}. {TEXT_COLUMN_HINT}")
    texts = [text for _, text in sampled]
    numeric_columns = {
        column: [sums[sort_key][index] for sort_key, _ in sampled]
        for index, column in enumerate(sum_columns)
    }
    warnings = [f"{count:,} row(s) {reason}." for reason, count in skipped_counts.items()]
    if len(texts) < len(sums):
        warnings.append(
            f"The counts are from a random sample of {len(texts):,} of the {len(sums):,} "
            f"distinct texts, with seed {seed}. Raise `max_texts` to read more."
        )
    return TextSample(texts, len(sums), [*table.warnings, *warnings], numeric_columns)


def build_corpus(sample: TextSample, predictor: Predictor) -> Corpus:
    """Return the texts of `sample` that are in a supported language.

    Args:
        sample: The sampled texts.
        predictor: The loaded model. `predictor.language`, if set, replaces language detection.
    """
    if predictor.language:
        languages = [predictor.language] * len(sample.texts)
    else:
        languages = detect_languages(sample.texts)
    mask = list(map(predictor.supports_language, languages))
    if not any(mask):
        raise DataError(f"No text is in English, and the model reads no other. {MULTILINGUAL_HINT}")
    languages = list(compress(languages, mask))
    warnings = list(sample.warnings)
    if excluded_count := mask.count(False):
        warnings.append(
            f"{excluded_count:,} text(s) are in another language, and were excluded: "
            f"the model reads only English. {MULTILINGUAL_HINT}"
        )
    counts = Counter(languages)
    if unlisted := sorted(code for code in counts if not has_word_list(code)):
        warnings.append(
            f"No target was extracted from {sum(counts[code] for code in unlisted):,} text(s), "
            f"since there is no word list for their language: {', '.join(unlisted)}."
        )
    columns = {
        name: list(compress(values, mask)) for name, values in sample.numeric_columns.items()
    }
    return Corpus(list(compress(sample.texts, mask)), languages, warnings, columns)


def detect_languages(texts: Sequence[str]) -> list[str]:
    """Return the language of each of `texts`, defaulting to the most frequent language."""
    default_language = find_most_frequent_language(texts[:_LANGUAGE_SAMPLE_SIZE])
    return [resolve_language(text, default=default_language) for text in texts]


def _sum_numeric_field(table: Table, row: Row, field: FieldPath) -> float:
    """Return the sum of the values of `row` at `field`. A missing value is treated as 0."""
    total = 0.0
    for _, cell in get_field_values(table, row, field):
        if is_blank(cell) or is_missing_value(cell):
            continue
        try:
            value = float(to_text(cell))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            problem = f"{field.name!r} is {to_printable(cell, 40)!r}, which is not a finite number."
            raise make_row_error(table.path, row.number, f"{problem} {_SUM_HINT}")
        total += value
    return total
