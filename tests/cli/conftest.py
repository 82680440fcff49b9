from tests.jobs.stub_pipeline import keywords  # noqa: F401
