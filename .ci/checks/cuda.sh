#!/usr/bin/env bash
# Compiles and links with the real NVRTC and nvJitLink, of CUDA 12 and 13. It needs no GPU.
set -euo pipefail
# shellcheck source=.ci/drivers/cuda.sh
source .ci/drivers/cuda.sh
# shellcheck source=.ci/workspace.sh
source .ci/workspace.sh

# A hit in the cache would prove nothing.
export FALX_CACHE_SIZE=0

# Fails if the filter matches no test.
ignored() {
    local filter=$1 output status=0
    shift
    output=$(workspace_test "$@" -- --ignored "$filter") || status=$?
    printf '%s\n' "$output"
    ((status == 0)) && grep -q '^test .* ok$' <<<"$output"
}

ignored build::tests:: --lib
ignored nvrtc --test cuda
ignored nvrtc --test compilers
