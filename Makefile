PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.ready
export ORT_DISABLE_TELEMETRY = 1

.PHONY: run test test-slow lint bench experiments models

run: $(READY)
	$(BIN)/foveate serve $(ARGS)

test: $(READY)
	$(BIN)/pytest -n auto --dist loadfile -m "not slow" $(ARGS)

test-slow: $(READY)
	$(BIN)/pytest -m slow $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks.timings $(if $(PEER),--peer "$(PEER)") $(ARGS)

experiments: $(READY)
	$(BIN)/python -m benchmarks.experiments $(if $(CUTOUTS),--cutouts "$(CUTOUTS)") $(if $(CLASSES),--classes "$(CLASSES)") $(ARGS)

models: $(READY)
	$(BIN)/python -m tools $(ARGS)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
