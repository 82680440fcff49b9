import gc
import os
import resource
import subprocess
import sys
from datetime import UTC, date, datetime, time

import pytest
from openpyxl import load_workbook

from spacy_stance.annotations.workbook import write_annotation_table
from spacy_stance.errors import DataError
from spacy_stance.tables import write_table


def round_trip_workbook(path, columns, rows):
    write_table(path, columns, rows)
    return list(load_workbook(path).active)


def test_write_table_stores_formulas_and_long_ids_as_strings(tmp_path):
    rows = round_trip_workbook(
        tmp_path / "a.xlsx", ["=a", "b", "c"], [["=1+1", 1234567890123456789, 0.5]]
    )
    cells = [(cell.value, cell.data_type) for row in rows for cell in row]
    assert cells[0] == ("=a", "s")
    assert cells[3:] == [("=1+1", "s"), ("1234567890123456789", "s"), (0.5, "n")]


def test_write_table_rejects_text_over_cell_limit(tmp_path):
    with pytest.raises(DataError, match="32,767"):
        write_table(tmp_path / "a.xlsx", ["text"], [["a" * 32_768]])
    assert list(tmp_path.iterdir()) == []


def test_write_table_keeps_value_types_and_formats_strings_as_text(tmp_path):
    row = [datetime(2024, 1, 2, 3, 4, 5, 678_000), date(2024, 1, 2), time(3, 4), True, "007"]
    header, _, cells = round_trip_workbook(tmp_path / "a.xlsx", list("abcde"), [[7] * 5, row])
    assert [cell.value for cell in cells] == [row[0], datetime(2024, 1, 2), *row[2:]]
    assert {cell.number_format for cell in [*header, cells[-1]]} == {"@"}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (float("-inf"), "-inf"),
        (float("nan"), None),
        (date(1, 1, 1), "0001-01-01"),
        (datetime(2024, 1, 2, tzinfo=UTC), "2024-01-02T00:00:00+00:00"),
        ("cut \ud83d", "cut \ufffd"),
    ],
    ids=range(5),
)
def test_write_table_stores_unrepresentable_value_as_string(tmp_path, value, expected):
    assert (
        round_trip_workbook(tmp_path / "a.xlsx", ["a", "b"], [[value, 2]])[-1][0].value == expected
    )


def test_write_table_writes_header_without_rows(tmp_path):
    [header] = round_trip_workbook(tmp_path / "a.xlsx", ["a", "a", "b"], [])
    assert [cell.value for cell in header] == ["a", "a", "b"]


def test_write_table_escapes_invalid_xml_characters(tmp_path):
    assert len(round_trip_workbook(tmp_path / "a.xlsx", ["a\x00"], [["\x1b\ufffe\uffff<&"]])) == 2


def test_write_xlsx_leaks_no_system_temporary_file_when_killed(tmp_path):
    program = """
import os, pathlib
from spacy_stance.tables import table, xlsx_writer

def generate_rows():
    yield from [["a private post"]] * 5000
    os._exit(9)

xlsx_writer.write_xlsx(pathlib.Path("a.xlsx"), table.TableContent(["text"], generate_rows))
"""
    (tmp_path / "system").mkdir()
    environment = os.environ | dict.fromkeys(["TMPDIR", "TMP", "TEMP"], str(tmp_path / "system"))
    process = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    assert (process.returncode, list((tmp_path / "system").iterdir())) == (9, [])


@pytest.mark.parametrize("row_count", [1, 100, 3000])
def test_write_annotation_table_raises_only_os_error_when_disk_is_full(tmp_path, row_count):
    """An unclosed file would add a traceback from its finalizer, which pytest makes an error."""
    columns = {"text": ["a post"] * row_count, "label": [None] * row_count}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            write_annotation_table(tmp_path / "a.xlsx", columns, "label", ["favor"])
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == []
