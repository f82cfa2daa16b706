//! The wgpu back end of falx: kernels become WGSL, and run on Vulkan, Metal or DirectX 12.
//!
//! wgpu has one queue to a device and keeps it in order. So a stream is only a batch of commands, which a mark
//! submits, and streams never have to wait for each other.

mod adapter;
mod cache;
mod context;
mod gpu;
mod mark;
mod memory;
mod native;
mod pipeline;
mod program;
mod readback;
mod signature;
mod stream;
mod transfer;
mod uniforms;

pub use adapter::{OPTIONAL_FEATURES, REQUIRED_FEATURES, backend, wrap};
pub use context::Context;
pub use memory::{REQUIRED_USAGE, buffer_of};
pub use wgpu;
