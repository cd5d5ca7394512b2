PYTHON ?= python3
CORES ?= all
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: table report test test-slow lint bench

table: .venv/installed
	.venv/bin/snakemake --cores $(CORES) results/table1.csv

report: .venv/installed
	.venv/bin/snakemake --cores $(CORES)

test: .venv/installed
	.venv/bin/pytest -n 2 --dist loadfile

test-slow: .venv/installed
	.venv/bin/pytest -n 2 -m slow

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: .venv/installed
	.venv/bin/python -m benchmarks

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
