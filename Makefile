PYTHON ?= python3
# Of `make test`: one more than the cores, for the tests that mostly wait. That worker ends with them.
WORKERS ?= 3
BIN := .venv/bin
UV := .tools/bin/uv

export AWS_EC2_METADATA_DISABLED := true
export SAM_CLI_TELEMETRY := 0
export PYTHONHASHSEED := 0
# Or each worker and subprocess would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench chaos lock picture review-picture

demo: .venv/ready
	$(BIN)/grantkeeper demo

test: .venv/ready
	$(BIN)/pytest -q -n $(WORKERS) --dist loadgroup --no-loadscope-reorder -m "not tool"

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/cfn-lint template.yaml

bench: .venv/ready
	$(BIN)/python -m benchmarks

chaos: .venv/ready
	$(BIN)/python -m tests.chaos

picture: .venv/ready
	FORCE_COLOR=1 $(BIN)/grantkeeper demo | $(BIN)/python docs/picture.py > docs/demo.svg

review-picture: .venv/ready
	$(BIN)/python docs/review_picture.py docs/review.png

# The layer's pins are a subset of the tests' pins, so it ships what the tests ran.
lock: $(UV)
	$(UV) pip compile -q pyproject.toml --all-extras --group dev --universal --generate-hashes \
	  --python-version 3.11 --custom-compile-command "make lock" -o requirements.txt
	$(UV) pip compile -q --group lambda -c requirements.txt --universal --generate-hashes \
	  --python-version 3.13 --custom-compile-command "make lock" -o layers/core/requirements.txt

# `sam build` needs this too, and has to work with an older Python than the command line does.
$(UV):
	@$(PYTHON) -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 9))' || \
	  { echo "uv, or Python 3.9 or later with venv to install it with, is needed" >&2; exit 1; }
	$(PYTHON) -m venv .tools
	.tools/bin/pip install -q uv==0.13.15

.venv/ready: requirements.txt pyproject.toml | $(UV)
	@test -d .venv || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo "Python 3.11 or later is needed; name one with: make PYTHON=python3.12" >&2; exit 1; }
	test -d .venv || $(PYTHON) -m venv --without-pip .venv
	$(UV) pip install -q -p .venv --compile-bytecode --require-hashes -r requirements.txt
	$(UV) pip install -q -p .venv --no-deps -e .
	touch $@
