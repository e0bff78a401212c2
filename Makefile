PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
INSTALL ?= $(BIN)/python -P -m pip install
END_TO_END := $(addprefix tests/acceptance/,access agent console conversation delivery intake mcp network pulls repositories \
	reviews slack test_promises.py $(addprefix operating/test_,alarms.py daily_cap.py pause.py spending.py)) \
	tests/faults/test_model_outages.py tests/router tests/rules
BENCH := start latency step intake day scale workspace fleet ledger text drift

# Or each process that a test starts compiles the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run demo docs test test-slow test-fleet check bench chaos requirements

run: $(INSTALLED)
	$(BIN)/signalbox serve

demo: $(INSTALLED)
	$(BIN)/signalbox demo

docs: $(INSTALLED)
	$(BIN)/python -m docs.generate

test: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 8 -m "not slow or main_flow"

test-slow: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 8 -m "slow and not main_flow"

# The end-to-end suites again, with a router and a worker host on PostgreSQL, Redis and RQ.
test-fleet: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 8 --fleet $(END_TO_END)

check: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# All run, and a missed target fails it at the end. For some of them: make bench BENCH="intake step"
bench: $(INSTALLED)
	@missed=; for each in $(BENCH); do $(BIN)/python -m bench.$$each || missed="$$missed $$each"; done; \
		[ -z "$$missed" ] || { echo "Missed a target, or failed:$$missed"; exit 1; }

# Needs Linux, PostgreSQL, Redis and bubblewrap. For a smaller run: make chaos CHAOS="--tickets 50 --faults 30"
chaos: $(INSTALLED)
	$(BIN)/python -m tests.faults.chaos $(CHAOS)

# Pins every dependency anew. It does not install first, since the old pins may no longer fit.
requirements:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file requirements.txt pyproject.toml

$(INSTALLED): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Signalbox needs Python 3.11 or newer; try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --requirement requirements.txt --editable .
	touch $@
