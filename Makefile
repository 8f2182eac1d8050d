# Every target sets up what it needs.

PYTHON ?= python3
BIN := .venv/bin
PEERS := .cache/peers
ROS := .cache/ros

.PHONY: demo test test-core test-ros benchmark

demo: .venv/installed
	$(BIN)/aquila-slam demo -o out/demo

test: test-core test-ros

test-core: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/aquila-slam compile
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# On community builds of ROS 2 from PyPI. In a real ROS workspace, `pytest test/ros` is enough.
test-ros: $(ROS)/installed
	$(ROS)/bin/pytest test/ros

benchmark: .venv/installed $(PEERS)/installed
	$(BIN)/python benchmarks/compare.py $(PEERS)/bin/python $(ARGS)

docs/settings.md: .venv/installed src/aquila_slam/core/settings.py scripts/settings_page.py
	$(BIN)/python scripts/settings_page.py > $@

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(ROS)/installed: setup.py test/ros/requirements.txt
	$(PYTHON) -m venv $(ROS)
	$(ROS)/bin/pip install --quiet --requirement test/ros/requirements.txt --editable .
	$(ROS)/bin/python test/ros/generate_messages.py
	touch $@

$(PEERS)/installed: benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement $<
	touch $@
