PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
BIOME := node_modules/.bin/biome

.PHONY: install demo demo-prove test test-slow test-all test-install lint docs bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py constraints.txt prooftrace/algorithms.py
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("prooftrace needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/prooftrace_lm_run configs/dev.json --fresh --minutes 4
	$(BIN)/prooftrace_eval configs/dev.json

demo-prove: $(INSTALLED)
	$(BIN)/prooftrace_prove '!s t. FINITE s ==> CARD(s INTER t) <= CARD s'
	$(BIN)/prooftrace_eval configs/dev.json --benchmark library --first 5

# The tests start hundreds of commands, each of which would compile our source anew.
unexport PYTHONDONTWRITEBYTECODE

PYTEST := $(BIN)/pytest --numprocesses=logical --maxprocesses=8

test: $(INSTALLED)
	$(PYTEST) -m "not slow"

test-slow: $(INSTALLED)
	$(PYTEST) -m slow

test-all: $(INSTALLED)
	$(PYTEST)

# `make test-install INSTALL_FROM="wheel sdist git"` tries each way to install.
test-install: $(INSTALLED)
	$(BIN)/pytest tests/installing.py

lint: $(INSTALLED) $(BIOME)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings

$(BIOME): package-lock.json
	npm ci --silent --no-audit --no-fund
	touch $@

docs: $(INSTALLED)
	$(BIN)/python scripts/config_reference.py > docs/config.md

bench: $(INSTALLED)
	$(BIN)/python benchmarks/quick.py
