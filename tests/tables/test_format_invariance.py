"""Parsed values are invariant to the file format and to unrelated columns."""

import csv

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from spacy_stance.annotations.labelled import read_labelled
from spacy_stance.errors import DataError
from spacy_stance.tables import open_table
from spacy_stance.tables.formula_escaping import unescape_formula
from spacy_stance.tables.nested import expand_field
from spacy_stance.tables.posts import get_row_text

LABELS = ("favor", "against", "neutral")
WRITERS = {
    "excel.csv": lambda frame, path: frame.to_csv(path, index=False, lineterminator="\r\n"),
    "pandas.csv": lambda frame, path: frame.to_csv(path),
    "r.csv": lambda frame, path: frame.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC),
    "semicolon.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";"),
    "utf16.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.json": lambda frame, path: frame.to_json(path, orient="records"),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="xlsxwriter"),
}
UNRELATED_COLUMNS = ["id", "p_value", "p_id", "label_old", "label_model", "a;b", "Age, years"]
FRAGMENTS = ["coal", "text", "007", "é", "😀", " ", ", ", ";", "\t", "|", '"', "'", "\n", "="]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=5).map("".join).filter(str.strip)


@st.composite
def draw_frame(draw, extra_columns):
    """Draw distinct texts with `extra_columns` and some unrelated columns, in any order."""
    rows = draw(st.lists(texts, min_size=1, max_size=4, unique_by=lambda text: tuple(text.split())))
    unrelated = draw(st.lists(st.sampled_from(UNRELATED_COLUMNS), max_size=3, unique=True))
    strategies = dict.fromkeys(unrelated, st.just("against") | texts) | extra_columns
    columns = {name: [draw(values) for _ in rows] for name, values in strategies.items()}
    columns["text"] = rows
    return pd.DataFrame({name: columns[name] for name in draw(st.permutations(list(columns)))})


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(frame=draw_frame({}))
def test_open_table_reads_same_texts_or_reports_ambiguous_quotes(tmp_path_factory, name, frame):
    path = tmp_path_factory.getbasetemp() / name
    WRITERS[name](frame, path)
    try:
        table = open_table(path)
    except DataError as error:
        assert "quotes join several lines" in str(error)
        table = open_table(path, format="csv")
    table, index = expand_field(table, "text", "")
    assert [get_row_text(table, row, index) for row in table.rows()] == list(frame["text"])


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("label_column", ["label", "stance"])
@settings(max_examples=10)
@given(data=st.data())
def test_read_labelled_reads_same_labels(tmp_path_factory, name, label_column, data):
    frame = data.draw(
        draw_frame({label_column: st.sampled_from(LABELS), "target": st.just("coal")})
    )
    # Reading a sample's CSV undoes formula escaping.
    assume(all(unescape_formula(text) == text for text in frame["text"]))
    frame.insert(0, "result_row", range(1, len(frame) + 1))
    path = tmp_path_factory.getbasetemp() / name
    WRITERS[name](frame, path)
    rows = read_labelled(path, LABELS).rows
    assert [(row.text, row.label) for row in rows] == list(
        zip(frame["text"], frame[label_column], strict=True)
    )
