from datetime import datetime
from zipfile import ZipFile

import pandas as pd
import pytest
import xlsxwriter
from openpyxl import Workbook
from openpyxl.styles import Font

from spacy_stance.errors import DataError
from spacy_stance.tables import open_table


def make_workbook(*rows):
    workbook = Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


@pytest.fixture
def reopen_workbook(tmp_path):
    """Save an openpyxl workbook, replacing `old` with `new` in its XML, and open it."""

    def reopen_workbook(workbook, old=b"", new=b""):
        workbook.save(tmp_path / "original.xlsx")
        with (
            ZipFile(tmp_path / "original.xlsx") as original,
            ZipFile(tmp_path / "posts.xlsx", "w") as edited,
        ):
            for name in original.namelist():
                edited.writestr(name, original.read(name).replace(old, new))
        return open_table(tmp_path / "posts.xlsx")

    return reopen_workbook


def get_cells(table):
    return [row.cells for row in table.rows()]


def test_open_table_finds_sheet_and_header_with_key_column(reopen_workbook):
    workbook = make_workbook(["Notes"])
    sheet = workbook.create_sheet("Posts")
    for row in (["Title"], [], ["id", "Text"], ["007", "=so true"], [], [8, "NA"]):
        sheet.append(row)
    table = reopen_workbook(workbook)
    assert [row[:2] for row in table.rows()] == [(4, ["007", "=so true"]), (6, [8, "NA"])]
    assert "'Posts'" in table.warnings[0]


def test_open_table_keeps_row_numbers_types_and_long_ids(reopen_workbook):
    workbook = Workbook()
    sheet = workbook.active
    sheet["B3"], sheet["C3"], sheet["B4"], sheet["C4"] = "text", "n", datetime(2024, 1, 2), 77
    sheet["B6"] = "=so true"
    sheet["XFD900"].font = Font(bold=True)
    table = reopen_workbook(workbook, b"<v>77<", b"<v>1234567890123456789<")
    assert [row[:2] for row in table.rows()] == [
        (4, [None, datetime(2024, 1, 2), 1234567890123456789]),
        (6, [None, "=so true", None]),
    ]


@pytest.mark.parametrize(("cells", "message"), [([], "is empty"), (["A1", "XFD999999"], "stray")])
def test_open_table_rejects_empty_or_oversized_sheet(reopen_workbook, cells, message):
    workbook = Workbook()
    for cell in cells:
        workbook.active[cell] = "text"
    with pytest.raises(DataError, match=message):
        reopen_workbook(workbook)


def make_workbook_with_hidden_sheet(visible_header, state="hidden"):
    workbook = make_workbook(["text"], ["old"])
    visible_sheet = workbook.create_sheet("Current")
    visible_sheet.append([visible_header])
    visible_sheet.append(["new"])
    workbook.active.sheet_state = state
    workbook.active = visible_sheet
    return workbook


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_open_table_prefers_visible_sheet(reopen_workbook, state):
    assert get_cells(reopen_workbook(make_workbook_with_hidden_sheet("text", state))) == [["new"]]


def test_open_table_rejects_key_column_only_in_hidden_sheet(reopen_workbook):
    with pytest.raises(DataError, match=r"No visible sheet.*unhide the sheet 'Sheet'"):
        reopen_workbook(make_workbook_with_hidden_sheet("post"))


def test_open_table_reads_and_reports_hidden_rows_and_columns(reopen_workbook):
    rows = [["a", "x", "y", "s1"], ["b", "x", "y", "s1"]]
    workbook = make_workbook(["text", "email", "phone", "result_stratum"], *rows)
    workbook.active.column_dimensions.group("B", "D", hidden=True)
    workbook.active.row_dimensions[3].hidden = True
    workbook.active.row_dimensions[9].hidden = True
    table = reopen_workbook(workbook)
    assert get_cells(table) == rows
    assert "hidden column(s) 'email', 'phone', which" in table.warnings[0]
    assert "1 hidden or filtered row(s), from row 3" in table.warnings[1]


@pytest.mark.parametrize(
    ("merged_range", "expected"),
    [
        ("A3:A4", [["D", "x", "a"], ["D", "y", "b"], ["R", "z", "c"]]),
        ("A3:B4", [["D", "D", "a"], ["D", "D", "b"], ["R", "z", "c"]]),
        ("C4:C9", [["D", "x", "a"], ["G", "y", "b"], ["R", "z", "b"]]),
        ("A1:C1", [["D", "x", "a"], ["G", "y", "b"], ["R", "z", "c"]]),
        ("A4:C4", [["D", "x", "a"], ["G", None, None], ["R", "z", "c"]]),
    ],
    ids=["rows", "block", "past the end", "title", "heading"],
)
def test_open_table_fills_merged_data_cells(reopen_workbook, merged_range, expected):
    rows = [["D", "x", "a"], ["G", "y", "b"], ["R", "z", "c"]]
    workbook = make_workbook(["Title"], ["party", "state", "text"], *rows)
    workbook.active.merge_cells(merged_range)
    assert get_cells(reopen_workbook(workbook)) == expected


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize("text", ["=so true", "=1+1", "=D", "="])
def test_open_table_restores_text_that_pandas_saved_as_formula(tmp_path, engine, text):
    frame = pd.DataFrame({"text": [text], "reply": ["=me too"]})
    frame.to_excel(tmp_path / "a.xlsx", index=False, engine=engine)
    table = open_table(tmp_path / "a.xlsx")
    assert (get_cells(table), table.warnings) == ([[text, "=me too"]], [])


@pytest.mark.parametrize(
    "formula", ["=1-1", "=SUM(C2:C9)*$D$1", '=IF(A2="x",1,0)', "='My data'!B2", "=COUNT(C:C)"]
)
@pytest.mark.parametrize("other_value", [0, 5])
def test_open_table_reads_formula_with_value_zero_as_zero(tmp_path, formula, other_value):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["text", "a", "b"])
        sheet.write(0, 1, "weight")
        sheet.write_formula(1, 1, formula, None, 0)
        sheet.write_formula(2, 1, formula, None, other_value)
    table = open_table(tmp_path / "a.xlsx")
    assert get_cells(table) == [["a", 0], ["b", other_value]]
    assert any("never have been calculated" in warning for warning in table.warnings) == (
        other_value == 0
    )


def test_open_table_reads_shared_formula_with_value_zero_as_zero(reopen_workbook):
    workbook = make_workbook(["text", "weight"], ["a", 77])
    table = reopen_workbook(workbook, b"<v>77<", b'<f t="shared" si="0"></f><v>0<')
    assert get_cells(table) == [["a", 0]]


def test_open_table_reads_formula_with_empty_string_value_as_blank(reopen_workbook):
    workbook = make_workbook(["id", "text"], [1, "=TRIM(C2)"], [2, "=not a formula"])
    table = reopen_workbook(workbook, b'<c r="B2">', b'<c r="B2" t="str">')
    assert get_cells(table) == [[1, ""], [2, "=not a formula"]]
