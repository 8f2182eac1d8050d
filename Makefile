# Every target sets up what it needs.

PYTHON ?= python3
BIN := .venv/bin
PEERS := .cache/peers

.PHONY: demo test benchmark sweep

demo: .venv/installed
	$(BIN)/aquila-slam demo -o out/demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

benchmark: .venv/installed $(PEERS)/installed
	$(BIN)/python benchmarks/compare.py $(PEERS)/bin/python $(ARGS)

sweep: .venv/installed
	$(BIN)/python benchmarks/sweep.py $(ARGS)

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(PEERS)/installed: benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement $<
	touch $@
