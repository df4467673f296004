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

# A second GenTL producer that needs no hardware. Where it has no wheel, its tests are skipped.
.venv/tlsimu: | .venv/installed
	-$(BIN)/pip install --quiet --no-deps --only-binary :all: --target $@ genicam==1.5.0

test: lint .venv/tlsimu
	$(BIN)/pytest -n 2 --dist loadfile
