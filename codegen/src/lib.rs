//! Emitters from falx IR to CUDA C++, PTX, OpenCL C, SPIR-V and WGSL.
//!
//! Each is a pure function of a prepared kernel, behind a cargo feature; none needs a driver.

// A new operation must fail the build of each emitter, and not a launch.
#![cfg_attr(not(test), deny(clippy::wildcard_enum_match_arm))]

#[cfg(any(feature = "spirv", feature = "wgsl"))]
mod barriers;
#[cfg(feature = "c")]
pub mod c;
#[cfg(feature = "c")]
pub mod matrix;
#[cfg(feature = "c")]
mod packed;
#[cfg(any(feature = "spirv", feature = "wgsl"))]
mod pairs;
#[cfg(feature = "ptx")]
pub mod ptx;
#[cfg(feature = "spirv")]
pub mod spirv;
#[cfg(any(feature = "c", feature = "spirv", feature = "wgsl"))]
mod survey;
#[cfg(feature = "wgsl")]
pub mod wgsl;
