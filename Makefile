PYTHON ?= python3
SOURCE ?= met-test
SUITE ?= standard
BIN := .venv/bin
# Packages are installed without bytecode, which is faster, and compile what they use.
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test test-lowest test-newest lint docs benchmark leaderboard

demo: .venv/demo-installed
	$(BIN)/metsweep demo

check: lint
	$(BIN)/pytest --numprocesses auto -m 'not slow'

# Torch's idle threads would otherwise spin on the cores that other tests need.
test: .venv/installed build/browser-sought
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses auto

# The tests, with the oldest or the newest libraries that pyproject.toml allows. Set PYTHON to match.
test-lowest test-newest: test-%: build/%/installed
	build/$*/bin/pytest --numprocesses auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/mkdocs build

benchmark: .venv/installed
	$(BIN)/pytest tests/benchmarks

leaderboard: .venv/demo-installed
	PATH="$(CURDIR)/$(BIN):$$PATH" leaderboard/rebuild.sh build/leaderboard $(SOURCE) $(SUITE)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[learned]'
	touch $@

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[learned,cluster,dev]'
	touch $@ .venv/demo-installed

build/browser-sought:
	.ci/install-browser
	mkdir -p $(@D)
	touch $@

build/lowest/installed: RESOLUTION := lowest-direct
build/newest/installed: RESOLUTION := highest
build/lowest/installed build/newest/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet uv
	$(@D)/bin/uv pip install --quiet --python $(@D) --resolution $(RESOLUTION) \
		--editable '.[learned,cluster,test]'
	touch $@
