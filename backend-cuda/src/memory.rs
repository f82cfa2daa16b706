//! Allocations.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use falx_core::Result;
use falx_core::backend::{self, MemoryKind, Region, downcast};

use crate::driver::{Handle, fetch, status};
use crate::module::Module;
use crate::primary::Primary;
use crate::sys;

pub(crate) struct Memory {
    address: sys::CUdeviceptr,
    owner: Owner,
    primary: Arc<Primary>,
}

enum Owner {
    Device,
    Host(Handle<*mut c_void>),
    /// Foreign code, or a module that this keeps loaded.
    Other {
        _module: Option<Arc<Module>>,
    },
}

impl Memory {
    pub fn allocate(primary: &Arc<Primary>, bytes: u64, kind: MemoryKind) -> Result<Self> {
        let _current = primary.enter_beside_capture();
        let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
        if kind == MemoryKind::Device {
            // SAFETY: the context is current.
            let address = unsafe { fetch!(cuMemAlloc_v2(bytes)) }?;
            return Ok(Self { address, owner: Owner::Device, primary: primary.clone() });
        }
        // SAFETY: the context is current.
        let host =
            unsafe { fetch!(cuMemHostAlloc(bytes, sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP)) }?;
        // CUDA 12 always has one address space for the host and its GPUs.
        Ok(Self { address: host as u64, owner: Owner::Host(Handle(host)), primary: primary.clone() })
    }

    pub fn borrow(primary: &Arc<Primary>, address: u64, module: Option<Arc<Module>>) -> Self {
        Self { address, owner: Owner::Other { _module: module }, primary: primary.clone() }
    }

    /// The GPU that it is on, unless it is on the host.
    pub fn gpu(&self) -> Option<&Arc<Primary>> {
        match self.owner {
            Owner::Device | Owner::Other { .. } => Some(&self.primary),
            Owner::Host(_) => None,
        }
    }
}

/// Where a region starts, for a kernel or a copy.
#[inline]
pub(crate) fn address(region: &Region<'_>) -> sys::CUdeviceptr {
    downcast::<Memory>(region.memory).address + region.offset
}

// SAFETY: the driver never moves an allocation.
unsafe impl backend::Memory for Memory {
    fn host_address(&self) -> Option<NonNull<u8>> {
        if let Owner::Host(host) = self.owner { NonNull::new(host.0.cast()) } else { None }
    }

    fn device_address(&self) -> Option<u64> {
        Some(self.address)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let host = match self.owner {
            Owner::Device => None,
            Owner::Host(host) => Some(host),
            Owner::Other { .. } => return,
        };
        let _current = self.primary.enter_beside_capture();
        // Freeing fails only on a lost device, whose memory goes with its context.
        let _ = match host {
            // SAFETY: this owns the allocation, and no stream uses it any more.
            None => unsafe { status!(cuMemFree_v2(self.address)) },
            // SAFETY: likewise.
            Some(host) => unsafe { status!(cuMemFreeHost(host.0)) },
        };
    }
}
