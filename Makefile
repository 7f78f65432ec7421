PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install repro test report lint benchmark

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

repro: install
	.venv/bin/dvc repro
	@.venv/bin/python stages/report.py --headline

test: install
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest --numprocesses 2 --dist loadfile

report: install
	.venv/bin/python stages/report.py --params profiles/laptop.yaml

# qpth asks for an old NumPy that it does not need.
benchmark: install
	.venv/bin/python -m pip install --quiet --no-warn-conflicts --constraint constraints.txt cvxpy==1.10.0
	.venv/bin/python -m pip install --quiet --no-deps qpth==0.0.18 higher==0.2.1
	.venv/bin/python -m benchmarks.speed

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
