"""The output of `spacy-stance agreement`."""

import re

import pytest

from tests.cli.runner import run_cli
from tests.jobs.stub_pipeline import write_csv


@pytest.mark.usefixtures("keywords")
def test_agreement_names_the_file_and_row_of_each_disagreement():
    header = ["text", "target", "label"]
    write_csv("ann.csv", [header, ["one", "coal", "favor"], ["two", "coal", "favor"]])
    write_csv("bob.csv", [header, ["two", "coal", "against"], ["one", "coal", "favor"]])
    for files, location in [
        ("ann.csv bob.csv", "ann.csv, row 3"),
        ("bob.csv ann.csv", "bob.csv, row 2"),
    ]:
        assert re.search(f"{location} +two +coal", run_cli(f"agreement {files}").stdout)
