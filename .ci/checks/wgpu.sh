#!/usr/bin/env bash
# Runs the wgpu back end on lavapipe under the validation layer: its own tests, its interop, and the matrix.
set -euo pipefail
# shellcheck source=.ci/drivers/vulkan.sh
source .ci/drivers/vulkan.sh

# naga gives every array type a stride, in local memory too, and wgpu itself silences the message about that.
export VK_KHRONOS_VALIDATION_MESSAGE_ID_FILTER=VUID-StandaloneSpirv-None-10684

# Any other selection would build wgpu again, with other features of its dependencies.
targets=(--workspace --features falx-tests/wgpu --test wgpu)
cargo build "${targets[@]}" --bin matrix
cargo test "${targets[@]}" --config "target.'cfg(unix)'.runner = 'vulkan-validated'" -- --include-ignored
FALX_REQUIRE=wgpu vulkan-validated target/debug/matrix --brief --device wgpu
