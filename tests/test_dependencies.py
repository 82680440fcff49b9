"""The dependencies in `pyproject.toml` match the package's imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

UNDECLARED_MODULES = {
    "spacy_stance",
    "_typeshed",  # exists only for type checkers
    "dgl",  # has an installer of its own
    "IPython",  # imported only in a notebook
    "polars",  # imported only for type checking
    "pydantic_core",  # pydantic pins its version
}


@pytest.fixture(scope="module")
def project(root):
    return tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def list_imported_modules(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_requirement_excludes_the_next_major_release(project):
    lines = chain(project["dependencies"], *project["optional-dependencies"].values())
    for requirement in map(Requirement, lines):
        if requirement.name != project["name"]:
            [minimum] = (
                clause.version for clause in requirement.specifier if clause.operator == ">="
            )
            assert f"{Version(minimum).major + 1}.0" not in requirement.specifier, requirement


def test_every_imported_package_is_declared(root, project):
    extras = (lines for name, lines in project["optional-dependencies"].items() if name != "dev")
    declared = {
        canonicalize_name(Requirement(line).name)
        for line in chain(project["dependencies"], *extras)
    }
    modules = set(chain(*map(list_imported_modules, root.glob("spacy_stance/**/*.py"))))
    distributions = packages_distributions()
    undeclared = {
        module
        for module in modules - sys.stdlib_module_names - UNDECLARED_MODULES
        if declared.isdisjoint(map(canonicalize_name, distributions.get(module, [])))
    }
    assert undeclared == set()
