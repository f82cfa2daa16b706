//! What only CUDA has: launch control, compiled artifacts, and sharing streams and memory with other CUDA code.
//!
//! falx uses each GPU's primary context, as the CUDA runtime, cudarc and PyTorch do, so their streams and pointers
//! work as they are. It leaves a thread's current context as it found it. Given a device of another back end,
//! everything here is an [`Unsupported`](ErrorKind::Unsupported) error.

mod control;
#[cfg(any(feature = "cudarc", feature = "own-cudarc"))]
pub mod cudarc;
pub mod dlpack;
mod export;
mod foreign;
mod lease;
mod table;

use std::any::Any;

pub use control::CompiledKernel;
pub use export::Exported;
use falx_backend_cuda::Context;
pub use falx_backend_cuda::{Artifacts, Attributes, CachePreference};
pub use foreign::{Pointers, foreign_queue, legacy_queue, ordinal, per_thread_queue, raw_context, raw_stream};
#[cfg(feature = "pyo3")]
pub(crate) use lease::take_back;
pub use lease::{raw_pointer, raw_pointer_mut};
pub use table::MemInfoTable;

#[doc(inline)]
pub use crate::__export_device_function as export;
use crate::{Device, Error, ErrorKind, Result};

/// The device's instruction set, such as `sm_90`.
pub fn architecture(device: &Device) -> Result<String> {
    Ok(context(device)?.architecture())
}

/// Blocks until all work on the device has ended, that of other code too.
#[cfg(feature = "pyo3")]
pub(crate) fn synchronize(device: &Device) -> Result<()> {
    context(device)?.synchronize()
}

fn context(device: &Device) -> Result<&Context> {
    let open = device.open()?;
    open.check()?;
    (&*open.context as &dyn Any).downcast_ref().ok_or_else(|| not_cuda(device))
}

fn not_cuda(device: &Device) -> Error {
    let message = format!("{} is not a CUDA device; get one with `Device::select(\"cuda\")`", device.describe());
    Error::new(ErrorKind::Unsupported, message)
}
