from unittest.mock import Mock

import pytest

from spacy_stance.errors import InputError
from spacy_stance.workflows import install_dgl


@pytest.fixture
def run_pip(monkeypatch):
    run = Mock(return_value=Mock(returncode=0))
    monkeypatch.setattr(install_dgl.subprocess, "run", run)
    return run


def test_main_runs_no_pip_when_dgl_is_installed(run_pip):
    install_dgl.main()
    run_pip.assert_not_called()


def test_main_does_not_replace_another_dgl_version(run_pip, monkeypatch):
    monkeypatch.setattr(install_dgl, "_get_installed_version", lambda: "2.1.0")
    with pytest.raises(InputError, match=r"DGL 2\.1\.0 is installed"):
        install_dgl.main()
    run_pip.assert_not_called()


def test_main_raises_on_a_pip_failure_unless_optional(run_pip, monkeypatch, capsys):
    monkeypatch.setattr(install_dgl, "_get_installed_version", lambda: None)
    run_pip.return_value.returncode = 1
    with pytest.raises(InputError, match="pip could not install"):
        install_dgl.main()
    install_dgl.main(optional=True)
    assert "trains on dense tensors" in capsys.readouterr().err
