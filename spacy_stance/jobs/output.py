"""Join the rows of a corpus with their stored predictions, and count the empty predictions."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import batched
from typing import TypedDict

from spacy_stance.jobs.columns import INPUT_ROW, IS_TRAINING_TEXT, Cells, ColumnTypes
from spacy_stance.jobs.corpus import Corpus, Post
from spacy_stance.jobs.predictor import Predictor
from spacy_stance.jobs.progress_store import STORE_BATCH_SIZE, ProgressStore
from spacy_stance.tables.table import has_predictions
from spacy_stance.text_keys import contains_text


class LanguageCounts(TypedDict):
    """Counts of input rows, keyed by the field names of `Summary` and `Metadata`."""

    languages: dict[str, int]
    other_language: int
    without_humor: int


def get_added_columns(corpus: Corpus, predictor: Predictor) -> ColumnTypes:
    """Return the prediction columns, followed by the provenance columns.

    Args:
        corpus: The input. If it is a stance results table, its `input_row` column is preserved.
        predictor: The model.
    """
    columns = dict(predictor.columns)
    if corpus.has_targets and predictor.training_text_hashes:
        columns[IS_TRAINING_TEXT] = bool
    if corpus.has_targets or not has_predictions(corpus.table):
        columns[INPUT_ROW] = int
    return columns


@dataclass
class OutputRows:
    """A re-iterable view of the output rows. Each iteration recomputes the counts.

    Attributes:
        corpus: The input.
        predictor: The model that made the predictions.
        store: Holds a prediction for every pair.
        expected_row_count: The number of output rows that the input had when it was validated.
        languages: The number of input rows with a text and a target, by language code.
        without_words: The number of rows in `languages` skipped because the text has no words.
        without_humor: The number of rows in `languages` that have no humor rating.
    """

    corpus: Corpus
    predictor: Predictor
    store: ProgressStore
    expected_row_count: int
    languages: Counter[str] = field(default_factory=Counter)
    without_words: int = 0
    without_humor: int = 0

    def __iter__(self) -> Iterator[Cells]:
        """Yield each output row.

        A missing prediction or an unexpected row count indicates that the input was modified.
        """
        self.languages = Counter()
        self.without_words = 0
        self.without_humor = 0
        columns = self.predictor.columns
        empty_cells = [None] * len(columns)
        added_columns = get_added_columns(self.corpus, self.predictor)
        training_hashes = set(self.predictor.training_text_hashes)
        last_counted_post = None
        row_count = 0
        for (post, target, input_cells), prediction in self._join_predictions():
            cells = empty_cells
            if post.text and target:
                if prediction is None:
                    raise self.corpus.create_changed_input_error()
                *cells, language = prediction
                if post is not last_counted_post:
                    last_counted_post = post
                    self.languages[language] += 1
                    if None in cells:
                        self._count_empty_cells(dict(zip(columns, cells, strict=True)), language)
            output_cells = [*input_cells, *cells]
            if IS_TRAINING_TEXT in added_columns:
                output_cells.append(contains_text(training_hashes, post.text))
            if INPUT_ROW in added_columns:
                output_cells.append(post.row.position)
            yield output_cells
            row_count += 1
        if row_count != self.expected_row_count:
            raise self.corpus.create_changed_input_error()

    def get_language_counts(self) -> LanguageCounts:
        """Return the row counts of the last iteration, by language and by unsupported pipe."""
        counts = self.languages.most_common()
        is_supported = self.predictor.supports_language
        return {
            "languages": dict(counts),
            "other_language": sum(count for code, count in counts if not is_supported(code)),
            "without_humor": self.without_humor,
        }

    def _join_predictions(self) -> Iterator[tuple[tuple[Post, str, Cells], Cells | None]]:
        """Look up the predictions in batches, which is much faster than one query per row."""
        for batch in batched(self.corpus.iterate_pairs(), STORE_BATCH_SIZE, strict=False):
            keys = [(post.text, post.context, target) for post, target, _ in batch]
            yield from zip(batch, self.store.read_predictions(keys), strict=True)

    def _count_empty_cells(self, cells: Mapping[str, object], language: str) -> None:
        empty = {column for column, cell in cells.items() if cell is None}
        self.without_words += "stance" in empty and self.predictor.supports_language(language)
        self.without_humor += "is_humor" in empty
