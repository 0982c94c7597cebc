PYTHON ?= python3
# Where test-lowest and test-newest keep their environments.
ENVS ?= .envs
# The lock keeps this release until it is changed here: see docs/developing.md.
TORCH := torch==2.13.0

BIN := .venv/bin
INSTALL_LOCKED := $(BIN)/python -m pip install -q -c constraints.txt
RESOLVE := $(BIN)/uv pip compile -q pyproject.toml --no-header --no-annotate
PYTEST := -m pytest -n 2 -q

.PHONY: demo test test-lowest test-newest bench lock uv

demo: .venv/installed
	$(BIN)/fusewise demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python $(PYTEST) $(ARGS)

# scikit-learn 1.6 cannot import its estimator checks beside array-api-compat without SCIPY_ARRAY_API.
test-lowest: uv | $(ENVS)/lowest/bin/pip
	rm -f $(ENVS)/lowest/versions.txt
	$(RESOLVE) --extra serve --extra ray --resolution lowest-direct -o $(ENVS)/lowest/versions.txt
	$(ENVS)/lowest/bin/pip install -q -c $(ENVS)/lowest/versions.txt -e ".[dev]"
	SCIPY_ARRAY_API=1 $(ENVS)/lowest/bin/python $(PYTEST) $(ARGS)

test-newest: | $(ENVS)/newest/bin/pip
	$(ENVS)/newest/bin/pip install -q --upgrade --upgrade-strategy eager -e ".[dev]"
	$(ENVS)/newest/bin/python $(PYTEST) $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

lock: uv
	$(RESOLVE) --all-extras --group packaging --universal --python-version 3.11 \
		--upgrade --upgrade-package $(TORCH) -o constraints.txt

uv: | $(BIN)/pip
	$(INSTALL_LOCKED) uv

.PRECIOUS: %/bin/pip
%/bin/pip:
	$(PYTHON) -m venv $*

# The pip that comes with Python may be too old to lock the build back end.
.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL_LOCKED) pip
	$(INSTALL_LOCKED) --build-constraint constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL_LOCKED) --build-constraint constraints.txt -e ".[dev]"
	touch $@
