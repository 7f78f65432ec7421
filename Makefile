PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install repro test quick report lint docs benchmark smoke verify

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	if [ -e .git ]; then git config filter.demo.clean "sh .ci/without-demo"; fi
	touch $@

repro: install
	.venv/bin/dvc repro
	@git diff --quiet dvc.lock && git add dvc.lock || true  # Or git would go by its size alone.
	@.venv/bin/python stages/report.py --headline

# By default xdist starts the files with the fewest tests last, and ours are the slowest.
test: install
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

quick: install
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest --numprocesses 2 --dist loadfile -m "not slow"

report: install
	.venv/bin/python stages/report.py --params profiles/laptop.yaml

verify: install
	.venv/bin/python -m benchmarks.best_verify

# The variable hides the theme's notice about its successor, which says nothing of these pages.
docs: .venv/installed-docs
	NO_MKDOCS_2_WARNING=1 .venv/bin/mkdocs build --strict

.venv/installed-docs: .venv/installed
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[docs]"
	touch $@

# qpth asks for an old NumPy that it does not need.
benchmark: install
	.venv/bin/python -m pip install --quiet --no-warn-conflicts --constraint constraints.txt cvxpy==1.10.0
	.venv/bin/python -m pip install --quiet --no-deps qpth==0.0.18 higher==0.2.1 easyfsl==1.5.0
	.venv/bin/python -m benchmarks.speed
	.venv/bin/python -m benchmarks.heads agreement
	.venv/bin/python -m benchmarks.heads speed

# Each benchmark for a step or two, which shows that it still runs, and measures nothing.
smoke: install
	.venv/bin/python -m benchmarks.smoke

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
