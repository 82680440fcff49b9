import json
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest

from spacy_stance.analysis import predict
from spacy_stance.errors import DataError
from spacy_stance.jobs.metadata import (
    Metadata,
    PredictionSketch,
    has_unknown_predictions,
    read_metadata,
)
from spacy_stance.results.reader import open_results
from spacy_stance.tables.dataframes import convert_frame_to_table
from tests.jobs.stub_pipeline import write_posts

pytestmark = pytest.mark.usefixtures("keywords")
METADATA_PATH = Path("out.csv.meta.json")


@pytest.fixture(autouse=True)
def results(keywords):
    write_posts("in.csv", 12)
    predict("in.csv", "out.csv", "coal")


def edit_metadata(**values):
    METADATA_PATH.write_text(json.dumps(json.loads(METADATA_PATH.read_text()) | values))


@pytest.mark.parametrize("key", Metadata.model_fields)
def test_read_metadata_names_a_key_of_the_wrong_type(key):
    edit_metadata(**{key: [1.5]})
    with pytest.raises(DataError, match=f"damaged .'{key}"):
        read_metadata(Path("out.csv"))


def test_read_metadata_accepts_a_key_of_a_later_release():
    edit_metadata(added_later=1)
    assert read_metadata(Path("out.csv")).targets == ["coal"]


def test_open_results_accepts_results_that_were_sorted_filtered_and_saved_again():
    frame = pd.read_csv("out.csv").sort_values("stance").iloc[3:].assign(note="x")
    frame.to_csv("out.csv", sep=";", decimal=",", index=False)
    results = open_results("out.csv")
    assert (results.metadata.targets, results.table.warnings) == (["coal"], [])


def test_open_results_rejects_the_metadata_of_another_run():
    predict("in.csv", "other.csv", "tea")
    shutil.copy("other.csv.meta.json", METADATA_PATH)
    with pytest.raises(DataError, match="did not write"):
        open_results("out.csv")


def test_open_results_warns_if_results_of_version_0_4_have_changed():
    edit_metadata(prediction_hashes=None, output_sha256="0")
    assert "has changed since" in open_results("out.csv").table.warnings[-1]


@pytest.mark.parametrize(("start", "expected"), [(0, False), (4000, False), (4500, True)])
def test_has_unknown_predictions_distinguishes_a_subset_from_other_rows(start, expected):
    generator = random.Random(0)
    scores = [round(generator.random(), 6) for _ in range(5500)]
    sketch = PredictionSketch([0])
    for score in scores[:5000]:
        sketch.add_row([score])
    table = convert_frame_to_table(pd.DataFrame({"p_yes": scores[start : start + 1000]}))
    assert has_unknown_predictions(table, ["yes"], sketch.hashes) == expected


def test_predict_keeps_results_and_metadata_if_the_rename_fails(monkeypatch):
    expected = Path("out.csv").read_bytes(), METADATA_PATH.read_bytes()
    replace = Path.replace

    def raise_on_results_rename(path, destination):
        if path.name == "out.csv":
            raise PermissionError("The file is open in another program.")
        return replace(path, destination)

    monkeypatch.setattr(Path, "replace", raise_on_results_rename)
    with pytest.raises((PermissionError, DataError)):
        predict("in.csv", "out.csv", "tea", overwrite=True)
    assert (Path("out.csv").read_bytes(), METADATA_PATH.read_bytes()) == expected


def test_predict_records_a_pipeline_directory_by_its_relative_path():
    predict("in.csv", "out.csv", "tea", model=Path("models/mine").resolve(), overwrite=True)
    assert json.loads(METADATA_PATH.read_text())["model"] == "./models/mine"
    assert read_metadata(Path("out.csv")).model == str(Path("models/mine").resolve())


def test_predict_applies_input_permissions_to_results_and_metadata():
    Path("in.csv").chmod(0o600)
    predict("in.csv", "out.csv", "tea", overwrite=True)
    modes = {path.stat().st_mode for path in (Path("out.csv"), METADATA_PATH)}
    assert modes == {Path("in.csv").stat().st_mode}


def test_predict_writes_through_a_symbolic_link():
    Path("link.csv").symlink_to("out.csv")
    predict("in.csv", "link.csv", "tea", overwrite=True)
    assert Path("link.csv").is_symlink()
    assert open_results("out.csv").metadata.targets == ["tea"]


def test_predict_records_a_local_backbone_without_its_absolute_path():
    assert read_metadata(Path("out.csv")).backbone == "keywords"
