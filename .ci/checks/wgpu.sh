#!/usr/bin/env bash
# Runs the wgpu back end on lavapipe under the validation layer: its own tests, its interop, and the matrix, which
# runs again with no 64-bit integers and wgpu's default limits. Then has naga translate every kernel for Metal and for
# both compilers of DirectX 12.
set -euo pipefail
# shellcheck source=.ci/drivers/vulkan.sh
source .ci/drivers/vulkan.sh
# shellcheck source=.ci/workspace.sh
source .ci/workspace.sh

# naga gives every array type a stride, in local memory too, and wgpu itself silences the message about that.
export VK_KHRONOS_VALIDATION_MESSAGE_ID_FILTER=VUID-StandaloneSpirv-None-10684

passes some workspace_test --test wgpu --config "target.'cfg(unix)'.runner = 'vulkan-validated'" -- --ignored
FALX_REQUIRE=wgpu vulkan-validated "$MATRIX" --brief --device wgpu
# `slow/checked.sh` runs the whole matrix on a device with no optional feature.
FALX_REQUIRE=wgpu FALX_WGPU_MINIMAL=1 vulkan-validated "$MATRIX" --brief --device wgpu integers:: faults:: arguments::
FALX_REQUIRE=wgpu VK_ICD_FILENAMES=$FALX_NEW_LAVAPIPE_ICD "$MATRIX" --brief --device wgpu drivers::
passes 2 workspace_test --test compilers -- --ignored wgpu::
