//! An OpenCL device, as the compiler sees it.

use falx_codegen::c::Dialect;
use falx_core::backend::ir::{Format, Target, Workarounds};
use falx_core::{DeviceInfo, Vendor};

pub const NATIVE_FORMATS: &[Format] = &[Format::OpenCl];

pub fn target(info: &DeviceInfo) -> Target {
    let mut target = info.target(Dialect::OpenCl.target());
    let pocl_version = pocl_version(info);
    let pocl = pocl_version.is_some();
    let oclgrind = info.driver.starts_with("Oclgrind");
    let needs = &mut target.workarounds;
    needs.set(Workarounds::HIDE_NARROW_ARITHMETIC, info.vendor == Vendor::Nvidia || pocl);
    needs.set(Workarounds::HIDE_REPEATED_TERMS, info.vendor == Vendor::Nvidia);
    needs.set(Workarounds::COMPUTE_ADDRESSES, info.vendor == Vendor::Intel && info.kind.is_gpu());
    needs.set(Workarounds::UNCONDITIONAL_BARRIERS | Workarounds::ONE_LAUNCH_AT_A_TIME, pocl);
    // Version 4 is untried, and goes with the two after it. 3.1 and 7.1 do without.
    let fragile = pocl_version.is_some_and(|version| ["4.", "5.", "6."].iter().any(|major| version.starts_with(major)));
    needs.set(Workarounds::BUILD_BARRIERS_UNOPTIMIZED, fragile);
    needs.set(Workarounds::BUILD_UNOPTIMIZED | Workarounds::CONVERT_BY_MAGNITUDE, oclgrind);
    target.native_formats = Some(NATIVE_FORMATS);
    target
}

/// The driver's version, if it is PoCL.
pub fn pocl_version(info: &DeviceInfo) -> Option<&str> {
    info.driver.strip_prefix("Portable Computing Language ")
}
