#!/usr/bin/env bash
# Runs the matrix without a debug build's checks, with every optimising pass and with none, and the random programs.
# `cargo test` has run both on the CPU back end with the checks, and each other back end's script runs the matrix.
set -euo pipefail
# shellcheck source=.ci/workspace.sh
source .ci/workspace.sh
# shellcheck source=.ci/drivers/vulkan.sh
source .ci/drivers/vulkan.sh

FALX_SKIP='' FALX_REQUIRE=cpu "$MATRIX" --brief --device cpu --skip overflow::,races::,seeded::
# A profile's test expects checks to have been proven.
FALX_REQUIRE=cpu FALX_DISABLE_PASSES=all "$MATRIX" --brief --device cpu --skip profiles::
# Without its cost model, the CPU back end vectorises whatever it can.
FALX_REQUIRE=cpu FALX_DISABLE_PASSES=costs target/debug/random-programs --brief --device cpu programs::from
target/debug/random-programs --constructs
target/debug/random-programs --brief --device cpu,vulkan programs::from
