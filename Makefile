PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: bench demo test test-slow lint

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
