PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
OTHER ?= .venv-other
RESOLUTION ?= highest

.PHONY: bench demo test test-slow test-other venv-other lint

demo: $(VENV)/.installed
	$(BIN)/grader grade --demo

# As `pip install` does for users. Without it, each process under test may compile the package anew.
COMPILE = $(BIN)/python -m compileall -q -x template grader

test: $(VENV)/.installed-dev
	$(COMPILE)
	$(BIN)/pytest -n auto --dist loadgroup -m "not slow"

test-slow: $(VENV)/.installed-frameworks
	$(COMPILE)
	$(BIN)/pytest -n auto --dist loadgroup -m slow

# The quick tests on another Python, where the demo must also get the same scores as here.
test-other: demo venv-other
	$(OTHER)/bin/pytest -n auto --dist loadgroup -m "not slow"
	$(OTHER)/bin/grader grade --demo --out $(OTHER)/demo
	diff reports/grades.csv $(OTHER)/demo/grades.csv

# RESOLUTION=lowest-direct takes the lowest versions that users may have, and any tools that fit.
# They are overrides, since nbgrader and Otter ask for a later IPython and Click than students need.
venv-other: $(VENV)/.installed-dev
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) $(OTHER)
	$(BIN)/uv pip compile --quiet --python $(OTHER)/bin/python --resolution $(RESOLUTION) \
		--no-deps --no-strip-extras --extra dask --extra nbgrader --extra otter \
		pyproject.toml --output-file $(OTHER)/versions.txt
	$(BIN)/uv pip install --quiet --python $(OTHER)/bin/python --compile-bytecode \
		--overrides $(OTHER)/versions.txt --editable ".[dev]"
	$(OTHER)/bin/python -m compileall -q -x template grader

bench: $(VENV)/.installed-frameworks
	$(BIN)/python -m benchmarks $(PARTS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(VENV)/.installed-frameworks: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet jax torch==2.13.0
	touch $@
