import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from spacy_stance.files import get_portable_path, inherit_permissions, write_atomically, write_text


def write_directory(path, name):
    with write_atomically(path) as temporary_path:
        temporary_path.mkdir()
        (temporary_path / name).touch()


def test_write_atomically_keeps_only_old_file_after_failure(tmp_path):
    write_text(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "a") as temporary_path:
        temporary_path.write_text("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_write_atomically_replaces_whole_directory(tmp_path):
    write_directory(tmp_path / "a", "old")
    write_directory(tmp_path / "a", "new")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "new"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_write_text_keeps_existing_mode_and_creates_new_file_with_default_mode(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "default").touch()
    write_text(tmp_path / "private", "text")
    write_text(tmp_path / "new", "text")
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert (modes["private"], modes["new"]) == (0o600, modes["default"])


def test_write_text_removes_temporary_directory_of_killed_process(tmp_path):
    (tmp_path / ".a[1].draft-killed").mkdir()
    write_text(tmp_path / "a[1]", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["a[1]"]


def test_write_atomically_on_windows_uses_a_directory_with_default_permissions(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("spacy_stance.files._IS_WINDOWS", True)
    (tmp_path / "default").mkdir()
    with write_atomically(tmp_path / "a") as temporary_path:
        temporary_path.touch()
        assert temporary_path.parent.stat().st_mode == (tmp_path / "default").stat().st_mode
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "default"]


def test_write_atomically_on_windows_reports_a_locked_destination(tmp_path, monkeypatch):
    write_text(tmp_path / "results.xlsx", "old")
    monkeypatch.setattr("spacy_stance.files._IS_WINDOWS", True)
    monkeypatch.setattr("pathlib.Path.replace", Mock(side_effect=PermissionError))
    with pytest.raises(PermissionError, match=r"results\.xlsx.*Excel has it open"):
        write_text(tmp_path / "results.xlsx", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("path", "directory", "expected"),
    [
        ("home/ann/study/model", "home/ann/study", "./model"),
        ("home/ann/study/model", "home/ann/study/out", "../model"),
        ("home/ann/study/model", "mnt/shared", "~/study/model"),
        ("home/bob/secret/model", "home/ann/study", "./model"),
    ],
)
def test_get_portable_path_omits_the_absolute_path(
    path, directory, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home/ann")
    assert get_portable_path(tmp_path / path, tmp_path / directory) == expected


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_inherit_permissions_restricts_output_mode_to_input_mode(mode, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    for path, path_mode in ((source, mode), (output, 0o644)):
        path.touch()
        path.chmod(path_mode)
    with inherit_permissions([source]), write_atomically(output) as temporary_path:
        temporary_path.write_text("text")
    assert output.stat().st_mode == source.stat().st_mode
