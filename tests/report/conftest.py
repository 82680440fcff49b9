import pytest

from tests.jobs.stub_pipeline import keywords  # noqa: F401


@pytest.fixture
def no_charts(monkeypatch):
    """Stub chart rendering, which dominates the run time of `report`."""
    monkeypatch.setattr("spacy_stance.report.figures.render_data_url", lambda *_: "")
