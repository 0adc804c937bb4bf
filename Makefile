# Each target first puts what it needs in .venv. docs/install.md gives the same steps without make.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
INSTALL := $(PIP) install --constraint constraints.txt
LISTS := pyproject.toml constraints.txt requirements-advice.txt requirements-book.txt
# Stamps of three installs. Each holds the one before it.
WITHOUT_TORCH := .venv/.without-torch
WITH_TORCH := .venv/.with-torch
WITH_TOOLS := .venv/.with-tools

.PHONY: book book-without-torch test lint install

book: $(WITH_TORCH)
	$(BIN)/companion build

book-without-torch: $(WITHOUT_TORCH)
	$(BIN)/companion build

test: $(WITH_TOOLS)
	$(BIN)/python -m pytest -n 2

lint: $(WITH_TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(WITH_TOOLS)

# A distribution named `companion` would own the same files as this one.
define prepare
test -x $(BIN)/pip || $(PYTHON) -m venv .venv
! $(PIP) show --quiet companion 2>/dev/null || $(PIP) uninstall --yes companion
endef

$(WITHOUT_TORCH): $(LISTS)
	$(prepare)
	$(INSTALL) --requirement requirements-book.txt
	$(INSTALL) --no-deps --editable .
	touch $@

$(WITH_TORCH): $(LISTS)
	$(prepare)
	$(INSTALL) --editable .
	touch $(WITHOUT_TORCH) $@

$(WITH_TOOLS): $(LISTS)
	$(prepare)
	$(INSTALL) --editable ".[dev]"
	touch $(WITHOUT_TORCH) $(WITH_TORCH) $@
