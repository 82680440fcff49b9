"""Builds an installable wheel from a saved pipeline."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import srsly
from spacy.cli.package import package

from spacy_stance.errors import InputError, ModelError
from spacy_stance.files import write_atomically
from spacy_stance.models import serialization

_PACKAGE_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
# `spacy package` builds in an isolated environment, which needs `build` and a network. spaCy
# depends on setuptools, so its PEP 517 hook is always available.
_BUILD_WHEEL = "import setuptools.build_meta as backend; backend.build_wheel('dist')"


def check_package_name(name: str) -> None:
    """Raise an `InputError` unless `name` is valid as both a module and a distribution name.

    Args:
        name: The package name.
    """
    if not _PACKAGE_NAME.fullmatch(name):
        raise InputError(
            f"`package` is {name!r}. Use lowercase ASCII letters, digits and single underscores, "
            "and start with a letter, as in 'climate_stance'."
        )


def build_wheel(
    model_directory: Path, name: str, version: str, model_card: str, output_directory: Path
) -> Path:
    """Build a pipeline's wheel, and return its path.

    Args:
        model_directory: The saved pipeline.
        name: The package name, which is prefixed with the pipeline's language, as in `en_name`.
        version: The package's version.
        model_card: The package's README, in Markdown.
        output_directory: The directory that receives the wheel.
    """
    check_package_name(name)
    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        source = Path(shutil.copytree(model_directory, Path(temporary_directory, "pipeline")))
        (source / "README.md").write_text(model_card, encoding="utf-8")
        meta = srsly.read_json(source / "meta.json")
        meta["requirements"] = [_get_plugin_requirement(source)]
        srsly.write_json(source / "meta.json", meta)
        name = name.removeprefix(f"{meta['lang']}_")
        # spaCy relies on garbage collection to close its output files.
        with warnings.catch_warnings(action="ignore", category=ResourceWarning):
            package(
                source, Path(temporary_directory), name=name, version=version, create_sdist=False
            )
        [setup_script] = Path(temporary_directory).glob("*/setup.py")
        build_result = subprocess.run(
            [sys.executable, "-c", _BUILD_WHEEL],
            cwd=setup_script.parent,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if build_result.returncode:
            raise ModelError(f"No wheel was built from '{model_directory}': {build_result.stderr}")
        [wheel] = setup_script.parent.glob("dist/*.whl")
        with write_atomically(output_directory / wheel.name) as temporary_path:
            shutil.copyfile(wheel, temporary_path)
    return output_directory / wheel.name


def _get_plugin_requirement(model_directory: Path) -> str:
    """Return the spacy-stance requirement with the pipeline's extras, which spaCy omits."""
    index_paths = model_directory.glob(f"*/{serialization.INDEX_FILE}")
    readers = [serialization.make_directory_reader(path.parent) for path in index_paths]
    extras = "[encoders]" if any(map(serialization.needs_transformers, readers)) else ""
    return f"spacy-stance{extras}>={importlib.metadata.version('spacy-stance')}"
