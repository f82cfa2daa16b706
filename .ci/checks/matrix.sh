#!/usr/bin/env bash
# Runs the matrix with every optimising pass off, and the random programs on lavapipe. `cargo test` has run both on the
# CPU back end, and each other back end's check runs the matrix on its drivers.
set -euo pipefail
# shellcheck source=.ci/workspace.sh
source .ci/workspace.sh
# shellcheck source=.ci/drivers/vulkan.sh
source .ci/drivers/vulkan.sh

FALX_REQUIRE=cpu FALX_DISABLE_PASSES=all "$MATRIX" --brief --device cpu
# Without its cost model, the CPU back end vectorises whatever it can.
FALX_REQUIRE=cpu FALX_DISABLE_PASSES=costs target/debug/random-programs --brief --device cpu programs::from
target/debug/random-programs --constructs
target/debug/random-programs --brief --device vulkan programs::from
