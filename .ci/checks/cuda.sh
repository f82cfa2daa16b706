#!/usr/bin/env bash
# Compiles and links with the real NVRTC and nvJitLink, of CUDA 12 and 13, and assembles with ptxas. It needs no GPU.
set -euo pipefail
# shellcheck source=.ci/drivers/cuda.sh
source .ci/drivers/cuda.sh
# shellcheck source=.ci/workspace.sh
source .ci/workspace.sh

# A hit in the cache would prove nothing.
export FALX_CACHE_SIZE=0

passes some workspace_test --lib -- --ignored build::tests:: toolkit::check:: compiler::
passes some workspace_test --test cuda -- --ignored nvrtc
passes some workspace_test --test compilers -- --ignored nvrtc ptx:: matrix_units::
