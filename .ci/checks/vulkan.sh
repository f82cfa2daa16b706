#!/usr/bin/env bash
# Runs the Vulkan back end on lavapipe under the validation layer, and has spirv-val and AMD's compiler take every kernel.
set -euo pipefail
# shellcheck source=.ci/drivers/vulkan.sh
source .ci/drivers/vulkan.sh

# A hit in the cache would prove nothing.
export FALX_CACHE_SIZE=0

validated() {
    local cargo_command=$1
    shift
    cargo "$cargo_command" --config "target.'cfg(unix)'.runner = 'vulkan-validated'" "$@"
}

# The loader quietly skips a layer that fails to load, so first see it stop a call that is wrong.
if canary=$(validated test -p falx-backend-vulkan --test device -- --ignored canary 2>&1) ||
    ! grep -q VUID-vkCmdFillBuffer <<<"$canary"; then
    printf '%s\nThe validation layer is not at work.\n' "$canary"
    exit 1
fi

validated test -p falx-backend-vulkan --test device -- --ignored --skip canary
FALX_REQUIRE=vulkan validated run -p falx-tests --bin matrix -- --brief --device vulkan
FALX_REQUIRE=vulkan FALX_VULKAN_MINIMAL=1 validated run -p falx-tests --bin matrix -- --brief --device vulkan --skip large::

VK_ICD_FILENAMES=$FALX_RADV_ICD RADV_FORCE_FAMILY=navi31 MESA_SHADER_CACHE_DISABLE=true \
    cargo test -p falx-tests --test compilers -- --ignored vulkan::
