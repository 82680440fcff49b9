from contextlib import chdir

import pytest


@pytest.fixture(scope="module", autouse=True)
def temporary_working_directory(tmp_path_factory):
    """Workflows write to the working directory, where they would overwrite committed metrics."""
    with chdir(tmp_path_factory.mktemp("workflows")):
        yield
