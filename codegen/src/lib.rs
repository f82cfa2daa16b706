//! Emitters from falx IR to CUDA C++, OpenCL C, SPIR-V and WGSL.
//!
//! Each is a pure function of a prepared kernel, behind a cargo feature; none needs a driver.

#[cfg(feature = "c")]
pub mod c;
#[cfg(feature = "spirv")]
pub mod spirv;
#[cfg(any(feature = "c", feature = "spirv", feature = "wgsl"))]
mod survey;
#[cfg(feature = "wgsl")]
pub mod wgsl;
