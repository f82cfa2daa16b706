#!/usr/bin/env bash
# Runs the Vulkan back end on lavapipe under the validation layer, and has spirv-val and AMD's compiler take every kernel.
set -euo pipefail
# shellcheck source=.ci/workspace.sh
source .ci/workspace.sh
# shellcheck source=.ci/drivers/vulkan.sh
source .ci/drivers/vulkan.sh

# A hit in the cache would prove nothing.
export FALX_CACHE_SIZE=0

validated_test() {
    workspace_test --config "target.'cfg(unix)'.runner = 'vulkan-validated'" "$@"
}

# The loader quietly skips a layer that fails to load, so first see it stop a call that is wrong.
if canary=$(validated_test --test vulkan_device -- --ignored canary 2>&1) || [[ $canary != *VUID-vkCmdFillBuffer* ]]; then
    printf '%s\nThe validation layer is not at work.\n' "$canary"
    exit 1
fi

passes some validated_test --test vulkan_device -- --ignored --skip canary
passes 14 validated_test --lib -- --ignored intercepted:: instance::
passes some validated_test --test compilers -- --ignored vulkan::an_assembled
FALX_REQUIRE=vulkan vulkan-validated "$MATRIX" --brief --device vulkan
FALX_REQUIRE=vulkan FALX_VULKAN_MINIMAL=1 vulkan-validated "$MATRIX" --brief --device vulkan \
    --skip large::,slices::,iterators::,special::,tile_,races::,tuning::,profiles::
FALX_REQUIRE=vulkan VK_ICD_FILENAMES=$FALX_NEW_LAVAPIPE_ICD "$MATRIX" --brief --device vulkan drivers::

# Only the later lavapipe has cooperative matrices.
VK_ICD_FILENAMES=$FALX_NEW_LAVAPIPE_ICD passes 1 workspace_test --test compilers -- --ignored cooperative::a_device
FALX_REQUIRE=vulkan VK_ICD_FILENAMES=$FALX_NEW_LAVAPIPE_ICD vulkan-validated "$MATRIX" --brief --device vulkan tile_loops::

export VK_ICD_FILENAMES=$FALX_RADV_ICD RADV_FORCE_FAMILY=navi31 MESA_SHADER_CACHE_DISABLE=true
passes some workspace_test --test compilers -- --ignored vulkan:: cooperative:: --skip assembled --skip profiled
FALX_PROFILE=/dev/null passes 1 workspace_test --test compilers -- --ignored vulkan::radv_tells
