#!/usr/bin/env bash
# Compiles and links with the real NVRTC and nvJitLink, of CUDA 12 and 13. It needs no GPU.
set -euo pipefail
# shellcheck source=.ci/drivers/cuda.sh
source .ci/drivers/cuda.sh

# A hit in the cache would prove nothing.
export FALX_CACHE_SIZE=0

cargo test -p falx-backend-cuda --lib -- --ignored
cargo test -p falx-tests --test compilers -- --ignored cuda::
