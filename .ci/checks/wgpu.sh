#!/usr/bin/env bash
# The wgpu back end's own tests and its interop, on lavapipe under the validation layer.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=.ci/drivers/vulkan.sh
. .ci/drivers/vulkan.sh

runner=(--config "target.'cfg(unix)'.runner='vulkan-validated'")
cargo test --locked --workspace --features falx/wgpu "${runner[@]}" --test wgpu -- --include-ignored
