//! Native code on one device, from its setup to its teardown.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use falx_core::native::{self, Build};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Kernel, Signature};
use crate::{Buffer, Device, ErrorKind, Queue, Result, WeakMemInfo, process, unwind};

pub(super) type Callback = Arc<dyn Fn(&Module) -> Result<()> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Callbacks {
    pub setup: Vec<Callback>,
    pub teardown: Vec<Callback>,
}

/// [`Code`](super::Code) that is loaded on a device. It is unloaded once it and its kernels have been dropped, and
/// their last launch has ended.
#[derive(Clone)]
pub struct Module {
    pub(super) loaded: Arc<Loaded>,
    pub(super) queue: Queue,
}

/// What a module's handles and launches share.
pub(crate) struct Loaded {
    /// Taken only when it is dropped.
    raw: Option<Arc<dyn native::Module>>,
    pub(super) device: Device,
    pub(super) build: Arc<Build>,
    /// Each variable is one allocation, so that two buffers over it are known to overlap.
    globals: Mutex<FxHashMap<String, WeakMemInfo>>,
    teardown: Mutex<Vec<Callback>>,
}

impl Module {
    pub(super) fn new(loaded: Arc<Loaded>, queue: &Queue) -> Self {
        Self { loaded, queue: queue.clone() }
    }

    /// The kernel of that name, whose parameters are the tuple `P`.
    ///
    /// They are checked as far as the code tells. For CUDA that is their number and sizes.
    pub fn kernel<P: Signature>(&self, name: &str) -> Result<Kernel<P>> {
        self.queue.open_device().check()?;
        let program = self.loaded.raw().clone().kernel(name, P::PARAMETERS)?;
        Ok(Kernel::new(self, name, program))
    }

    /// A `__device__` or `__constant__` variable, as a buffer of this module's queue.
    ///
    /// A launch does not list the variables that it uses, so only the order of a queue, or an event, puts it before
    /// or after work on this buffer.
    pub fn global<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        let open = self.queue.open_device();
        let mut globals = self.loaded.globals.lock();
        open.check()?;
        let memory = match globals.get(name).and_then(WeakMemInfo::upgrade) {
            Some(memory) => memory,
            None => {
                let (memory, bytes) = self.loaded.raw().clone().global(name)?;
                open.pool.wrap(memory, bytes, Box::new(|| ()))
            }
        };
        globals.insert(name.to_owned(), memory.downgrade());
        Buffer::from_meminfo(memory, &self.queue).map_err(|error| error.context(format_args!("variable `{name}`")))
    }

    /// What the compiler and the linker printed, such as warnings.
    pub fn log(&self) -> &str {
        self.loaded.raw().log()
    }

    /// The queue of its variables, and of a launch that has no buffers.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("device", &format_args!("{}", self.loaded.device)).finish_non_exhaustive()
    }
}

impl Loaded {
    /// Only a module whose setup has succeeded is torn down.
    pub(super) fn set_up(
        raw: Arc<dyn native::Module>,
        device: &Device,
        build: &Build,
        callbacks: &Callbacks,
    ) -> Result<Arc<Self>> {
        let loaded = Self::new(raw, device.clone(), Arc::new(build.clone()), FxHashMap::default());
        loaded.run(&callbacks.setup).map_err(|error| error.context("a module's setup failed"))?;
        loaded.teardown.lock().extend(callbacks.teardown.iter().rev().cloned());
        Ok(loaded)
    }

    fn new(
        raw: Arc<dyn native::Module>,
        device: Device,
        build: Arc<Build>,
        globals: FxHashMap<String, WeakMemInfo>,
    ) -> Arc<Self> {
        Arc::new(Self { raw: Some(raw), device, build, globals: Mutex::new(globals), teardown: Mutex::default() })
    }

    fn raw(&self) -> &Arc<dyn native::Module> {
        self.raw.as_ref().expect("it is taken only from a module that nobody can reach")
    }

    /// Runs callbacks on a queue of their own, so that waiting for their work waits for no other.
    fn run(self: &Arc<Self>, callbacks: &[Callback]) -> Result<()> {
        if callbacks.is_empty() {
            return Ok(());
        }
        let module = Module { loaded: self.clone(), queue: self.device.queue()? };
        callbacks.iter().try_for_each(|callback| callback(&module))?;
        module.queue.wait()
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let (Some(raw), teardown) = (self.raw.take(), std::mem::take(self.teardown.get_mut())) else { return };
        if process::is_forked() {
            return std::mem::forget(raw);
        }
        let device = self.device.clone();
        let build = self.build.clone();
        let globals = std::mem::take(self.globals.get_mut());
        let unload = move || {
            if teardown.is_empty() {
                return;
            }
            let run = || Self::new(raw, device, build, globals).run(&teardown);
            if let Err(error) = unwind::into_error(ErrorKind::HostTask, "a callback", run) {
                tracing::warn!("a module's teardown failed: {error}");
            }
        };
        // Unloading can wait for the whole device.
        falx_scheduler::destroy(unload);
    }
}
