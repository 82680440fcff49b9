"""A job's input table, with the text, targets and context of each row."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from spacy_stance.errors import DataError, InputError
from spacy_stance.files import compute_path_checksum
from spacy_stance.jobs.columns import INPUT_ROW, RELEVANCE, Cells
from spacy_stance.jobs.options import JobOptions
from spacy_stance.jobs.predictor import NO_TARGET, Paraphrases
from spacy_stance.jobs.streams import STANDARD_STREAM, resolve_input_path
from spacy_stance.tables import Row, Table
from spacy_stance.tables.cells import make_name_key
from spacy_stance.tables.dataframes import Frame, convert_frame_to_table, is_frame
from spacy_stance.tables.formats import open_source, resolve_source_format
from spacy_stance.tables.nested import expand_field
from spacy_stance.tables.posts import (
    TEXT_COLUMN_HINT,
    ContextSource,
    get_row_target,
    get_row_text,
    is_missing_value,
    resolve_context_source,
)
from spacy_stance.tables.source import TableSource
from spacy_stance.text_keys import compute_digest


class Post(NamedTuple):
    """One input row. A text or target is the empty string if its cell is blank or missing."""

    row: Row
    text: str
    targets: list[str]
    context: str | None


@dataclass(frozen=True)
class Corpus:
    """The input of a job.

    Attributes:
        table: The rows.
        text_index: The index of the text column.
        target_index: The index of the column of per-row targets, or None.
        targets: The targets that apply to every row.
        paraphrases: Maps each target that has multiple paraphrases to its paraphrases.
        contexts: The source of each row's context.
        source: The input file, or None for a DataFrame.
        checksum: The file's SHA-256, computed before any row was read.
    """

    table: Table
    text_index: int
    target_index: int | None
    targets: list[str]
    paraphrases: Paraphrases
    contexts: ContextSource
    source: TableSource | None = None
    checksum: str | None = None

    @property
    def files(self) -> list[Path]:
        """The input paths. Empty for a DataFrame."""
        return [self.source.path] if self.source else []

    @property
    def has_targets(self) -> bool:
        """Whether the job predicts stances. If not, each post's only target is `NO_TARGET`."""
        return bool(self.targets) or self.target_index is not None

    @property
    def adds_target_column(self) -> bool:
        """Whether the output needs a new `target` column, instead of an input column."""
        if self.target_index is None:
            return bool(self.targets)
        return bool(self.targets) or self.target_index != self.table.find_column("target")

    def get_unused_name(self, name: str) -> str:
        """Return `name`, with a numeric suffix such as `.1` if it collides with an input column."""
        existing = set(map(make_name_key, self.table.columns))
        names = (f"{name}.{number}" if number else name for number in count())
        return next(candidate for candidate in names if candidate not in existing)

    def iterate_posts(self) -> Iterator[Post]:
        """Yield each input row, with its per-row target prepended to `targets` if absent."""
        global_keys = set(map(make_name_key, self.targets))

        @lru_cache(maxsize=1000)
        def prepend_target(target: str) -> list[str]:
            return self.targets if make_name_key(target) in global_keys else [target, *self.targets]

        for row in self.table.rows():
            text = get_row_text(self.table, row, self.text_index)
            targets = self.targets or [NO_TARGET]
            if self.target_index is not None:
                row_target = get_row_target(self.table, row, self.target_index)
                is_missing = (
                    is_missing_value(row.cells[self.target_index])
                    and make_name_key(row_target) not in global_keys
                )
                targets = prepend_target("" if is_missing else row_target)
            context = self.contexts.get_context(self.table, row)
            yield Post(row, "" if is_missing_value(text) else text, targets, context)

    def sample_texts(self, sample_size: int) -> list[str]:
        """Return the `sample_size` distinct texts with the smallest hashes, ignoring row order."""
        smallest: list[tuple[bytes, str]] = []
        for text in filter(None, (post.text for post in self.iterate_posts())):
            entry = compute_digest(text), text
            index = bisect_left(smallest, entry)
            if index < sample_size and smallest[index : index + 1] != [entry]:
                smallest.insert(index, entry)
                del smallest[sample_size:]
        return [text for _, text in smallest]

    def iterate_pairs(self) -> Iterator[tuple[Post, str, Cells]]:
        """Yield the post, the target and the cells before the prediction, for each output row."""
        adds_target = self.adds_target_column
        for post in self.iterate_posts():
            for target in post.targets:
                yield post, target, [*post.row.cells, target] if adds_target else post.row.cells

    def get_output_columns(self, added_columns: Iterable[str]) -> list[str]:
        """Return the input's columns followed by `added_columns`.

        Raise an error if a name in `added_columns` collides with an input column.
        """
        added = [
            self.get_unused_name(name) if name in (RELEVANCE, INPUT_ROW) else name
            for name in added_columns
        ]
        if self.adds_target_column:
            added.insert(0, "target")
        if collisions := [name for name in added if self.table.find_column(name) is not None]:
            problem = f"already has {', '.join(map(repr, collisions))}, which the output adds"
            hint = "Rename those columns in the input."
            if collisions == ["target"]:
                hint = "Rename it, or omit `targets` to use each row's own target."
            raise self.table.make_column_error(problem, hint)
        return [*self.table.columns, *added]

    def verify_checksum(self) -> None:
        """Raise a `DataError` if the input file no longer matches `checksum`."""
        if self.source and compute_path_checksum(self.source.path) != self.checksum:
            raise self.create_changed_input_error()

    def create_changed_input_error(self) -> DataError:
        """Return the error for an input that was modified during the run."""
        return DataError(f"{self.table.path} changed during the run. Restore it, and run again.")


@contextmanager
def open_corpus(
    posts: str | Path | Frame, options: JobOptions, output: Path | None = None
) -> Iterator[Corpus]:
    """Open and validate a job's input.

    Args:
        posts: A file, a DataFrame, or `-` for standard input.
        options: The columns, targets, format and encoding.
        output: The results file. Standard input is buffered in the same directory.
    """
    if is_frame(posts):
        if options.encoding or options.format:
            raise InputError("`encoding` and `format` apply only to a file, not to a DataFrame.")
        yield _build_corpus(convert_frame_to_table(posts), options)
        return
    name = Path("standard input" if str(posts) == STANDARD_STREAM else posts)
    with resolve_input_path(posts, options.format, output) as path:
        source = TableSource(path, name, options.text_column, options.encoding)
        resolve_source_format(source, options.format)
        checksum = compute_path_checksum(source.path)
        corpus = _build_corpus(open_source(source, options.format), options)
        yield replace(corpus, source=source, checksum=checksum)


def _build_corpus(table: Table, options: JobOptions) -> Corpus:
    """Resolve the columns in `options`. If `options` has no target, use the `target` column."""
    targets = options.targets or {}
    table, text_index = expand_field(table, options.text_column, TEXT_COLUMN_HINT)
    target_index = None
    if options.target_column or options.targets == {}:
        hint = "Give targets with `targets`, or name a column of them with `target_column`."
        table, target_index = expand_field(table, options.target_column or "target", hint)
    table, contexts = resolve_context_source(table, options.about, options.about_column)
    paraphrases = {target: values for target, values in targets.items() if len(values) > 1}
    return Corpus(table, text_index, target_index, list(targets), paraphrases, contexts)
