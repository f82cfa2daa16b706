# shellcheck shell=bash
# The Level Zero headers, Intel's GPU compiler (ocloc), and Intel's loader with its validation layer.
# Source this file. It enables no device: `use_level_zero_test_driver` does that.

# shellcheck source=.ci/drivers/opencl.sh
. "$(dirname "${BASH_SOURCE[0]}")/opencl.sh" || return
install_debian_packages libze-dev intel-opencl-icd || return

# Debian's loader is too old to check events and leaks.
level_zero_loader="${FALX_DRIVERS:-$PWD/target/drivers}/level-zero"
if [[ ! -e $level_zero_loader/lib/libze_loader.so.1 ]]; then
    micromamba create --yes --quiet --prefix "$level_zero_loader" --channel conda-forge level-zero=1.33 || return
fi

# Runs Level Zero on the test driver whose library is $1, under the validation layer.
# ZE_ENABLE_HANDLE_LIFETIME stays off: it takes every immediate list for closed. The driver checks handles itself.
use_level_zero_test_driver() {
    export LD_LIBRARY_PATH="$level_zero_loader/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    export ZE_ENABLE_ALT_DRIVERS=$1 OCL_ICD_VENDORS=$INTEL_CPU_ICD
    export ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1
    export ZEL_ENABLE_EVENTS_CHECKER=1 ZEL_ENABLE_BASIC_LEAK_CHECKER=1
}
