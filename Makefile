PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-engines lint

demo: .venv/base
	mkdir -p build
	$(BIN)/rulecast fit examples/loans.csv --target status --max-rules 6 -o build/model.json
	$(BIN)/rulecast predict build/model.json examples/loans.csv -o build/scored.csv
	head -n 4 build/scored.csv

test: .venv/dev
	$(BIN)/python -m pytest

test-engines: .venv/engines
	PYTHON=$(BIN)/python tests/engines/run

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

.venv/engines: .venv/dev
	$(BIN)/python -m pip install --quiet --editable '.[dev,engines]'
	touch $@
