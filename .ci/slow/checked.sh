#!/usr/bin/env bash
# Runs the whole matrix with a debug build's checks on each software driver, where any false alarm fails a case.
set -euo pipefail
# shellcheck source=.ci/workspace.sh
source .ci/workspace.sh
# shellcheck source=.ci/drivers/vulkan.sh
source .ci/drivers/vulkan.sh
# shellcheck source=.ci/drivers/level-zero.sh
source .ci/drivers/level-zero.sh

run_on() {
    FALX_SKIP='' FALX_REQUIRE=$1 checked "$MATRIX" --brief --timeout 600 --device "$1"
}

run_on vulkan
run_on opencl
FALX_WGPU_MINIMAL=1 run_on wgpu
use_level_zero_test_driver "$PWD/target/debug/deps/libfalx_level_zero_test_driver.so"
# Intel's event checker crashes when two threads call it at once, and the leak checker counts the default queue.
unset ZEL_ENABLE_EVENTS_CHECKER ZEL_ENABLE_BASIC_LEAK_CHECKER
run_on level-zero
