#!/usr/bin/env bash
# Lints all the Python here. Then it builds the example package with maturin, and tests it with NumPy.
set -euo pipefail
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0

export VIRTUAL_ENV=${FALX_DRIVERS:-$PWD/target/drivers}/python
[[ -x $VIRTUAL_ENV/bin/pip ]] || python3 -m venv "$VIRTUAL_ENV"
export PATH=$VIRTUAL_ENV/bin:$PATH
pip install --quiet --disable-pip-version-check 'maturin~=1.9' 'mypy>=1.19' 'numpy>=2.1' pytest ruff

mapfile -t scripts < <(git ls-files '*.py' '*.pyi')
ruff format --check --no-cache "${scripts[@]}"
ruff check --no-cache "${scripts[@]}"
mypy --config-file .ci/mypy.ini --cache-dir target/mypy "${scripts[@]}"

cd examples/python
# maturin configures pyo3 its own way, so it gets a folder of its own. Nothing is optimised, to build it quickly.
CARGO_TARGET_DIR=../../target/python maturin develop --quiet --locked --config ../../.ci/unoptimised.toml
PYTHONDONTWRITEBYTECODE=1 pytest --quiet -p no:cacheprovider tests/test_numpy.py
