import pytest

from spacy_stance.errors import DataError
from spacy_stance.tables import open_table


def read_last_cells(path):
    return [row.cells[-1] for row in open_table(path, "text").rows()]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.tsv", 'id\ttext\n1\t"We will\n2\tbad\n3\tno"\n', ['"We will', "bad", 'no"']),
        ("a.tsv", 'id\ttext\n1\t"Clean coal" is a lie\n', ['"Clean coal" is a lie']),
        ("a.txt", 'text\n"Clean coal" is, a lie\n', ['"Clean coal" is, a lie']),
        ("a.tsv", 'id\ttext\n1\t"two\nlines"\n2\t"a ""b"""\n', ["two\nlines", 'a "b"']),
        ("a.csv", "Exported,2024-01-05\nid,text\n1,coal\n", ["coal"]),
    ],
)
def test_open_table_distinguishes_literal_quotes_from_csv_quotes(tmp_path, name, content, texts):
    (tmp_path / name).write_bytes(content.encode())
    assert read_last_cells(tmp_path / name) == texts


@pytest.mark.parametrize("content", ['text\n"two\nlines"\n', 'id,text\n1,"two\n2,lines"\n'])
def test_open_table_rejects_ambiguous_quotes_unless_format_is_given(read_table, content):
    with pytest.raises(DataError, match=r"row 2: quotes join.*'two\\n.*`format='txt'`"):
        read_table(content)
    assert len(read_table(content, format="csv")[1]) == 1
    assert len(read_table(content, format="txt")[1]) == 2


@pytest.mark.parametrize(
    "content",
    [
        'text\r\n"two\nlines"\r\n',
        '\ufefftext\n"two\nlines"\n',
        'text\n"two\nlines"\n"Yes, well"\n',
        'text\r\n"two\nlines"\r\nYes, well\r\n',
        'text\n"two\nlines"\nYes, well\n"a ""b"""\n',
    ],
    ids=[
        "Excel's line ends",
        "byte-order mark",
        "quoted separator",
        "semicolon locale",
        "doubled quote",
    ],
)
def test_open_table_joins_lines_from_csv_writer_with_warning(read_table, content):
    table, rows = read_table(content)
    assert rows[0] == ["two\nlines"]
    assert "in row 2: 'two\\nlines'" in table.warnings[0]


def test_open_table_rejects_multiline_quotes_despite_unquoted_comma(read_table):
    with pytest.raises(DataError, match="quotes join several lines"):
        read_table('text\n"two\nlines"\nYes, well\n')
