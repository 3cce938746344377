PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pins

demo: .venv/installed
	FOLDSTACK_HOME="$${FOLDSTACK_HOME:-.demo}" $(BIN)/foldstack demo

# Several test processes share the cores, so each keeps to one thread.
test: .venv/installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	FOLDSTACK_HOME=.mypy_cache/home $(BIN)/mypy
	$(BIN)/lint-imports
	FOLDSTACK_HOME=.mypy_cache/home $(BIN)/python manage.py makemigrations --check --dry-run

# Needs uv. A pin moves only when pyproject.toml demands it, or with UPGRADE=--upgrade.
pins:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate $(UPGRADE) --extra s3 pyproject.toml -o requirements.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate $(UPGRADE) --extra dev -c requirements.txt pyproject.toml -o requirements-dev.txt

.venv/installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Foldstack needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
