#!/usr/bin/env bash
# Runs the OpenCL back end on PoCL, on Intel's CPU runtime, and on Oclgrind, which must find no bad access and no race.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=.ci/workspace.sh
source .ci/workspace.sh
# shellcheck source=.ci/drivers/opencl.sh
source .ci/drivers/opencl.sh

export FALX_REQUIRE=opencl FALX_CACHE_SIZE=0
scratch=$(mktemp -d)
findings=$scratch/findings
trap 'rm -rf "$scratch"' EXIT

matrix=("$MATRIX" --brief --device opencl)

# Oclgrind only prints what it finds.
oclgrind() {
    OCL_ICD_VENDORS=$OCLGRIND_ICD OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 \
        OCLGRIND_MAX_ERRORS=10 "$@" 2>&1 | tee "$findings"
}

found_something() {
    grep -q -E 'Invalid (read|write)|Unaligned|data race|divergence|Oclgrind - |OCLGRIND FATAL' "$findings"
}

passes some workspace_test --test opencl_driver -- --ignored --skip canary
passes 1 workspace_test --lib -- --ignored lost_device::
passes 3 workspace_test --test loaders -- --ignored opencl::
OCL_ICD_VENDORS=$INTEL_CPU_ICD passes 2 workspace_test --test compilers -- --ignored opencl::
"${matrix[@]}"
OCL_ICD_VENDORS=$INTEL_CPU_ICD "${matrix[@]}"

# The second run loads the driver's binaries. Had it failed to, it would have replaced them.
cached() {
    FALX_CACHE_SIZE=100000000 FALX_CACHE_DIR=$scratch/cache "${matrix[@]}" names:: >&2
    find "$scratch/cache" -type f -name 'opencl*' -printf '%i %p\n' | sort
}
first=$(cached)
[[ -n $first && $first == "$(cached)" ]]

oclgrind workspace_test --test opencl_driver -- --ignored canary >/dev/null
if ! found_something; then
    echo 'Oclgrind did not notice a race.'
    exit 1
fi
oclgrind "${matrix[@]}" --skip large:: --skip limits:: --skip algorithms:: \
    --skip pressure:: --skip races::,tile_,tuning::,profiles::,reductions::,slices::,iterators::,special:: \
    --skip in_a_thread_locals_destructor
if found_something; then
    echo 'Oclgrind found the faults above.'
    exit 1
fi
