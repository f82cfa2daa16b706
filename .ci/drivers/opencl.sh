# shellcheck shell=bash
# Three OpenCL drivers that need no GPU: PoCL, Oclgrind and Intel's CPU runtime.
# Source this file. It selects PoCL; set OCL_ICD_VENDORS to $OCLGRIND_ICD or $INTEL_CPU_ICD for the others.

opencl_drivers="${FALX_DRIVERS:-$PWD/target/drivers}"

# shellcheck source=.ci/debian.sh
. "$(dirname "${BASH_SOURCE[0]}")/../debian.sh" || return
install_debian_packages ocl-icd-libopencl1 pocl-opencl-icd oclgrind || return

# The wheels hold only data files, which --target would misplace. Without the second there is silently no platform.
if [[ ! -e $opencl_drivers/intel-cpu/.installed ]]; then
    python3 -m pip install --quiet --disable-pip-version-check --root-user-action ignore --ignore-installed \
        --prefix "$opencl_drivers/intel-cpu" 'intel-opencl-rt==2026.2.*' 'intel-cmplr-lib-rt==2026.2.*' || return
    touch "$opencl_drivers/intel-cpu/.installed"
fi

# Debian's own Python puts a prefix's files under local/.
INTEL_CPU_ICD=$(find "$opencl_drivers/intel-cpu" -name libintelocl.so -print -quit)
export INTEL_CPU_ICD
export OCLGRIND_ICD=/usr/lib/oclgrind/liboclgrind-rt-icd.so
export POCL_ICD=/etc/OpenCL/vendors/pocl.icd
export OCL_ICD_VENDORS=$POCL_ICD
