"""Read a row's text, target and context, and recognize placeholders for missing values."""

import re
from typing import Any, NamedTuple

from spacy_stance.errors import InputError
from spacy_stance.records import MAX_TEXT_CHARS
from spacy_stance.tables.cells import MAX_NAME_CHARS, QuotedString, normalize_whitespace, to_text
from spacy_stance.tables.nested import expand_field
from spacy_stance.tables.table import Row, Table, make_row_error

TEXT_COLUMN_HINT = "Name the column of texts with `text_column`."
MISSING_VALUES = frozenset(
    {"NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
    | {"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!"}
)
"""The missing-value strings of R, pandas, databases and Excel."""
PLACEHOLDER = re.compile(
    r"""(?ix)
      \[\ ?(deleted|removed)(\ by\ \w+)?\ ?\]                       # Reddit
    | (please\ )?see\ (the\ )?attach(ed|ment)                       # regulations.gov
      (\ (file|document|letter|comment))?(s|\(s\))?\.?
    | \u200e?(<media\ omitted>|(image|video|audio|sticker|gif|document)\ omitted)   # WhatsApp
    | \u200e?(this\ message\ was\ deleted|you\ deleted\ this\ message)\.?
    """
)
"""The placeholders that platforms export for deleted or omitted texts."""
TRUNCATED_ENDING = re.compile(r"… ?(https://t\.co/\w+|(See|Read|Show) [Mm]ore)$")


def is_missing_value(cell: Any) -> bool:
    """Return whether `cell` is a missing value such as `NA`, or a placeholder: `[deleted]`."""
    if not isinstance(cell, str) or isinstance(cell, QuotedString):
        return False
    text = cell.strip()
    return text in MISSING_VALUES or PLACEHOLDER.fullmatch(text) is not None


def is_truncated(text: str) -> bool:
    """Return whether a platform truncated `text`, as Twitter does with a long retweet."""
    ending = text.rstrip()[-60:]
    is_truncated_retweet = text.startswith("RT @") and ending.endswith("…")
    return is_truncated_retweet or TRUNCATED_ENDING.search(ending) is not None


def get_row_text(table: Table, row: Row, column: int) -> str:
    """Return the text at index `column` of `row`, or "" if it is only whitespace."""
    text = _read_string(table, row, column, "text", MAX_TEXT_CHARS)
    return "" if text.isspace() else text


def get_row_target(table: Table, row: Row, column: int) -> str:
    """Return the target at index `column` of `row`, with normalized whitespace. It may be ""."""
    return normalize_whitespace(_read_string(table, row, column, "target", MAX_NAME_CHARS))


class ContextSource(NamedTuple):
    """The context of a table's texts: each row's cell at index `column`, or else `default`."""

    default: str | None
    column: int | None

    def get_context(self, table: Table, row: Row) -> str | None:
        """Return the context of `row`, or None."""
        if self.column is None or is_missing_value(row.cells[self.column]):
            return self.default
        return (
            normalize_whitespace(_read_string(table, row, self.column, "context", MAX_NAME_CHARS))
            or None
        )


def resolve_context_source(
    table: Table, about: str | None, column: str | None
) -> tuple[Table, ContextSource]:
    """Return the table, expanded if `column` is a path, and the source of its rows' context.

    Args:
        table: The table of texts.
        about: The context of every row.
        column: The name or path of the column that has each row's context.
    """
    if about and column:
        raise InputError("`about` and `about_column` are mutually exclusive. Give only one.")
    if not column:
        return table, ContextSource(normalize_whitespace(about) or None, None)
    table, index = expand_field(table, column, "Name the column of contexts with `about_column`.")
    return table, ContextSource(None, index)


def _read_string(table: Table, row: Row, column: int, role: str, max_chars: int) -> str:
    cell = row.cells[column]
    if isinstance(cell, bytes):
        try:
            cell = cell.decode()
        except UnicodeError as error:
            problem = f"the {role} is bytes that are not UTF-8. Export the column as strings."
            raise make_row_error(table.path, row.number, problem) from error
    text = to_text(cell)
    if len(text) > max_chars:
        problem = f"the {role} has {len(text):,} characters, and the limit is {max_chars:,}."
        raise make_row_error(table.path, row.number, f"{problem} Split it, or remove the row.")
    return text
