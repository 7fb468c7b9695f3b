# uv runs everything. Where it is missing, it is installed into .tools.
UV := $(shell command -v uv 2>/dev/null || echo .tools/bin/uv)

.PHONY: demo test lint bench bench-quick

demo: | $(UV)
	$(UV) run --locked --no-dev carecast demo

test: | $(UV)
	$(UV) run --locked pytest -n 2 --dist loadfile

lint: | $(UV)
	$(UV) run --locked ruff check .
	$(UV) run --locked ruff format --check .
	$(UV) run --locked mypy
	$(UV) run --locked lint-imports

bench: | $(UV)
	$(UV) run --locked --group bench python -m benchmarks

bench-quick: | $(UV)
	$(UV) run --locked --group bench python -m benchmarks --quick

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
