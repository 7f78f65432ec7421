PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install repro test report lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

repro: install
	.venv/bin/dvc repro
	@.venv/bin/python stages/report.py --headline

test: install
	.venv/bin/python -m pytest

report: install
	.venv/bin/python stages/report.py --params profiles/laptop.yaml

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
