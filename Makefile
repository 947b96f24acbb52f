# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
# Development and CI take the versions in constraints.txt, in pip's build environment too. The package takes ranges.
INSTALL := PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt $(BIN)/pip install -q

PYTEST = OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 THP_MEM_ALLOC_ENABLE=1 $(1)/pytest -q -n 2 --dist worksteal

.PHONY: demo test test-all lint pytest test-lowest test-newest benchmark check-device reference pins

demo: .venv/run
	$(BIN)/cascade-style run examples/cat.jpg starry-night -o out.png --size 512 --overwrite

test: .venv/dev
	$(MAKE) -j 2 lint pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: .venv/dev
	$(call PYTEST,$(BIN)) -m "not slow"

test-all: lint
	$(call PYTEST,$(BIN))

# The tests on the two ends of the ranges in pyproject.toml. Each downloads a torch of its own.
test-lowest: RESOLUTION := lowest-direct
test-newest: RESOLUTION := highest
test-lowest test-newest: test-%: .venv/dev
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv/$*
	$(BIN)/uv pip install -q --python .venv/$* --resolution $(RESOLUTION) -e ".[video,web,cluster]"
	$(BIN)/uv pip install -q --python .venv/$* -e ".[test]"
	$(call PYTEST,.venv/$*/bin)

benchmark: .venv/dev
	$(BIN)/python -m benchmarks.speed examples

check-device: .venv/dev
	$(BIN)/python -m benchmarks.devices examples

reference: .venv/dev
	$(BIN)/python docs/reference.py

# Renew constraints.txt with the newest versions that pyproject.toml allows. torch stays: edit its line to move it.
pins:
	$(PYTHON) -m venv --clear .venv/pins
	.venv/pins/bin/pip install -q $$(grep '^torch==' constraints.txt) editables -e ".[dev]"
	.venv/pins/bin/pip freeze --exclude-editable > .venv/pins/frozen
	{ echo '# Written by `make pins`.'; sed -E 's/\+.*//; /^(nvidia|cuda|triton)/d' .venv/pins/frozen; } > constraints.txt
	rm -r .venv/pins

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[dev]"
	touch $@
