"""The HTTP service that `spacy-stance serve` runs. It requires the `serve` extra."""

from importlib.util import find_spec

from spacy_stance.errors import InputError

for _library in ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn"):
    if find_spec(_library) is None:
        raise InputError(
            f'The service needs {_library}. In the project directory, run: pip install ".[serve]"'
        )

from spacy_stance.service.server import serve  # noqa: E402

__all__ = ["serve"]
