PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint

demo: .venv/installed
	mkdir -p build
	$(BIN)/clkiln build examples/kernels/saxpy.cl -t all,cpu -o build/saxpy.clbin
	$(BIN)/clkiln inspect build/saxpy.clbin
	$(BIN)/clkiln toolchain exec -- $(BIN)/clkiln run build/saxpy.clbin saxpy --device cpu \
		--global 8 --arg float:2 --arg 'float[8]:range' --arg 'float[8]:1'

test: CHOICE := -m "not slow"
test test-all: .venv/installed-dev
	$(BIN)/python -m compileall -q src conformance tests
	$(BIN)/clkiln toolchain install
	$(BIN)/pytest -n auto --dist loadgroup $(CHOICE)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
