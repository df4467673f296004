PYTHON ?= python3
BIN := .venv/bin
PACKAGES := core rigs acquisition calibration reconstruction tools

.PHONY: demo test lint

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/ddcassi demo -o demo --force

# mypy finds a package by its folder's name, so it is given a link called ddcassi.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing && ln -sfn ../.. build/typing/ddcassi
	MYPYPATH=build/typing $(BIN)/mypy $(addprefix -p ddcassi.,$(PACKAGES))
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest
