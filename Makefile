PYTHON ?= python3
VENV ?= .venv
EXTRA ?= dev
AGENTS ?= @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0
BIN = $(abspath $(VENV))/bin

.PHONY: demo test test-compatibility test-limits test-soundness test-install test-agents lint live bench screenshot

demo: $(VENV)/.installed
	@$(BIN)/python scripts/demo.py

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto $(ARGS)

# Other plugins, flags and project layouts. Apart, to keep `make test` short.
test-compatibility: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto -m compatibility $(ARGS)

# Hangs, caps and signals, which have to be waited for.
test-limits: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto -m limits $(ARGS)

# Long checks that no verdict is false: `closeloop verify` against plain pytest, and fuzzing.
test-soundness: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto -m soundness $(ARGS)

# Builds the package and installs it in several ways, so it needs a package index.
test-install: $(VENV)/.installed-dev
	$(BIN)/pytest -m install $(ARGS)

# Installs the real coding agents with npm, and drives them where loopback is the only network.
test-agents: $(VENV)/.installed-dev .venv-agents/.installed
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/pytest -n auto -m agents $(ARGS)'

.venv-agents/.installed: Makefile
	npm install --silent --prefix .venv-agents --no-audit --no-fund $(AGENTS)
	@touch $@

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

live: $(VENV)/.installed-dev
	$(BIN)/python tests/live/serve.py $(BIN)/pytest -m live $(ARGS)

# ARGS chooses, as in `make bench ARGS=overhead`; docs/benchmarks.md lists the choices.
# It has an environment of its own, where no other plugin adds to the times.
bench:
	@$(MAKE) -s $(VENV)-bench/.installed VENV=$(VENV)-bench
	cd tests && $(abspath $(VENV))-bench/bin/python -m bench $(ARGS)

screenshot: $(VENV)/.installed
	$(BIN)/python scripts/screenshot.py

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or later is needed; name it with PYTHON=")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install -q -e '.[$(EXTRA)]' $(PINS)
	@touch $@
