# Each target sets up what it needs, in .venv. Only Python 3.11 to 3.14 and make are assumed,
# and for `bench`, micromamba.

.DEFAULT_GOAL := run
.PHONY: run ui test lint bench dev always

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --prefer-binary -c constraints.txt
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))
# 3.14 comes late because on macOS one of Dagster's dependencies has no wheel for it.
PYTHON ?= $(shell for name in python3.13 python3.12 python3.11 python3 python3.14 python; do \
	$$name -c '$(SUPPORTED)' 2>/dev/null && echo $$name && break; done)

LINKS := kei_pipeline/assets kei_pipeline/sensors

run: .venv/.installed ## Materialize every asset of the example workspace, once
	@$(BIN)/kei -C data run

ui: .venv/.installed ## Open Dagster on the example workspace, with its sensors running
	@$(BIN)/kei -C data ui $(ARGS)

test: dev
	$(BIN)/python -m pytest -n 3 --dist loadgroup $(ARGS)

lint: dev $(LINKS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# mypy and import-linter find these packages only through links, which git ignores.
$(LINKS):
	ln -s ../$(@F) $@

RULES ?= ../shared/data/corpora/copilot-instructions/instructions
PEERS := $(CURDIR)/.local/peers

bench: .venv/.installed $(PEERS)/.installed ## Compare kei with Ruler, rulesync and Vale
	@test -d "$(RULES)" || { echo "skipped: name a folder of rule files with RULES=" >&2; exit 2; }
	PATH="$(PEERS)/bin:$$PATH" $(BIN)/python benchmarks/build.py "$(RULES)" --peers $(PEERS)/node_modules/.bin
	PATH="$(PEERS)/bin:$$PATH" $(BIN)/python benchmarks/check.py "$(RULES)"
	$(BIN)/python benchmarks/hook_startup.py
	$(BIN)/python benchmarks/hook.py "$(RULES)"

$(PEERS)/.installed:
	micromamba create --yes --quiet --prefix $(PEERS) --override-channels --channel conda-forge nodejs=22 vale
	PATH="$(PEERS)/bin:$$PATH" npm install --silent --no-save --prefix $(PEERS) @intellectronica/ruler@0.3.44 rulesync@17
	@touch $@

dev: .venv/.installed-dev

# A .venv whose Python is unsupported or gone is made again.
VENV_IS_BROKEN := $(shell $(BIN)/python -c '$(SUPPORTED)' 2>/dev/null || echo always)

$(BIN)/pip: $(VENV_IS_BROKEN)
	@test -n "$(PYTHON)" && $(PYTHON) -c '$(SUPPORTED)' || \
		{ echo "kei needs Python 3.11 to 3.14: name one with PYTHON=" >&2; exit 2; }
	$(PYTHON) -m venv --clear .venv

.venv/.installed: pyproject.toml constraints.txt $(BIN)/pip
	@echo "Installing kei into .venv; the first time takes a minute or two."
	@$(INSTALL) -e .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt $(BIN)/pip
	@echo "Installing kei and its test tools into .venv."
	@$(INSTALL) -e '.[dev,models,claude-agent,documents,celery]'
	@touch $@ .venv/.installed
