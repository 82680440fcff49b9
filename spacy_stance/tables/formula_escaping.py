"""Formula escaping: prevent a spreadsheet from evaluating the texts in a CSV file."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from spacy_stance.tables.cells import to_text
from spacy_stance.tables.table import Row, Table, TableContent

FORMULA_START = re.compile("'*([\t\r]|\\s*[-=+@\uff0d\uff1d\uff0b\uff20])")
"""Matches the prefix of a formula, including the full-width signs that Excel accepts.

Leading apostrophes also match, so that escaping is reversible.
"""
SIGNED_NUMBER = re.compile(r"\s*[-+][.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?%?")


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return "'" + text if FORMULA_START.match(text) and not SIGNED_NUMBER.fullmatch(text) else text


def unescape_formula(cell: Any) -> Any:
    """Remove the apostrophe that formula escaping added to `cell`, if any."""
    is_escaped = isinstance(cell, str) and cell[:1] == "'" and FORMULA_START.match(cell)
    return cell[1:] if is_escaped else cell


def escape_content(content: TableContent) -> TableContent:
    """Return `content` with its cells formula-escaped.

    A float that is not finite is escaped too, because a spreadsheet evaluates `-inf` as a formula.
    """

    def escape_cells(cells: Sequence[Any]) -> list[Any]:
        return [
            cell
            if cell is None or type(cell) is int or (type(cell) is float and math.isfinite(cell))
            else escape_formula(to_text(cell))
            for cell in cells
        ]

    return TableContent(escape_cells(content.columns), lambda: map(escape_cells, content.rows()))


def unescape_table(table: Table) -> Table:
    """Return `table` with its column names and cells unescaped."""

    def read_rows() -> Iterator[Row]:
        for row in table.rows():
            # One substring search of the row is much faster than a call for each cell.
            may_be_escaped = "\0'" in "\0" + "\0".join(filter(None, row.cells))
            yield (
                row._replace(cells=list(map(unescape_formula, row.cells)))
                if may_be_escaped
                else row
            )

    return replace(table, columns=list(map(unescape_formula, table.columns)), rows=read_rows)
