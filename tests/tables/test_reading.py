"""Delimited and JSON files in the variants that spreadsheets and editors save."""

import pytest

from spacy_stance.errors import DataError

CLEAN = 'id,text\n007,"Café, ""naïve"" – €5"\n008,NA\n009,"two\nlines"\n'
ROWS = [["007", 'Café, "naïve" – €5'], ["008", "NA"], ["009", "two\nlines"]]


def replace_separator(separator):
    return CLEAN.replace(",", separator).replace(f"é{separator}", "é,")


VARIANTS = {
    "clean": CLEAN,
    "semicolons": replace_separator(";"),
    "tabs": replace_separator("\t"),
    "spaces after commas": replace_separator(", "),
    "header case and spaces": CLEAN.replace("id,text", "ID ,Text "),
    "title": "The text of some posts\n\n" + CLEAN,
    "sep line": "sep=;\n" + replace_separator(";"),
    "empty rows": CLEAN.replace("008", "\n,\n  \n008") + ",\n\n",
    "no final line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("variant", VARIANTS)
def test_open_table_reads_same_rows_from_each_variant(read_table, variant, encoding):
    table, rows = read_table(VARIANTS[variant], file_encoding=encoding)
    assert (table.find_column("id"), table.find_column("text"), rows) == (0, 1, ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_open_table_detects_encoding_after_long_ascii_prefix(read_table, encoding):
    table, rows = read_table("text\n" + "plain\n" * 50_000 + "don’t\n", file_encoding=encoding)
    assert rows[-1] == ["don’t"]
    assert bool(table.warnings) == (encoding == "cp1252")


def test_open_table_reads_ascii_without_warning(read_table):
    assert read_table("text\nplain\n")[0].warnings == []


def test_open_table_keeps_separators_in_single_column(read_table):
    texts = ["a; b; c", "d, e", "f;", "'tis"]
    assert read_table("\n".join(["text", *texts]))[1] == [[text] for text in texts]


def test_open_table_infers_separator_from_header(read_table):
    rows = [["Yes, well, no, maybe", "pro"], ["One, two, three, four", "con"]]
    assert read_table("text;label\n" + "".join(";".join(row) + "\n" for row in rows))[1] == rows


def test_open_table_distinguishes_key_column_value_from_header(read_table):
    table, rows = read_table(",tweet,kind\n0,hello,image\n1,there,text\n")
    assert (table.columns, len(rows)) == (["", "tweet", "kind"], 2)


def test_open_table_keeps_unnamed_and_duplicate_columns(read_table):
    table, rows = read_table("text,a,a,a.1,\nx,1,2,3,4\n")
    assert (table.columns, rows) == (["text", "a", "a.2", "a.1", ""], [["x", "1", "2", "3", "4"]])


def test_open_table_uses_union_of_json_lines_keys(read_table):
    table, rows = read_table('{"text": "a"}\n\n{"n": 1, "text": null}\n', "posts.JSONL")
    assert (table.columns, rows) == (["text", "n"], [["a", None], [None, 1]])


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('id,text\n1,"open\n2,b\n', "a.csv", "row 2: .*quote"),
        ("id,text\n1,a\n2,b, c\n3,d\n", "a.csv", "row 3: it has 3 cells"),
        ("", "a.csv", "is empty"),
        ("\n", "a.jsonl", "is empty"),
        ('{"text": "a"}\n{"text"\n', "a.jsonl", "row 2: not valid JSON"),
        ("[1]\n", "a.jsonl", "row 1: not a JSON object"),
        ("text\n", "a.xlsx", "cannot be read as a workbook"),
        ("text\n", "a.parquet", "cannot be read as Parquet"),
        ("text\n", "a.xls", "Use one of"),
        (
            "text\né\n".encode() + b"a\n" * 50_000 + b"\xe9\n",
            "a.csv",
            "row 50003: .*as UTF-8",
        ),
    ],
    ids=range(10),
)
def test_open_table_rejects_invalid_file_with_cause(read_table, content, name, message):
    with pytest.raises(DataError, match=message):
        read_table(content, name)


def test_find_column_matches_underscore_to_space_only_without_exact_match(read_table):
    table, _ = read_table("text,Result Row,a b,a_b\nx,1,2,3\n")
    assert [table.find_column(name) for name in ("result_row", "a b", "A_B")] == [1, 2, 3]
