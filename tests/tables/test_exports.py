"""Parsing of the export formats of survey tools and platforms."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.errors import DataError
from spacy_stance.tables import json_rows, open_table, write_table

QUALTRICS = [["StartDate", "Q1"], ["Start Date", "Why?"]]
SURVEYS = {
    "Qualtrics": [*QUALTRICS, ['{"ImportId":"startDate"}', '{"ImportId":"QID1_TEXT"}']],
    "Qualtrics to Excel": QUALTRICS,
    "Qualtrics, old": [["V1", "Q1"], ["ResponseID", "Why?"]],
    "Qualtrics, cut": [["a", "Q1"], ["Age", "Why?"], ["{'ImportId': 'a'}", "{'ImportId': 'b'}"]],
    "SurveyMonkey": [["Respondent ID", "Q1"], ["", "Open-Ended Response"]],
    "SurveyMonkey, boxes": [["respondent_id", "collector_id", "Q1"], ["", "", "First reason"]],
    "no survey": [["StartDate", "Q1"]],
}


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
@pytest.mark.parametrize("tool", SURVEYS)
def test_open_table_skips_and_reports_survey_header_rows(tmp_path, tool, name):
    header, *extra = SURVEYS[tool]
    response = ["1"] * (len(header) - 1) + ["Coal is bad"]
    write_table(tmp_path / name, header, [*extra, response])
    table = open_table(tmp_path / name, "Q1")
    assert list(table.rows()) == [(len(extra) + 2, response, 1)]
    assert any("Skipped row 2" in warning for warning in table.warnings) == bool(extra)


def test_open_table_names_column_from_second_header_row(read_table):
    table, _ = read_table("text,Job?,\nOpen-Ended Response,Miner,Teacher\nhi,,Teacher\n")
    assert table.columns == ["text", "Job?", "Teacher"]


def test_open_table_uses_first_survey_header_without_key_column(read_table):
    table, _ = read_table("Why?,Job?,\nOpen-Ended Response,Miner,Teacher\nhi,,Teacher\n")
    assert table.columns == ["Why?", "Job?", "Teacher"]


def test_open_table_skips_no_survey_row_in_results(read_table):
    assert (
        len(read_table("text,stance,p_no,p_yes\nOpen-Ended Response,no,1,0\nhi,no,1,0\n")[1]) == 2
    )


@pytest.mark.parametrize(
    ("name", "header", "posts"),
    [
        ("a.txt", ["text"], ['"Coal is bad', "Wind", 'He said so"', "Last"]),
        ("a.csv", ["text"], ['"Clean coal" is a lie', "Wind"]),
        ("a.txt", [], ["Coal is bad, very bad", "Wind", "Sun"]),
        ("a.txt", [], ['"Coal is bad', "a\tb", 'so"']),
        ("a.txt", [], ['"Clean coal" is a lie']),
        ("a.txt", [], ["Coal is bad, very", "Wind is good, yes"]),
        ("a.txt", [], ["Coal is bad", "text", "Wind"]),
        ("a.lines", [], ["text", "a, b"]),
    ],
)
def test_open_table_reads_each_line_of_single_column_as_row(read_table, name, header, posts):
    assert read_table("\r\n".join([*header, *posts]), name)[1] == [[post] for post in posts]


def test_open_table_reads_rectangular_txt_as_table(read_table):
    assert read_table("id\ttweet\n1\ta\n", "a.txt")[0].columns == ["id", "tweet"]


@given(st.integers(2, 4), st.integers(0, 3))
def test_open_table_rejects_unquoted_line_break(tmp_path_factory, width, column):
    cells = ["x"] * width
    cells[column % width] = "one\ntwo"
    path = tmp_path_factory.getbasetemp() / "short.csv"
    path.write_text(",".join(["text", *"abc"[: width - 1]]) + "\n" + ",".join(cells))
    with pytest.raises(DataError, match=r"row [23]: .*line break"):
        list(open_table(path).rows())


@given(
    st.lists(st.text('a[]{}",\\\né😀'), min_size=1),
    st.sampled_from([None, 2]),
    st.integers(1, 9),
)
def test_open_table_reads_json_array_across_blocks(tmp_path_factory, texts, indent, block):
    path = tmp_path_factory.getbasetemp() / "array.json"
    path.write_text(json.dumps([{"text": text, "id": 2**70} for text in texts], indent=indent))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "BLOCK_CHARS", block)
        assert [row.cells for row in open_table(path).rows()] == [[text, 2**70] for text in texts]


@pytest.mark.parametrize("content", ['["a", "b"]', '{"text": "a"}\n{\n"text": "b"}'])
def test_open_table_reads_json_strings_and_concatenated_objects(read_table, content):
    assert read_table(content, "a.json")[1] == [["a"], ["b"]]


@pytest.mark.parametrize("rest", [",", "", ', {"text": ', ", 5]", ', ["a"]]'])
def test_open_table_rejects_truncated_or_mixed_array(read_table, rest):
    with pytest.raises(DataError, match="row 2: not"):
        read_table('[{"text": "a"}' + rest, "a.json")


def test_open_table_reads_parquet_parts_in_natural_order(tmp_path):
    (tmp_path / "party=D").mkdir()
    (tmp_path / "_SUCCESS").touch()
    pq.write_table(pa.table({"text": ["b"], "n": [1]}), tmp_path / "party=D/part-10.parquet")
    pq.write_table(pa.table({"text": ["a"]}), tmp_path / "party=D/part-2.parquet")
    table = open_table(tmp_path)
    assert [dict(zip(table.columns, row.cells, strict=True)) for row in table.rows()] == [
        {"text": "a", "n": None, "party": "D"},
        {"text": "b", "n": 1, "party": "D"},
    ]


@pytest.mark.parametrize(
    ("directories", "expected"),
    [
        (["00501", "10001"], ["00501", "10001"]),
        (["2023", "2024", "__HIVE_DEFAULT_PARTITION__"], [2023, 2024, None]),
        (["%2B1", "7"], ["+1", "7"]),
        (["0x10", "1234567890123456789012"], ["0x10", "1234567890123456789012"]),
    ],
)
def test_open_table_converts_partition_values_only_if_lossless(tmp_path, directories, expected):
    root = tmp_path / "run=1"
    for name in directories:
        (root / f"zip={name}").mkdir(parents=True)
        pq.write_table(pa.table({"text": ["a"]}), root / f"zip={name}/part.parquet")
    assert [row.cells for row in open_table(root).rows()] == [["a", value] for value in expected]


@pytest.mark.parametrize("format", ["json", "jsonl"])
def test_open_table_reports_prefix_of_invalid_json(read_table, format):
    with pytest.raises(DataError, match=r"row 1: .*It starts 'window\.archive = \["):
        read_table('window.archive = [\n{"text": "a"}]', "a.js", format=format)


@pytest.mark.parametrize(
    "timestamp", ["01/02/2025, 09:00 -", "1/2/25, 9:00\u202fPM -", "[01.02.25, 09:00:00]"]
)
def test_open_table_rejects_chat_log_unless_format_is_lines(read_table, timestamp):
    content = f"{timestamp} A: one\n{timestamp} B: two\n"
    with pytest.raises(DataError, match="is a chat log"):
        read_table(content, "a.txt")
    assert len(read_table(content, "a.txt", format="lines")[1]) == 2
