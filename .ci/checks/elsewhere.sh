#!/usr/bin/env bash
# Type-checks what no other check builds: the code for Windows, the rustdoc, and the benchmark beside falx's peers.
set -euo pipefail
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0 PYO3_PYTHON=python3

RUSTDOCFLAGS='-D warnings' cargo doc --quiet --locked --workspace --all-features --no-deps --lib

windows=x86_64-pc-windows-msvc
sysroot=${FALX_DRIVERS:-$PWD/target/drivers}/$windows-$(rustc --version | cut -d ' ' -f 2)
if [[ ! -d $sysroot/lib/rustlib/$windows ]]; then
    micromamba create -q -y -p "$sysroot" -c conda-forge --no-deps "rust-std-$windows=${sysroot##*-}" >&2
fi
PYO3_CROSS_PYTHON_VERSION=3.11 CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS="--sysroot $sysroot -D warnings" \
    cargo check --quiet --locked -p falx -p falx-cli -p falx-algorithms --all-features --target $windows

cargo fmt --manifest-path benches/peers/Cargo.toml --check
cargo clippy --quiet --locked --manifest-path benches/peers/Cargo.toml --target-dir target -- -D warnings
