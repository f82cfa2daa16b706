#!/usr/bin/env bash
# Runs the language's tests on the newest Rust that conda-forge has. The front end leans on how rustc resolves names and
# infers types, so this is where a new release would break falx first.
set -euo pipefail

prefix="${FALX_DRIVERS:-$PWD/target/drivers}/newest-rust"
if [[ -x $prefix/bin/rustc ]]; then
    micromamba update -q -y -p "$prefix" -c conda-forge rust >&2
else
    micromamba create -q -y -p "$prefix" -c conda-forge rust >&2
fi
export RUSTC=$prefix/bin/rustc
"$RUSTC" --version

# conda-forge's rustc would look for conda's linker. Nothing is optimised, and the CPU is the only back end.
host=$("$RUSTC" --print host-tuple | tr 'a-z-' 'A-Z_')
export "CARGO_TARGET_${host}_LINKER=cc" CARGO_TARGET_DIR=target/newest-rust CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
"$prefix/bin/cargo" test --locked --package falx --no-default-features --features cpu --test language \
    --config .ci/unoptimised.toml
