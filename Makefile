PYTHON ?= python$(shell cat .python-version)
# On Linux, `make TORCH=cuda` takes torch from PyPI, with 5 GB of CUDA libraries.
export TORCH ?= cpu
# uv downloads each package once, and links it into every environment.
export UV := $(CURDIR)/build/uv/bin/uv
BIN := .venv/bin
DEMO_BIN := build/demo/bin

.PHONY: demo test lint docs wheel check-install check-platforms

# The demo runs what a user gets: the wheel, with no extras.
demo: wheel
	.ci/create-venv $(PYTHON) build/demo
	"$(UV)" pip install --quiet --python $(DEMO_BIN)/python build/wheel/*.whl
	$(DEMO_BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/mkdocs build --strict

wheel: build/uv/installed
	"$(UV)" build --quiet --clear --python $(PYTHON) --out-dir build/wheel

check-install: wheel
	.ci/check-install $(PYTHON) build/wheel/*.whl

check-platforms: build/uv/installed
	.ci/check-platforms

build/uv/installed:
	$(PYTHON) -m venv --clear build/uv
	build/uv/bin/python -m pip install --quiet "uv>=0.14,<0.15"
	touch $@

.venv/installed: pyproject.toml .python-version | build/uv/installed
	.ci/create-venv $(PYTHON) .venv
	"$(UV)" pip install --quiet --python $(BIN)/python --editable ".[dev]"
	$(BIN)/python -m spacy_stance.workflows.install_dgl
	touch $@
