//! An open device.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use falx_core::backend::{self, MemoryKind, ir};
use falx_core::native::{self, Build};
use falx_core::{Error, ErrorKind, Result};

use crate::api::{call, get};
use crate::device::Device;
use crate::events::Events;
use crate::memory::Memory;
use crate::native::NativeModule;
use crate::program::Program;
use crate::stream::Stream;
use crate::sys::*;

pub struct Context {
    pub shared: Arc<Shared>,
    events: Arc<Events>,
    streams: AtomicU32,
}

/// What every object of a context keeps alive, since the driver counts no references.
pub struct Shared {
    pub api: &'static Api,
    pub raw: ze_context_handle_t,
    pub device: Device,
    stranded: AtomicBool,
}

impl Context {
    pub fn open(device: Device) -> Result<Self> {
        let api = device.driver.api;
        // SAFETY: the driver is valid.
        let raw = unsafe { get!(api, zeContextCreate(device.driver.raw, &ze_context_desc_t::default())) }?;
        let shared = Arc::new(Shared { api, raw, device, stranded: AtomicBool::new(false) });
        Ok(Self { events: Arc::new(Events::new(&shared)), shared, streams: AtomicU32::new(0) })
    }
}

impl Shared {
    /// Records that the driver cannot tell whether its work has ended.
    #[cold]
    pub fn lose(&self, cause: Error) -> Error {
        self.stranded.store(true, Ordering::Relaxed);
        Error::new(ErrorKind::DeviceLost, format!("{} is lost: {cause}; open it again", self.device.info.name))
    }

    /// Passes on how a call ended, and takes note if the device is lost: falx then drops what work may still use.
    #[inline]
    pub fn observe<T>(&self, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::DeviceLost) {
            self.stranded.store(true, Ordering::Relaxed);
        }
        outcome
    }

    /// Destroys an object, unless the device is lost: then work may still name it, and it is left to the driver.
    pub fn destroy(&self, destroy: impl FnOnce(&Api) -> Result<()>) {
        if !self.stranded.load(Ordering::Relaxed) {
            // A failure leaves nothing to do.
            let _ = destroy(self.api);
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: every object of the context has been dropped.
        self.destroy(|api| unsafe { call!(api, zeContextDestroy(self.raw)) });
    }
}

// SAFETY: the facts are the driver's, allocations have the size that is asked, and programs are emitted from the IR.
unsafe impl backend::Context for Context {
    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Box<dyn backend::Memory>> {
        Ok(Box::new(self.shared.observe(Memory::new(&self.shared, bytes, kind))?))
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn backend::Program>> {
        Ok(Box::new(self.shared.observe(Program::from_ir(&self.shared, kernel))?))
    }

    fn load(&self, build: &Build) -> Result<Arc<dyn native::Module>> {
        Ok(Arc::new(self.shared.observe(NativeModule::load(&self.shared, build))?))
    }

    fn stream(&self) -> Result<Box<dyn backend::Stream>> {
        let engine = self.streams.fetch_add(1, Ordering::Relaxed) % self.shared.device.details.engines;
        Ok(Box::new(self.shared.observe(Stream::new(&self.events, engine))?))
    }
}
