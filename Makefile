# Every target works as the first command on a fresh machine.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/.installed
UNPACKED := build/unpacked
SIDE_BY_SIDE := --numprocesses auto --maxprocesses 4 --dist worksteal
LOWEST ?= build/lowest
LOWEST_PYTHON ?= python$(shell sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)

.PHONY: help install demo test verify lowest bench lint wheel-check compiled clean

help: ## List the targets
	@grep -E '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 14

$(INSTALLED): pyproject.toml
	@echo 'Installing into .venv; with PyTorch this takes a few minutes.'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e '.[learn,llm,cluster,dev]'
	touch $@

install: $(INSTALLED) ## Create .venv, with fedtempo and all that its tests need

demo: $(INSTALLED) ## Run hfl-digits: game, fading, timeline and training
	$(BIN)/fedtempo run hfl-digits --report

test: $(INSTALLED) ## Run the tests
	$(BIN)/pytest $(SIDE_BY_SIDE)

verify: $(INSTALLED) lowest ## Run the long checks
	$(BIN)/pytest -m slow $(SIDE_BY_SIDE)

lowest: ## Run the tests on the lowest Python and libraries that pyproject.toml declares
	$(LOWEST_PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python tests/helpers/lowest_versions.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/pins.txt -e '.[learn,llm,cluster,test]'
	$(LOWEST)/bin/pytest $(SIDE_BY_SIDE)

bench: $(INSTALLED) ## Time every feature; run it alone on the machine
	set -e; for script in benchmarks/[!_]*.py; do echo "== $$script"; $(BIN)/python $$script; done

# mypy and import-linter cannot follow the mapping of folders to packages, so they read the built wheel.
$(UNPACKED): $(INSTALLED) FORCE
	rm -rf build
	$(BIN)/python -m build -qq --outdir build/dist
	$(BIN)/python -m zipfile -e build/dist/*.whl $@

lint: $(UNPACKED) ## Run ruff, mypy and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd $(UNPACKED) && $(BIN)/mypy --config-file $(CURDIR)/pyproject.toml --cache-dir $(CURDIR)/.mypy_cache fedtempo
	cd $(UNPACKED) && $(BIN)/lint-imports --config $(CURDIR)/pyproject.toml --no-cache

wheel-check: $(UNPACKED) ## Install the wheel alone, and run it outside the checkout
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(PYTHON) -m venv "$$away/venv"; "$$away/venv/bin/pip" install --quiet build/dist/*.whl; cd "$$away"; \
	venv/bin/fedtempo run hfl-incentives --out run; test -s run/summary.json; venv/bin/fedtempo solve sfl-incentives

# Otherwise every one of the tests' processes compiles the same code.
compiled: $(INSTALLED) ## Compile the kernel, its packets and the coalition game
	$(BIN)/python -c "import fedtempo; fedtempo.run('hfl-incentives'); fedtempo.run('cross-silo', learning=False)"

clean: ## Remove .venv and what was built
	rm -rf .venv build *.egg-info

FORCE:
