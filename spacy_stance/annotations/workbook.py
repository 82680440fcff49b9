"""Write rows for annotation. A workbook includes a drop-down list and an instruction sheet."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook

from spacy_stance.annotations.items import (
    PROVENANCE_COLUMN,
    STRATUM_COLUMN,
    STRATUM_SIZE_COLUMN,
    UNRELATED,
    UNSURE,
    list_label_choices,
)
from spacy_stance.files import write_atomically
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL
from spacy_stance.tables.cells import to_text
from spacy_stance.tables.formats import FORMATS, resolve_format, write_table
from spacy_stance.tables.table import CONTEXT_COLUMN, TableContent
from spacy_stance.tables.xlsx_writer import check_xlsx_limits, create_workbook

COLUMN_WIDTHS = {"text": 90, "target": 26, CONTEXT_COLUMN: 36}
DEFAULT_COLUMN_WIDTH = 14
HIDDEN_COLUMNS = (STRATUM_COLUMN, STRATUM_SIZE_COLUMN, PROVENANCE_COLUMN)
LINE_POINTS = 15
MAX_ROW_POINTS = 409
LABEL_DEFINITIONS = {
    FAVOR: "The writer supports the target, in so many words or by clear implication.",
    AGAINST: "The writer opposes the target, in so many words or by clear implication.",
    NEUTRAL: "The text is about the target, but takes no side, or both equally.",
    UNRELATED: "The text is not about the target, and implies nothing about it.",
    UNSURE: "You cannot tell, even on a second reading. Each such row widens the intervals.",
}
INSTRUCTIONS = [
    "Judge the writer's own view of the target: not the tone, a quoted view, or your own.",
    f"Where there is a column {CONTEXT_COLUMN}, read the text as a reply about that subject.",
    "Work from the top and skip nothing. You may stop early.",
    "If there are several coders, each works alone on a copy of this file.",
    "Keep every column, the hidden ones too. You may add columns, and sort the rows afterwards.",
]


def write_annotation_table(
    path: Path, columns: Mapping[str, Sequence[Any]], label_column: str, labels: Sequence[str]
) -> None:
    """Write a table for annotators to fill in.

    Args:
        path: The output file. Its extension selects the format.
        columns: Each column's cells, by name.
        label_column: The column in which annotators enter their labels.
        labels: The model's labels.
    """
    names = list(columns)
    rows = list(zip(*columns.values(), strict=True))
    if resolve_format(path) is not FORMATS["xlsx"]:
        write_table(path, names, rows)
        return
    check_xlsx_limits(TableContent(names, lambda: rows))
    choices = list_label_choices(labels)
    with write_atomically(path) as temporary_path, create_workbook(temporary_path) as workbook:
        _add_sample_sheet(workbook, names, rows, label_column, choices)
        _add_instructions_sheet(workbook, label_column, choices)


def _add_sample_sheet(
    workbook: Workbook,
    names: list[str],
    rows: list[tuple[Any, ...]],
    label_column: str,
    choices: list[str],
) -> None:
    sheet = workbook.add_worksheet("Sample")
    style = {"text_wrap": True, "valign": "top", "align": "left"}
    number_format = workbook.add_format(style)
    text_format = workbook.add_format(style | {"num_format": "@"})
    label_format = workbook.add_format(style | {"bg_color": "#fff9e5", "bottom": 4})
    header_format = workbook.add_format({"bold": True, "bottom": 1})
    widths = [COLUMN_WIDTHS.get(name, DEFAULT_COLUMN_WIDTH) for name in names]
    visible_count = sum(name not in HIDDEN_COLUMNS for name in names)  # Hidden columns last.
    label_index = names.index(label_column)
    for column, (name, width) in enumerate(zip(names, widths, strict=True)):
        sheet.set_column(column, column, width, None, {"hidden": name in HIDDEN_COLUMNS})
        sheet.write_string(0, column, name, header_format)
    for row, cells in enumerate(rows, 1):
        sheet.set_row(row, _estimate_row_height(cells[:visible_count], widths[:visible_count]))
        for column, cell in enumerate(cells):
            cell_format = label_format if column == label_index else text_format
            if isinstance(cell, int):
                sheet.write_number(row, column, cell, number_format)
            elif cell:
                sheet.write_string(row, column, to_text(cell), cell_format)
            else:
                sheet.write_blank(row, column, None, cell_format)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(rows), len(names) - 1)
    validation = {
        "validate": "list",
        "source": f"=Instructions!$A$3:$A${2 + len(choices)}",
        "error_message": "Choose from the list. The sheet Instructions explains each answer.",
    }
    sheet.data_validation(1, label_index, len(rows), label_index, validation)


def _estimate_row_height(cells: Sequence[Any], widths: list[int]) -> int:
    """Return the height of the wrapped `cells` in points, as some spreadsheets do not auto-fit."""
    line_count = max(
        sum(math.ceil((len(line) + 1) / (0.9 * width)) for line in to_text(cell).split("\n"))
        for cell, width in zip(cells, widths, strict=True)
    )
    return min(line_count * LINE_POINTS + 4, MAX_ROW_POINTS)


def _add_instructions_sheet(workbook: Workbook, label_column: str, choices: list[str]) -> None:
    sheet = workbook.add_worksheet("Instructions")
    sheet.set_column(0, 0, DEFAULT_COLUMN_WIDTH, workbook.add_format({"bold": True}))
    sheet.set_column(1, 1, COLUMN_WIDTHS["text"])
    sheet.write_string(0, 0, f"For each row, choose one of these in the column {label_column}:")
    for row, choice in enumerate(choices, 2):
        sheet.write_string(row, 0, choice)
        sheet.write_string(row, 1, LABEL_DEFINITIONS.get(choice, ""))
    for row, instruction in enumerate(INSTRUCTIONS, len(choices) + 3):
        sheet.write_string(row, 1, instruction)
