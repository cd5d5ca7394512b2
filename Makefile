PYTHON ?= python3
CORES ?= all
# A build of torch in place of the usual one, on Linux: cpu, or cu126 for CUDA 12.
TORCH ?=
TORCH_PINS = $(addsuffix +$(TORCH),$(shell grep -E '^torch(audio)?==' constraints.txt))
LOWEST = .venv/lowest/bin
INSTALL = .venv/bin/python -m pip install --quiet --constraint constraints.txt --editable
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: table report test test-slow test-lowest lint bench

table: .venv/installed
	.venv/bin/snakemake --cores $(CORES) results/table1.csv

report: .venv/installed
	.venv/bin/snakemake --cores $(CORES)

test: .venv/dev-installed
	.venv/bin/pytest -n 2 --dist loadfile

test-slow: .venv/dev-installed
	.venv/bin/pytest -n 2 -m slow

# The tests, on the oldest release of each dependency that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear $(dir $(LOWEST))
	$(LOWEST)/python -m pip install --quiet uv
	$(LOWEST)/python -m uv pip install --resolution lowest-direct --editable .
	$(LOWEST)/python -m uv pip install --editable '.[dev]'
	$(LOWEST)/pytest -n 2 --dist loadfile

lint: .venv/dev-installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: .venv/dev-installed
	$(INSTALL) '.[bench]'
	.venv/bin/python -m pip install --quiet --no-deps efficientword-net
	.venv/bin/python -m benchmarks $(BENCH)

.venv/torch-%: constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet $(TORCH_PINS) --index-url https://download.pytorch.org/whl/$*
	rm -f .venv/torch-*
	touch $@

.venv/installed: pyproject.toml constraints.txt $(if $(TORCH),.venv/torch-$(TORCH))
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/dev-installed: .venv/installed
	$(INSTALL) '.[dev]'
	touch $@
