//! The Vulkan back end of falx, for any device with Vulkan 1.2 and device addresses.
//!
//! Kernels become SPIR-V that reaches its buffers by address and takes its arguments as push constants, so there are
//! no descriptors. A stream records into a command buffer, with a barrier only at a hazard, and submits it at each
//! mark, or sooner if it would run for long. A mark is a value of the stream's timeline semaphore.
//!
//! Programs use this through the `vulkan` feature of `falx`.

mod adapter;
mod bindings;
mod cache;
mod commands;
mod context;
mod cooperative;
mod device;
mod error;
mod facts;
mod hazards;
mod instance;
#[cfg(test)]
mod intercepted;
mod memory;
mod memory_types;
mod native;
mod physical;
mod program;
mod receipts;
mod shader_bfloat16;
mod shader_fma;
mod statistics;
mod stream;
mod target;
mod timeline;

use falx_core::Result;
use falx_core::backend::{Adapter, Backend, Finding};

use crate::adapter::VulkanAdapter;
use crate::instance::Instance;

/// The back end. Making it loads nothing. With `FALX_VULKAN_MINIMAL=1`, it does without what is optional.
pub fn backend() -> impl Backend {
    Vulkan { minimal: std::env::var_os("FALX_VULKAN_MINIMAL").is_some_and(|value| value == "1") }
}

/// The back end, with none of the abilities that falx can do without.
///
/// Its devices have 128 bytes of push constants, no narrow or 64-bit integers and no float atomics, as the least
/// capable hardware does. This is how the fallbacks for those are tested on hardware that has no need of them.
#[doc(hidden)]
pub fn minimal() -> impl Backend {
    Vulkan { minimal: true }
}

struct Vulkan {
    minimal: bool,
}

impl Backend for Vulkan {
    fn name(&self) -> &'static str {
        "vulkan"
    }

    fn native_formats(&self) -> &'static [falx_core::native::Format] {
        crate::target::NATIVE_FORMATS
    }

    fn adapters(&self) -> Result<Vec<Result<Box<dyn Adapter>>>> {
        let instance = Instance::shared()?;
        let adapter = |handle| Ok(Box::new(VulkanAdapter::new(instance, handle, self.minimal)?) as _);
        Ok(instance.physical_devices()?.into_iter().map(adapter).collect())
    }

    fn diagnose(&self) -> Vec<Finding> {
        vec![Finding::new("Vulkan loader", Instance::shared().map(|instance| instance.describe()))]
    }
}
