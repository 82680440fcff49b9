from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from xopen import xopen

from spacy_stance.errors import DataError
from spacy_stance.tables import open_table, write_table
from spacy_stance.tables.cells import to_text
from spacy_stance.tables.formats import resolve_format
from spacy_stance.tables.formula_escaping import escape_formula, unescape_formula
from spacy_stance.tables.table import TableContent

special_characters = st.text("ab ,;\t|\"'\\\n\r=\x00\x1bé😀")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx"])
@given(texts=st.lists(st.text() | special_characters, min_size=1, max_size=6))
@example(texts=["007", "NA", "=1+1", "#NAME?", "_x0041_", " padded ", "a;b;c;d", "<r>x</r>"])
def test_format_round_trips_any_text(tmp_path_factory, suffix, texts):
    path = tmp_path_factory.getbasetemp() / f"round{suffix}"
    rows = [[str(number), text] for number, text in enumerate(texts)]
    resolve_format(path).write(path, TableContent(["id", "text"], lambda: rows))
    assert [list(map(to_text, row.cells)) for row in open_table(path).rows()] == rows


@given(st.text("'=+-@a\t"))
def test_escape_formula_is_reversible(text):
    assert not escape_formula(text).startswith(("=", "+", "-", "@", "\t"))
    assert unescape_formula(escape_formula(text)) == text


def test_write_parquet_keeps_arrow_types(tmp_path):
    original = pa.table(
        {
            "text": pa.array(["a", None], pa.large_string()),
            "small": pa.array([1, None], pa.int8()),
            "when": pa.array([datetime(2024, 1, 2, tzinfo=UTC), None], pa.timestamp("ns", "UTC")),
            "price": [Decimal("1.10"), None],
            "tags": [["x"], []],
            "kind": pa.array(["u", "u"]).dictionary_encode(),
        }
    )
    pq.write_table(original, tmp_path / "a.parquet")
    table, copy = open_table(tmp_path / "a.parquet"), tmp_path / "b.parquet"
    rows = [row.cells for row in table.rows()]
    resolve_format(copy).write(copy, TableContent(table.columns, lambda: rows, table.arrow_types))
    assert pq.read_table(copy).equals(pq.read_table(tmp_path / "a.parquet"))


def test_write_parquet_stores_mixed_types_as_strings_without_rounding(tmp_path):
    long = 2**60 + 1
    write_table(tmp_path / "a.parquet", list("abcd"), [[1, 1, 0.5, 1], ["x", long, long, 2**70]])
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {
        "a": ["1", "x"],
        "b": [1, long],
        "c": ["0.5", str(long)],
        "d": ["1", str(2**70)],
    }


@pytest.mark.parametrize("suffix", [".GZ", ".Zst", ".BZ2", ".XZ"])
def test_write_table_accepts_uppercase_compression_suffix(tmp_path, suffix):
    path = tmp_path / f"A.CSV{suffix}"
    write_table(path, ["text"], [["é"]])
    assert [row.cells for row in open_table(path).rows()] == [["é"]]
    with xopen(path, "rb", threads=0, format=suffix[1:].lower()) as file:
        assert file.read().decode("utf-8-sig") == "text\r\né\r\n"


@pytest.mark.parametrize(
    ("values", "stored"),
    [
        ([1, 2, 3, 0.5], [1.0, 2.0, 3.0, 0.5]),
        ([1, 2, 0.5, 4, "x"], ["1", "2", "0.5", "4", "x"]),
        ([None, None, 3], [None, None, 3]),
        ([], []),
    ],
)
def test_write_parquet_promotes_type_for_value_in_later_batch(
    tmp_path, monkeypatch, values, stored
):
    monkeypatch.setattr("spacy_stance.tables.parquet.BATCH_ROWS", 2)
    write_table(tmp_path / "a.parquet", ["a"], list(zip(values)))
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {"a": stored}


def test_unknown_extension_suggests_format_only_for_an_input(tmp_path):
    path = tmp_path / "posts.xls"
    with pytest.raises(DataError, match=r"posts\.xls is not a known kind .* parquet, xlsx\.$"):
        write_table(path, ["text"], [["a"]])
    path.write_text("text\na\n")
    with pytest.raises(DataError, match=r"xlsx\. Posts in .* another extension need `format`\.$"):
        open_table(path)
