PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-all lint benchmark

demo: $(VENV)/.demo
	$(BIN)/bisect-acc demo --explain

# More workers than cores do no harm, since the tests spend much of their time waiting for processes.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest -q -n 4 --dist worksteal

test: $(VENV)/.dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.dev
	$(PYTEST) -m slow

test-all: test test-slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.dev
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/calibration.py
	$(BIN)/python benchmarks/assumptions.py
	$(BIN)/python benchmarks/peers.py
	$(BIN)/python benchmarks/forecast.py
	$(BIN)/python benchmarks/reproducers.py
	$(BIN)/python benchmarks/watch.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[demo]"
	touch $@

# Compiling every installed file takes a minute, and the tests import few of them.
$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable ".[dev,demo,cluster,s3]"
	touch $@ $(VENV)/.demo
