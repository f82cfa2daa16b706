//! The OpenCL back end of falx, for OpenCL 1.2 and up.
//!
//! Kernels are compiled from OpenCL C and memory is plain `cl_mem`, so any vendor's driver works. The ICD loader is
//! opened at run time. Programs use this through the `opencl` feature of `falx`.

mod api;
mod build;
mod context;
mod device;
mod environment;
mod facts;
mod handle;
mod memory;
mod native;
mod program;
mod status;
mod stream;

use falx_core::Result;
use falx_core::backend::{Adapter, Backend, Finding};

/// The back end. This loads nothing.
pub fn backend() -> impl Backend {
    OpenCl
}

struct OpenCl;

impl Backend for OpenCl {
    fn name(&self) -> &'static str {
        "opencl"
    }

    fn adapters(&self) -> Result<Vec<Result<Box<dyn Adapter>>>> {
        let platforms = device::platforms(api::Loader::get()?)?;
        let devices = platforms.iter().flat_map(|platform| match platform.devices() {
            Ok(devices) => devices,
            Err(error) => vec![Err(error)],
        });
        Ok(devices.map(|device| Ok(Box::new(device?) as _)).collect())
    }

    fn diagnose(&self) -> Vec<Finding> {
        let loader = match api::Loader::get() {
            Ok(loader) => loader,
            Err(error) => return vec![Finding::new("OpenCL loader", Err(error))],
        };
        let platforms = match device::platforms(loader) {
            Ok(platforms) => platforms.iter().map(device::Platform::describe).collect(),
            Err(error) => vec![Err(error)],
        };
        let platforms = platforms.into_iter().map(|platform| Finding::new("OpenCL platform", platform));
        [Finding::new("OpenCL loader", Ok(loader.origin.clone()))].into_iter().chain(platforms).collect()
    }
}
