"""Writing, reading and formatting metrics files."""

import sys
from importlib.metadata import version
from types import SimpleNamespace

import pytest
import srsly

from spacy_stance.models.pretrained import PretrainedReader
from spacy_stance.models.serialization import read_spec
from spacy_stance.workflows import results


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("rows", [1460, None], ["1,460", ""]),
        ("topic", ["coal"], ["coal"]),
        ("macro-F1", [81.249, 0.512], ["81.2", "0.5"]),
        ("precision", [0.5, 0.92857, 1.0], ["0.500", "0.929", "1.000"]),
        ("peak memory, GB", [1.5665], ["1.57"]),
        ("time, s", [3.2, 4.0], ["3.2", "4.0"]),
        ("gain, points", [6.93, -0.01], ["6.9", "0.0"]),
        ("lost, %", [0.356], ["0.36"]),
        ("paper F1", [96.29], ["96.29"]),
    ],
)
def test_format_markdown_selects_decimals_per_column(column, cells, expected):
    markdown = results.format_markdown({f"row {i}": {column: x} for i, x in enumerate(cells)})
    rows = [f"| row {i} | {cell} |" for i, cell in enumerate(expected)]
    assert markdown.splitlines() == [f"|  | {column} |", "| --- | --- |", *rows]


def test_read_table_returns_the_written_table(tmp_path):
    table = {"test": {"rows": 3, "F1": 95.97}}
    results.write_table(table, tmp_path / "accuracy/scores.json")
    assert results.read_table(tmp_path / "accuracy/scores.json") == table


def test_write_table_records_provenance_without_absolute_paths(tmp_path, monkeypatch):
    path = tmp_path / "scores.json"
    monkeypatch.setattr(sys.modules["__main__"], "__spec__", SimpleNamespace(name="a.b"))
    monkeypatch.setattr(sys, "argv", ["b.py", "run", str(path), f"--raw={tmp_path}", "--n=3"])
    results.write_table(
        {}, path, stance_models=["auto", tmp_path], humor_models=["fast"], seeds=[7]
    )
    provenance = srsly.read_json(path)["provenance"]
    assert provenance.pop("hardware")["cpu_count"] >= 1
    models = ["stance/base", "stance/multilingual", "humor/fast"]
    assert provenance == {
        "command": "python -m a.b run PATH --raw=PATH --n=3",
        "version": version("spacy-stance"),
        "seeds": [7],
        "models": {model: read_spec(PretrainedReader(*model.split("/"))).id for model in models},
    }
