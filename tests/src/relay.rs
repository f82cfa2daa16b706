//! A device that passes everything on to another, so that a case can watch its driver, or break it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use falx::backend::{Adapter, Context, Dispatch, Mark, Memory, MemoryKind, Program, Region, Stream, downcast, ir};
use falx::{Device, DeviceInfo, Error, ErrorKind, Feature, Result};

use crate::late_copies;

/// What a relay has seen, and how it is to misbehave.
#[derive(Default)]
pub struct Controls {
    /// Every kernel compiled, once each.
    pub compiled: Mutex<Vec<ir::Kernel>>,
    /// The driver refuses launches.
    pub refusing: AtomicBool,
    /// No work is seen to end.
    pub stalled: AtomicBool,
    /// The device is lost.
    pub lost: AtomicBool,
}

/// A new device that runs on the hardware of `device`, and whose facts are those that `edit` leaves.
pub fn relay(device: &Device, edit: impl FnOnce(&mut DeviceInfo)) -> (Device, Arc<Controls>) {
    relay_with_units(device, |_| {}, edit)
}

/// The same, but it has the matrix units that `offer` gives it, which the back end of `device` must expand.
/// Their copies [land late](late_copies).
pub fn relay_with_units(
    device: &Device,
    offer: impl FnOnce(&mut ir::Target),
    edit: impl FnOnce(&mut DeviceInfo),
) -> (Device, Arc<Controls>) {
    let mut info = device.info().clone();
    let controls = Arc::<Controls>::default();
    info.features.set(Feature::Timestamps, false);
    info.features.set(Feature::ForeignMemory, false);
    edit(&mut info);
    let mut target = info.target(ir::Target::new(ir::Capabilities::all()));
    offer(&mut target);
    // SAFETY: a relay passes on only the calls that falx makes.
    let adapter = Relay((unsafe { device.adapter() }.clone(), info, target), controls.clone());
    (Device::from_adapter("relay", Box::new(adapter)), controls)
}

struct Relay<T>(T, Arc<Controls>);

// SAFETY: it claims no more than the device that it wraps can do.
unsafe impl Adapter for Relay<(Arc<dyn Adapter>, DeviceInfo, ir::Target)> {
    fn info(&self) -> &DeviceInfo {
        &self.0.1
    }

    fn target(&self) -> ir::Target {
        self.0.2
    }

    fn open(&self) -> Result<Arc<dyn Context>> {
        Ok(Arc::new(Relay(self.0.0.open()?, self.1.clone())))
    }
}

// SAFETY: the memory and the programs are the inner context's.
unsafe impl Context for Relay<Arc<dyn Context>> {
    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Box<dyn Memory>> {
        self.0.allocate(bytes, kind)
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        let program = self.0.compile(&late_copies::delay(kernel))?;
        let mut compiled = self.1.compiled.lock().expect("comparing kernels cannot panic");
        if !compiled.contains(kernel) {
            compiled.push(kernel.clone());
        }
        Ok(program)
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Relay(self.0.stream()?, self.1.clone())))
    }
}

// SAFETY: all work goes to the inner stream, in order, or fails having done nothing.
unsafe impl Stream for Relay<Box<dyn Stream>> {
    unsafe fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        if self.1.refusing.load(SeqCst) {
            return Err(Error::new(ErrorKind::Driver, "the relay refuses to launch"));
        }
        // SAFETY: the caller's promises hold for the inner stream.
        unsafe { self.0.launch(dispatch) }
    }

    unsafe fn copy(&mut self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        // SAFETY: as for `launch`.
        unsafe { self.0.copy(from, to) }
    }

    unsafe fn fill(&mut self, to: Region<'_>, word: u32) -> Result<()> {
        // SAFETY: as for `launch`.
        unsafe { self.0.fill(to, word) }
    }

    fn mark(&mut self, timed: bool) -> Result<Arc<dyn Mark>> {
        Ok(Arc::new(Relay(self.0.mark(timed)?, self.1.clone())))
    }

    unsafe fn wait(&mut self, mark: &dyn Mark) -> Result<()> {
        // SAFETY: as for `launch`.
        unsafe { self.0.wait(&*downcast::<Relay<Arc<dyn Mark>>>(mark).0) }
    }
}

// SAFETY: it is complete only after the inner mark is, and fails only once the work before it has ended.
unsafe impl Mark for Relay<Arc<dyn Mark>> {
    fn is_complete(&self) -> Result<bool> {
        if self.1.lost.load(SeqCst) {
            while !self.0.wait(Duration::from_secs(1))? {}
            return Err(Error::new(ErrorKind::DeviceLost, "the relay has been unplugged"));
        }
        Ok(self.0.is_complete()? && !self.1.stalled.load(SeqCst))
    }
}
