"""The published tables, metrics files and citation agree with their sources."""

import re
import runpy
import tomllib

import pytest
import srsly

from spacy_stance.workflows import results


@pytest.fixture
def publish(root, monkeypatch):
    monkeypatch.chdir(root)
    return runpy.run_path("benchmarks/publish.py")


@pytest.fixture
def marked_tables(root, publish):
    pages = [root / "README.md", *(root / "docs").rglob("*.md")]
    texts = [page.read_text(encoding="utf-8") for page in pages]
    matches = [match for text in texts for match in publish["MARKED_TABLE"].finditer(text)]
    assert matches
    return matches


@pytest.fixture
def metrics_files(root):
    files = {path: srsly.read_json(path) for path in (root / "metrics").glob("*/*.json")}
    assert files
    return files


def test_each_marked_table_equals_its_metrics_file(publish, marked_tables):
    for match in marked_tables:
        expected = publish["render_marked_table"](match)
        assert match[0] == expected, "Run `python -m benchmarks.publish`."


def test_each_derived_table_is_published_once(publish, marked_tables):
    names = [match["name"] for match in marked_tables if match["source"] == "table"]
    assert sorted(names) == sorted(publish["DERIVED_TABLES"])


@pytest.mark.parametrize("selection", [{"rows": ["typo"]}, {"columns": ["typo"]}])
def test_read_cells_raises_for_unknown_row_or_column(publish, selection):
    with pytest.raises(KeyError, match="typo"):
        publish["read_cells"]("accuracy/intervals", **selection)


def test_metrics_files_contain_no_formatted_numbers(metrics_files):
    for path, contents in metrics_files.items():
        cells = [cell for row in contents["table"].values() for cell in row.values()]
        strings = [cell for cell in cells if isinstance(cell, str)]
        assert not [cell for cell in strings if re.match(r"-?\d[\d.,]*($| [(±])", cell)], path


def test_recorded_model_ids_equal_the_pretrained_ids(metrics_files):
    for path, contents in metrics_files.items():
        for model, model_id in contents["provenance"].get("models", {}).items():
            task, name = model.split("/")
            assert results.read_pretrained_ids(task, [name]) == {model: model_id}, path


def test_citation_version_equals_package_version(root):
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert srsly.read_yaml(root / "CITATION.cff")["version"] == project["version"]
