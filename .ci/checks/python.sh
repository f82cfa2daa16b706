#!/usr/bin/env bash
# Lints the example package for Python, builds it with maturin, and tests it with NumPy.
set -euo pipefail
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0

export VIRTUAL_ENV=${FALX_DRIVERS:-$PWD/target/drivers}/python
[[ -x $VIRTUAL_ENV/bin/pip ]] || python3 -m venv "$VIRTUAL_ENV"
export PATH=$VIRTUAL_ENV/bin:$PATH
pip install --quiet --disable-pip-version-check 'maturin~=1.9' 'mypy>=1.19' 'numpy>=2.1' pytest ruff

cd examples/python
ruff format --check --no-cache
ruff check --no-cache
mypy --cache-dir ../../target/mypy call_cost.py tests
# maturin configures pyo3 its own way, so it gets a folder of its own. Nothing is optimised, to build it quickly.
CARGO_TARGET_DIR=../../target/python maturin develop --quiet --locked --config ../../.ci/unoptimised.toml
PYTHONDONTWRITEBYTECODE=1 pytest --quiet -p no:cacheprovider tests/test_numpy.py
