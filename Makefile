PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-engines lint docs

demo: .venv/base
	mkdir -p build
	$(BIN)/rulecast fit examples/loans.csv --target status -o build/model.json
	$(BIN)/rulecast predict build/model.json examples/loans.csv -o build/scored.csv
	head -n 4 build/scored.csv

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-engines: .venv/engines
	PYTHON=$(BIN)/python tests/engines/run

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/docs
	rm -rf build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site --doctree-dir build/docs/.trees . build/docs
	@echo "Open build/docs/index.html"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

.venv/docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[docs]'
	touch $@

.venv/engines: .venv/dev
	$(BIN)/python -m pip install --quiet --editable '.[dev,engines]'
	touch $@
