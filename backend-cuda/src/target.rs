//! An NVIDIA GPU, as the compiler sees it.

use falx_codegen::c::Dialect;
use falx_core::DeviceInfo;
use falx_ir::{Format, Target};

pub(crate) const NATIVE_FORMATS: &[Format] =
    &[Format::Cuda, Format::Ptx, Format::Cubin, Format::Fatbin, Format::Object, Format::Archive, Format::LtoIr];

/// The most that any architecture keeps resident.
const THREADS_PER_MULTIPROCESSOR: u64 = 2048;

/// The target of a GPU with these facts.
pub fn target(info: &DeviceInfo) -> Target {
    let mut target = info.target(Dialect::Cuda.target());
    // On an H100, a launch of up to this many groups gains from starting early, and a larger one loses.
    target.tuning.few_groups = 512;
    target.tuning.bounds_registers = true;
    // A thread has 512 KiB at most, and the driver sets a kernel's share aside for every thread that can be resident.
    let resident_threads = u64::from(info.compute_units) * THREADS_PER_MULTIPROCESSOR;
    target.limits.private_memory = info.memory.checked_div(resident_threads).unwrap_or(u64::MAX).min(512 << 10);
    target.native_formats = Some(NATIVE_FORMATS);
    target
}
