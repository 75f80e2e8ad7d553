# `make run` opens the explorer and `make test` tests it. Each first sets up what is missing.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test check setup system

run: setup
	$(BIN)/python main.py

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Compiled ahead, so that the first start is as quick as later ones.
setup: system .venv/installed
	@$(BIN)/python -m compileall -q engine gui

system:
	@sh scripts/system-packages.sh

# pip would compile on one core. Libraries ship a few templates and the like, which fail.
.venv/installed: pyproject.toml constraints.txt | system
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python -m compileall -qq -j 0 .venv/lib || true
	touch $@
