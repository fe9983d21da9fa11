PYTHON ?= python3
BIN := .venv/bin
DATA ?= hf:abisee/cnn_dailymail:3.0.0:test

.PHONY: run test lint bench

run: .venv/installed
	$(BIN)/python app.py

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.search_speed $(DATA) --limit 8

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "SummLab needs Python 3.11 or later: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --editable '.[$*]'
	touch $@

.PRECIOUS: .venv/installed-%
