//! Kernels in a driver's own language: CUDA in all its forms, OpenCL C, SPIR-V and WGSL.
//!
//! A native kernel goes through the same builder, events, ordering and keep-alive as a Rust one. Nothing checks its
//! indices, so launching it is `unsafe`.
//!
//! ```no_run
//! use falx::native::Code;
//! use falx::prelude::*;
//!
//! let queue = Device::select("cuda")?.queue()?;
//! let module = Code::new().file("saxpy.cu")?.load(&queue)?;
//! let saxpy = module.kernel::<(f32, &[f32], &mut [f32], u32)>("saxpy")?;
//!
//! let (x, mut y) = (queue.upload(&[1.0; 1000])?, queue.zeros::<f32>(1000)?);
//! // SAFETY: the kernel touches only the first 1,000 elements of each.
//! unsafe { saxpy.launch(NdRange::covering([1000], [256]), (2.0, &x, &mut y, 1000)) }.run()?;
//! # Ok::<(), falx::Error>(())
//! ```

mod code;
mod kernel;
mod module;
mod signature;

pub use code::Code;
pub use falx_core::native::Format;
pub use kernel::{Kernel, Native};
pub(crate) use module::Loaded;
pub use module::Module;
pub use signature::{Signature, Struct};
