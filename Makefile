# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
# Development and CI only: the package itself takes a range.
TORCH := torch==2.13.0

.PHONY: demo test benchmark

demo: .venv/run
	$(BIN)/cascade-style run examples/palace.jpg examples/church.jpg -o out.png --size 512 --overwrite

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

benchmark: .venv/dev
	$(BIN)/python -m benchmarks.speed examples

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q $(TORCH) -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q $(TORCH) -e ".[dev]"
	touch $@
