PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint docs installed extras

demo: .venv/.runtime
	$(BIN)/superlearner demo

test: .venv/.test
	$(BIN)/python -m pytest -n 2 --dist worksteal -q

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# PAGES=importance,README runs the examples of those pages only.
docs: .venv/.docs
	$(BIN)/sphinx-build -W --keep-going -q -D pages=$(PAGES) docs docs/_build/html

# The built package, run outside the checkout. -S hides the editable install, but not its dependencies.
installed: .venv/.runtime
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder" "$(CURDIR)/build"' EXIT && \
	$(BIN)/python -m pip install --quiet --no-deps --target "$$folder/site" . && \
	libraries=$$($(BIN)/python -c 'import site; print(*site.getsitepackages(), sep=":")') && \
	cd "$$folder" && PYTHONPATH="site:$$libraries" "$(CURDIR)/$(BIN)/python" -S \
		site/bin/superlearner demo --learners fast >/dev/null && \
	test -s importance.png

# What the tests, the manual and the linters need, in one installation.
extras: .venv/.test,docs,lint
	cd .venv && touch .runtime .test .docs .lint

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -e .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -e ".[$*]"
	touch $@
