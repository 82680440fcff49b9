"""The methods paragraph's description of the model's training data."""

import json
from pathlib import Path

import pytest

from spacy_stance.analysis import predict
from spacy_stance.report import report
from tests.jobs.stub_pipeline import write_posts


@pytest.mark.usefixtures("keywords")
@pytest.mark.parametrize(("model", "is_custom"), [("fast", False), ("en_custom", True)])
def test_report_methods_state_what_is_known_of_training_data(model, is_custom):
    write_posts("in.csv", 6)
    predict("in.csv", "out.csv", ["tea"])
    path = Path("out.csv.meta.json")
    metadata = json.loads(path.read_text(encoding="utf-8")) | {"model": model}
    path.write_text(json.dumps(metadata), encoding="utf-8")
    report("out.csv", "page.html", examples="none")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "fine-tuned on public stance data sets" in page
    assert ("do not record which model it started from" in page) == is_custom
