//! A back end that wraps the CPU's, and that a test can stall, break, kill and audit.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use falx::backend::{Adapter, Binding, Context, Dispatch, Mark, Memory, Program, Region, Stream, downcast};
use falx::{Device, DeviceInfo, Error, ErrorKind, Feature, MemoryKind, Result, ir};

#[derive(Default)]
pub struct Rig {
    /// How many fallible operations have been asked for.
    pub operations: AtomicUsize,
    /// The one that fails, counting from 1.
    pub fail_at: AtomicUsize,
    /// Whether that failure also loses the device.
    pub fatal: AtomicBool,
    /// Whether that failure is a panic.
    pub panics: AtomicBool,
    pub lost: AtomicBool,
    /// While set, no mark completes.
    pub stalled: AtomicBool,
    /// While set, launches do nothing at all.
    pub inert: AtomicBool,
    /// The next call that compiles or destroys clears this, outlasts the wait of `exit` for a kernel, and then prints.
    pub slow: AtomicBool,
    /// Allocations, programs and streams that have not been dropped.
    pub objects: AtomicUsize,
    pub allocations: AtomicUsize,
    /// The most bytes that the driver gives, unless it is zero, and how many it has given.
    pub capacity: AtomicUsize,
    allocated: AtomicUsize,
    pub marks: AtomicUsize,
    pub dispatches: AtomicUsize,
}

pub const INJECTED: &str = "injected failure";

impl Rig {
    pub fn new() -> (Arc<Self>, Device) {
        Self::with(|_| {})
    }

    /// A rig whose device has other facts than the CPU's.
    pub fn with(change: impl FnOnce(&mut DeviceInfo)) -> (Arc<Self>, Device) {
        let rig = Arc::<Self>::default();
        let cpu = Device::select("cpu").unwrap();
        // SAFETY: a rig passes on only the calls that falx makes.
        let inner = unsafe { cpu.adapter() }.clone();
        let mut info = inner.info().clone();
        info.features.set(Feature::ForeignMemory, false);
        change(&mut info);
        (rig.clone(), Device::from_adapter("rigged", Box::new(RiggedAdapter { inner, info, rig })))
    }

    fn operation(&self) -> Result<()> {
        if self.operations.fetch_add(1, SeqCst) + 1 == self.fail_at.load(SeqCst) {
            assert!(!self.panics.load(SeqCst), "{INJECTED}");
            if !self.fatal.load(SeqCst) {
                return Err(Error::new(ErrorKind::Driver, INJECTED));
            }
            self.lost.store(true, SeqCst);
        }
        self.check()
    }

    fn dawdle(&self, call: &str) {
        if self.slow.swap(false, SeqCst) {
            std::thread::sleep(Duration::from_secs(3));
            println!("the driver has {call}");
        }
    }

    fn check(&self) -> Result<()> {
        if self.lost.load(SeqCst) { Err(Error::new(ErrorKind::DeviceLost, INJECTED)) } else { Ok(()) }
    }
}

struct RiggedAdapter {
    inner: Arc<dyn Adapter>,
    info: DeviceInfo,
    rig: Arc<Rig>,
}

/// One of the CPU back end's objects, counted.
struct Rigged<T> {
    inner: T,
    rig: Arc<Rig>,
    /// Its share of [`Rig::capacity`].
    bytes: usize,
}

impl<T> Rigged<T> {
    fn new(inner: T, rig: &Arc<Rig>) -> Self {
        rig.objects.fetch_add(1, SeqCst);
        Self { inner, rig: rig.clone(), bytes: 0 }
    }
}

impl<T> Drop for Rigged<T> {
    fn drop(&mut self) {
        self.rig.dawdle("destroyed");
        self.rig.allocated.fetch_sub(self.bytes, SeqCst);
        self.rig.objects.fetch_sub(1, SeqCst);
    }
}

// SAFETY: it claims no more than the device that it wraps can do.
unsafe impl Adapter for RiggedAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self) -> Result<Arc<dyn Context>> {
        self.rig.operation()?;
        Ok(Arc::new(Rigged::new(self.inner.open()?, &self.rig)))
    }
}

// SAFETY: it forwards to the CPU back end.
unsafe impl Context for Rigged<Arc<dyn Context>> {
    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Box<dyn Memory>> {
        self.rig.operation()?;
        self.rig.allocations.fetch_add(1, SeqCst);
        let mut memory = Rigged::new(self.inner.allocate(bytes, kind)?, &self.rig);
        let capacity = self.rig.capacity.load(SeqCst);
        let take = |allocated| Some(allocated + bytes as usize).filter(|&total| capacity == 0 || total <= capacity);
        let full = |_| Error::new(ErrorKind::OutOfMemory, "the rig is full");
        self.rig.allocated.fetch_update(SeqCst, SeqCst, take).map_err(full)?;
        memory.bytes = bytes as usize;
        Ok(Box::new(memory))
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        self.rig.operation()?;
        self.rig.dawdle("compiled");
        Ok(Box::new(Rigged::new(self.inner.compile(kernel)?, &self.rig)))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        self.rig.operation()?;
        Ok(Box::new(Rigged::new(self.inner.stream()?, &self.rig)))
    }
}

// SAFETY: it forwards to the CPU back end.
unsafe impl Memory for Rigged<Box<dyn Memory>> {
    fn host_address(&self) -> Option<NonNull<u8>> {
        self.inner.host_address()
    }
}

impl Program for Rigged<Box<dyn Program>> {}

fn inner(region: Region<'_>) -> Region<'_> {
    Region { memory: &*downcast::<Rigged<Box<dyn Memory>>>(region.memory).inner, ..region }
}

impl Rigged<Box<dyn Stream>> {
    /// Runs one operation to its end, so that a device that is then lost really does touch no more memory.
    fn run(&mut self, operation: impl FnOnce(&mut dyn Stream) -> Result<()>) -> Result<()> {
        self.rig.operation()?;
        operation(&mut *self.inner)?;
        let mark = self.inner.mark(false)?;
        while !mark.wait(Duration::from_secs(1))? {}
        Ok(())
    }
}

// SAFETY: it forwards to the CPU back end, and each caller's promise with it.
unsafe impl Stream for Rigged<Box<dyn Stream>> {
    unsafe fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        if self.rig.inert.load(SeqCst) {
            return Ok(());
        }
        let bindings: Vec<_> = dispatch.bindings.iter().map(|b| Binding::new(inner(b.region), b.access)).collect();
        let mut dispatch = *dispatch;
        dispatch.program = &*downcast::<Rigged<Box<dyn Program>>>(dispatch.program).inner;
        dispatch.bindings = &bindings;
        self.rig.dispatches.fetch_add(1, SeqCst);
        // SAFETY: the caller's promise.
        self.run(|stream| unsafe { stream.launch(&dispatch) })
    }

    unsafe fn copy(&mut self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        self.run(|stream| unsafe { stream.copy(inner(from), inner(to)) })
    }

    unsafe fn fill(&mut self, to: Region<'_>, word: u32) -> Result<()> {
        assert!(to.len > 0 && to.len.is_multiple_of(4) && to.offset.is_multiple_of(4));
        // SAFETY: the caller's promise.
        self.run(|stream| unsafe { stream.fill(inner(to), word) })
    }

    fn mark(&mut self, _timed: bool) -> Result<Arc<dyn Mark>> {
        self.rig.operation()?;
        self.rig.marks.fetch_add(1, SeqCst);
        Ok(Arc::new(RiggedMark(self.rig.clone())))
    }

    unsafe fn wait(&mut self, _: &dyn Mark) -> Result<()> {
        self.rig.operation()
    }
}

struct RiggedMark(Arc<Rig>);

// SAFETY: all work before it ended before it was made.
unsafe impl Mark for RiggedMark {
    fn is_complete(&self) -> Result<bool> {
        self.0.check().map(|()| !self.0.stalled.load(SeqCst))
    }
}
