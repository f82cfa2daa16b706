#!/usr/bin/env bash
# Runs the CPU back end for AArch64, under qemu: its own tests, which cover every vector instruction that it emits, and
# the matrix. Given arguments, it runs only the matrix, and hands them to that.
set -euo pipefail

target=aarch64-unknown-linux-gnu
if ! command -v qemu-aarch64 >/dev/null || ! command -v aarch64-linux-gnu-gcc >/dev/null; then
    apt-get install -y --no-install-recommends qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross >&2
fi
rustup target add $target

export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export FALX_TEST_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=$FALX_TEST_RUNNER

if (($# == 0)); then
    cargo test --locked --target $target -p falx-backend-cpu --lib
fi
cargo build --locked --target $target -p falx-tests --no-default-features --bin matrix
FALX_CHECK=release FALX_REQUIRE=cpu $FALX_TEST_RUNNER "${CARGO_TARGET_DIR:-target}/$target/debug/matrix" \
    --brief --timeout 3600 --device cpu "$@"
