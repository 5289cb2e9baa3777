PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
DOWNLOAD := $(BIN)/python -m pip download --quiet --disable-pip-version-check --require-hashes --no-deps --dest .tools/packages
NEW_ENOUGH = $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: run quick test agents check lint infra package deploy soak bench mutants schemas lock

run: .venv/run.stamp
	$(BIN)/agent-dispatch demo

# The router's corpora and the cleaner's oracles, in tests/core, take too long for this.
quick: lint
	$(BIN)/pytest -q tests/lifecycle tests/admission tests/core/test_phrases.py tests/core/test_prompt.py

test: check lint infra
	$(BIN)/pytest -n auto

# What tests/agents and tests/local run: act, and the agents' programs and the sandbox at their pinned versions. About 1 GB.
RUNNER := functions/agent_dispatch/runner
RUNNERS_PINS := functions/agent_dispatch/workflows/requirements.txt
NPM_CI = @cmp -s $(1)/package-lock.json $(2)/installed.json || { set -ex; mkdir -p $(2); cp $(1)/package*.json $(2); \
	  cd $(2); npm ci --ignore-scripts --no-audit --no-fund; cp package-lock.json installed.json; }
agents: .tools/bin/act .tools/packages/downloaded.stamp
	$(call NPM_CI,$(RUNNER)/agents,.tools/agents)
	$(call NPM_CI,$(RUNNER)/sandbox/srt,.tools/srt)

# The tests have no network, so they get the runner's libraries and a real project from here.
.tools/packages/downloaded.stamp: $(RUNNERS_PINS) requirements/real-project.txt | $(BIN)/python .tools/bin/act
	$(DOWNLOAD) --only-binary :all: -r $(RUNNERS_PINS)
	$(DOWNLOAD) --no-binary inflection -r requirements/real-project.txt
	@touch $@

.tools/bin/act:
	micromamba $(if $(wildcard .tools/conda-meta),install,create) --yes --quiet --prefix "$(CURDIR)/.tools" \
	  --override-channels --channel conda-forge act=0.2.87 nodejs=24 git-lfs

# -S keeps out every installed package: the guard needs the standard library and nothing else.
check:
	@$(NEW_ENOUGH)
	PYTHONPATH=functions $(PYTHON) -S -m agent_dispatch.guard
	PYTHONPATH=functions $(PYTHON) -S tools/package.py --check

lint: .venv/dev.stamp
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

infra: .venv/dev.stamp
	$(BIN)/python tools/package.py --out build/bundles
	$(BIN)/python -m infra.verify

package: .venv/run.stamp
	$(BIN)/python tools/package.py

deploy: package
	$(BIN)/python -m infra.deploy

soak: .venv/dev.stamp
	$(BIN)/python -m tests.simulation --seeds 20000

bench: .venv/dev.stamp
	$(BIN)/python -m tests.benchmarks

mutants: .venv/dev.stamp .venv/mutants.stamp
	$(BIN)/python tools/mutants.py $(MODULES)

schemas: .venv/dev.stamp
	$(BIN)/python tools/schemas.py
	$(BIN)/python tools/lifecycle.py

COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
lock: .venv/dev.stamp
	$(COMPILE) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(COMPILE) pyproject.toml --group build -c requirements/dev.txt -o requirements/run.txt
	$(COMPILE) --group webhook -c requirements/dev.txt -o requirements/webhook.txt
	$(COMPILE) --group worker -c requirements/dev.txt -o requirements/worker.txt
	$(COMPILE) --group runner -c requirements/dev.txt -o $(RUNNERS_PINS)
	$(COMPILE) --group mutants -c requirements/dev.txt -o requirements/mutants.txt

$(BIN)/python:
	@$(NEW_ENOUGH)
	$(PYTHON) -m venv .venv

.venv/%.stamp: requirements/%.txt pyproject.toml | $(BIN)/python
	$(PIP) --require-hashes --no-deps -r $<
	$(PIP) --no-deps --no-build-isolation --editable .
	@touch $@
