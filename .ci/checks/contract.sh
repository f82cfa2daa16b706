#!/usr/bin/env bash
# Runs the contract, the runtime's tests and those of `edges` once for each back end that has a software driver. The CPU
# has had its turn.
set -euo pipefail
# shellcheck source=.ci/workspace.sh
source .ci/workspace.sh
# shellcheck source=.ci/drivers/vulkan.sh
source .ci/drivers/vulkan.sh
# shellcheck source=.ci/drivers/level-zero.sh
source .ci/drivers/level-zero.sh

# The tests that are skipped never look at FALX_DEVICE.
run_on() {
    echo "FALX_DEVICE=$1"
    FALX_DEVICE=$1 checked workspace_test --quiet --test contract --test runtime --example edges -- \
        --skip failing:: --skip held_work_has_a_limit
}

run_on vulkan
run_on wgpu
run_on opencl
use_level_zero_test_driver "$PWD/target/debug/deps/libfalx_level_zero_test_driver.so"
# Intel's event checker crashes when two threads call it at once, and the leak checker counts the default queue.
unset ZEL_ENABLE_EVENTS_CHECKER ZEL_ENABLE_BASIC_LEAK_CHECKER
run_on level-zero 2>&1 | awk '{ print } /Level Zero violation/ { found = 1 } END { exit found }'
