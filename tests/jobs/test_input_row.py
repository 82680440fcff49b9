"""`input_row` is the position of a row in the DataFrame that pandas reads from the input."""

from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

from spacy_stance.analysis import predict
from tests.jobs.stub_pipeline import read_csv

pytestmark = pytest.mark.usefixtures("keywords")


def predict_input_rows(path, **options):
    predict(path, "out.csv", ["tea"], **options)
    return [int(row["input_row"]) for row in read_csv("out.csv")]


def find_post_positions(frame):
    return [index + 1 for index, text in enumerate(frame["text"]) if str(text).startswith("I ")]


@pytest.mark.parametrize(
    ("content", "read_frame", "expected"),
    [
        ("id,text\n1,I love it\n,\n\n  \n2,I hate it\n", pd.read_csv, [1, 3]),
        ("id\ttext\n\t\n\n1\tI love it\n", partial(pd.read_csv, sep="\t"), [2]),
        ('text\nI love it\n""\n" "\n \n\nI hate it\n', pd.read_csv, [1, 4]),
        ('\nid,text\n1,"I love\n\nit"\n2,I hate it\n', pd.read_csv, [1, 2]),
        ("ResponseId,text\nResponse ID,Why?\n\nR_1,I love it\n", pd.read_csv, [2]),
        ("Posts\nid,text\n,\n1,I love it\n", partial(pd.read_csv, skiprows=1), [2]),
    ],
)
def test_predict_input_row_matches_read_csv(content, read_frame, expected):
    Path("in.csv").write_text(content, encoding="utf-8")
    assert predict_input_rows("in.csv") == find_post_positions(read_frame("in.csv")) == expected


def test_predict_input_row_matches_read_excel():
    with xlsxwriter.Workbook("in.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("A4:A5", "merged")
        sheet.write("A1", "group")
        sheet.write_column("B1", ["text", "I love it", None, "I hate it", "I saw it"])
    frame = pd.read_excel("in.xlsx", engine="calamine")
    assert predict_input_rows("in.xlsx") == find_post_positions(frame) == [1, 3, 4]


def test_predict_input_row_repeats_for_nested_values_and_skips_blank_lines():
    content = '{"text": ["I love it", "I hate it"]}\n\n{"text": ["I saw it"]}\n'
    Path("in.jsonl").write_text(content, encoding="utf-8")
    assert predict_input_rows("in.jsonl") == [1, 1, 2]


def test_predict_input_row_skips_blank_lines_of_headerless_text():
    Path("in.txt").write_text("I love it\n\nI hate it\n", encoding="utf-8")
    assert predict_input_rows("in.txt", format="lines") == [1, 2]


def test_predict_input_row_ignores_dataframe_index():
    frame = pd.DataFrame({"text": ["I love it", None, "I hate it"]}, index=[7, 3, 5])
    assert list(predict(frame, targets=["tea", "coal"])["input_row"]) == [1, 1, 2, 2, 3, 3]
