PYTHON ?= python3
CORES ?= all
INSTALL = .venv/bin/python -m pip install --quiet --constraint constraints.txt --editable
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: table report test test-slow lint bench

table: .venv/installed
	.venv/bin/snakemake --cores $(CORES) results/table1.csv

report: .venv/installed
	.venv/bin/snakemake --cores $(CORES)

test: .venv/dev-installed
	.venv/bin/pytest -n 2 --dist loadfile

test-slow: .venv/dev-installed
	.venv/bin/pytest -n 2 -m slow

lint: .venv/dev-installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: .venv/installed
	.venv/bin/python -m benchmarks

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/dev-installed: .venv/installed
	$(INSTALL) '.[dev]'
	touch $@
