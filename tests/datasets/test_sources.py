import hashlib
from fnmatch import fnmatch

import pytest
import srsly

from spacy_stance.datasets.downloads import fetch_file
from spacy_stance.datasets.sources import (
    HELD_OUT_SOURCES,
    TRAINING_SOURCES,
    UNLABELLED_SOURCES,
    read_rows,
    read_texts,
)
from spacy_stance.errors import DataError
from spacy_stance.workflows.fetch import list_assets

LABELLED_SOURCES = TRAINING_SOURCES | HELD_OUT_SOURCES
LABELS_BY_VERB = {"love": "favor", "hate": "against", "saw": "neutral"}
CHECKSUM = hashlib.sha256(b"rows").hexdigest()


@pytest.mark.parametrize("name", LABELLED_SOURCES)
def test_read_rows_maps_labels_with_correct_polarity(raw_directory, name):
    rows = [row for row in read_rows(raw_directory, LABELLED_SOURCES[name]) if row.target != "rain"]
    pairs = {
        (verb, row.label) for row in rows for verb in LABELS_BY_VERB if f"we {verb}" in row.text
    }
    assert {("love", "favor"), ("hate", "against")} <= pairs <= set(LABELS_BY_VERB.items())


@pytest.mark.parametrize(("name", "expected"), [("procon", "Is it wise?"), ("arc", "We need it")])
def test_read_rows_returns_only_self_contained_targets(raw_directory, name, expected):
    assert {row.target for row in read_rows(raw_directory, TRAINING_SOURCES[name])} == {expected}


@pytest.mark.parametrize(
    ("name", "excluded"), [("valueeval", "argq"), ("vaccines-zindi", "unsure")]
)
def test_read_rows_applies_record_filter(raw_directory, name, excluded):
    rows = read_rows(raw_directory, TRAINING_SOURCES[name])
    assert rows and not any(excluded in row.text for row in rows)


def test_read_rows_drops_pair_with_conflicting_labels(tmp_path):
    (tmp_path / "kpa").mkdir()
    (tmp_path / "kpa/a.csv").write_text("argument,topic,stance\na,t,1\na,t,-1\nb,t,1\nb,t,1\n")
    assert [row.text for row in read_rows(tmp_path, TRAINING_SOURCES["kpa"])] == ["b"]


def test_read_texts_names_fetch_command_for_missing_dataset(tmp_path):
    with pytest.raises(DataError, match="fetch polis"):
        read_texts(tmp_path, UNLABELLED_SOURCES["polis"])


def test_list_assets_covers_every_source(root, monkeypatch):
    monkeypatch.chdir(root)
    datasets = srsly.read_yaml("project.yml")["vars"]["sources"].split()
    destinations = [asset["dest"] for asset in list_assets()]
    for source in (LABELLED_SOURCES | UNLABELLED_SOURCES).values():
        assert source.files.partition("/")[0] in datasets
        assert any(fnmatch(path, f"assets/raw/{source.files}") for path in destinations)


@pytest.fixture
def remote_file(tmp_path, monkeypatch):
    monkeypatch.delenv("SPACY_STANCE_DATA", raising=False)
    return tmp_path / "remote"


def test_fetch_file_raises_for_missing_source(remote_file, tmp_path):
    with pytest.raises(DataError, match="Could not fetch"):
        fetch_file("set/a", remote_file.as_uri(), CHECKSUM, tmp_path)


def test_fetch_file_writes_nothing_on_checksum_mismatch(remote_file, tmp_path):
    remote_file.write_bytes(b"rose")
    with pytest.raises(DataError, match="wrong checksum"):
        fetch_file("set/a", remote_file.as_uri(), CHECKSUM, tmp_path)
    assert not (tmp_path / "set/a").exists()


def test_fetch_file_replaces_corrupt_local_copy(remote_file, tmp_path):
    remote_file.write_bytes(b"rows")
    fetch_file("set/a", remote_file.as_uri(), CHECKSUM, tmp_path).write_bytes(b"ro")
    assert fetch_file("set/a", remote_file.as_uri(), CHECKSUM, tmp_path).read_bytes() == b"rows"
