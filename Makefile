# Each target sets up what it needs in .venv, with no root, key or server.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: smoke test test-quick bytecode lint

smoke: $(VENV)/.installed
	$(BIN)/python eval/smoke_test.py $(ARGS)

test: bytecode
	$(BIN)/python -m pytest -n 3 --dist worksteal $(ARGS)

test-quick: bytecode
	$(BIN)/python -m pytest -n 2 -m 'quick or hypothesis' $(ARGS)

# The tests start hundreds of processes, which would otherwise each compile what they import.
bytecode: $(VENV)/.compiled
	$(BIN)/python -m compileall -q agent cli eval meta utils *.py

# mypy and import-linter name a package after its folder, so they read this one through a link.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	bin="$$(cd $(BIN) && pwd)" && links="$$(mktemp -d)" && trap 'rm -r "$$links"' EXIT \
		&& ln -s "$$PWD" "$$links/cladewright" && cd "$$links" \
		&& "$$bin/mypy" --config-file cladewright/pyproject.toml --cache-dir "$$bin/../mypy" -p cladewright \
		&& "$$bin/lint-imports" --no-logo --no-cache cladewright/pyproject.toml

# Some distributions ship Python without the means to put pip in a new environment.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Cladewright needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV) || { $(PYTHON) -m venv --without-pip $(VENV) && $(PYTHON) -m pip --python $(BIN)/python install pip; }

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@ $(VENV)/.installed

# pip compiles libraries as it installs them, but uv does not. A few hold files that do not compile.
$(VENV)/.compiled: $(VENV)/.installed-dev
	$(BIN)/python -m compileall -qq -j 0 $(VENV)/lib || true
	touch $@
