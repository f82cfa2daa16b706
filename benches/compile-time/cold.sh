#!/usr/bin/env bash
# Measures the cold debug build of a project with one kernel: falx's, with two sets of features, and CubeCL's.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset CARGO_TARGET_DIR

cubecl_program() {
    cat <<'RUST'
use cubecl::prelude::*;

#[cube(launch)]
fn saxpy(a: f32, x: &Array<f32>, y: &mut Array<f32>) {
    if ABSOLUTE_POS < y.len() {
        y[ABSOLUTE_POS] += a * x[ABSOLUTE_POS];
    }
}

fn main() {
    let client = cubecl::cuda::CudaRuntime::client(&Default::default());
    let (x, y) = (client.empty(12), client.empty(12));
    // SAFETY: each holds three `f32`s.
    let (x, y) = unsafe { (ArrayArg::from_raw_parts(x, 3), ArrayArg::from_raw_parts(y, 3)) };
    saxpy::launch(&client, CubeCount::Static(1, 1, 1), CubeDim::new_1d(3), 2.0, x, y);
}
RUST
}

# Prints the elapsed and the CPU seconds of building the program on standard input. Downloads are not timed.
measure() {
    local name=$1 lock=$2 dependency=$3 project=$work/project TIMEFORMAT='%R %U %S'
    cargo new --quiet --vcs none "$project"
    cat >"$project/src/main.rs"
    echo "$dependency" >>"$project/Cargo.toml"
    cp "$lock" "$project"
    cargo fetch --quiet --manifest-path "$project/Cargo.toml"
    { time cargo build --quiet --manifest-path "$project/Cargo.toml" 2>&3; } 3>&2 2>"$work/time"
    awk -v name="$name" '{ printf "%-16s %6.1f s, %6.1f s of CPU\n", name, $1, $2 + $3 }' "$work/time"
    rm -rf "$project"
}

# This takes the last commit. Cargo builds a path dependency incrementally, which it does for no published crate.
falx="git = 'file://$checkout', rev = '$(git -C "$checkout" rev-parse HEAD)'"
"$checkout/.ci/readme-program.sh" | measure 'falx' "$checkout/Cargo.lock" "falx = { $falx }"
"$checkout/.ci/readme-program.sh" | measure 'falx, only cuda' "$checkout/Cargo.lock" "falx = { $falx, default-features = false, features = ['cuda'] }"
cubecl_program | measure 'CubeCL, cuda' "$checkout/benches/peers/Cargo.lock" "cubecl = { version = '0.10', features = ['cuda'] }"
