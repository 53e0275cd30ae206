PYTHON ?= python3
BIN := .venv/bin
# Packages are installed without bytecode, which is faster, and compile what they use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmark leaderboard

demo: .venv/installed
	$(BIN)/metsweep demo

test: .venv/installed
	$(BIN)/pytest --numprocesses auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/installed
	$(BIN)/pytest tests/benchmarks

leaderboard: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" leaderboard/rebuild.sh build/leaderboard $(SOURCE)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[learned,cluster,dev]'
	touch $@
