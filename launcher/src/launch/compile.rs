//! From a kernel instance to a program for one device, once.

use std::any::TypeId;
use std::sync::{Arc, OnceLock};

use falx_core::dump::Dump;
use falx_core::native::Build;
use falx_lang::{Kernel, LowerError};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::args::{Constants, Sizes};
use super::requirements;
use crate::backend::{Context, Program};
use crate::native::Loaded;
use crate::{Device, Error, ErrorKind, Fault, Queue, Result, ir, process, settings, unwind};

/// A [`Kernel`] with its type erased.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub name: &'static str,
    id: TypeId,
    lower: fn(&[u64]) -> Result<ir::Kernel, LowerError>,
}

/// Compiles a Rust kernel in place of its back end's usual way, as linking it with native code does.
pub(crate) trait Compiler: Send + Sync {
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    fn build(&self) -> &Build;

    /// Where its programs for `device` are kept.
    fn kernels(&self, device: &Device) -> Arc<DeviceKernels>;

    fn compile(&self, device: &Device, kernel: &ir::Kernel) -> Result<Linked>;
}

/// A program, and the native code that it holds, if its back end can link any.
pub(crate) type Linked = (Box<dyn Program>, Option<Arc<Loaded>>);

/// All that a program is specialised for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    kernel: TypeId,
    constants: Constants,
    /// Empty unless the launch is specialised.
    sizes: Sizes,
    shape: ir::Shape,
}

/// All that it takes to compile one, owned so that a worker can do it.
pub(super) struct Job {
    pub source: Source,
    pub key: Key,
    pub compiler: Option<Arc<dyn Compiler>>,
    /// Whether the launcher chose the group size, and so may choose again.
    pub may_shrink: bool,
    /// What the arguments were packed as: bytes of scalars, and whether each slice may be written.
    pub layout: (usize, Vec<bool>),
}

/// A program, with what it takes to launch it.
#[derive(Clone)]
pub(crate) struct Compiled {
    pub program: Arc<dyn Program>,
    /// Absent for native code.
    pub prepared: Option<Arc<ir::Prepared>>,
    /// The bindings that follow the arguments'.
    pub(super) added: SmallVec<[ir::Source; 4]>,
    pub can_fault: bool,
    /// Whether its items know of their groups, so that a fault should name those too.
    in_groups: bool,
    /// The native code that it is part of. Dropped after the program, so that this is what unloads it.
    _module: Option<Arc<Loaded>>,
}

impl Source {
    #[inline]
    pub fn of<K: Kernel>() -> Self {
        Self { name: K::NAME, id: TypeId::of::<K>(), lower: K::lower }
    }

    #[inline]
    pub(super) fn key(&self, constants: &Constants, sizes: Sizes, shape: ir::Shape) -> Key {
        Key { kernel: self.id, constants: Constants::from_slice(constants), sizes, shape }
    }
}

impl Compiled {
    /// A program that takes the arguments as they are, and records no faults.
    pub fn native(program: Arc<dyn Program>, module: Arc<Loaded>) -> Self {
        Self {
            program,
            prepared: None,
            added: SmallVec::new(),
            can_fault: false,
            in_groups: false,
            _module: Some(module),
        }
    }

    /// The memory that each launch needs for itself, in the order of its bindings.
    #[inline]
    pub(super) fn scratch(&self) -> impl Iterator<Item = ir::Source> {
        self.added.iter().copied().filter(|source| matches!(source, ir::Source::Heap | ir::Source::PrintLog))
    }

    /// The fault in one of its records, if there is one.
    pub fn fault(&self, record: &[u32; ir::Prepared::FAULT_WORDS]) -> Option<Fault> {
        let prepared = self.prepared.as_ref()?;
        let ir::FaultReport { message, location, id, .. } = prepared.fault(record)?;
        let group: Vec<_> = prepared.kernel.group()[..id.len()].iter().rev().map(|&size| size as usize).collect();
        let id = id.into_iter().map(|id| id as usize).collect();
        let fault = Fault::new(&prepared.kernel.name, message, (location.file, location.line, location.column), id);
        Some(if self.in_groups { fault.in_groups_of(&group) } else { fault })
    }
}

/// A device's programs. Each is compiled by the first thread to want it, while others that do wait.
#[derive(Default)]
pub(crate) struct DeviceKernels(Mutex<FxHashMap<Key, Arc<OnceLock<Result<Compiled>>>>>);

/// A queue's own copy of those that it has launched, so that queues share no lock and no counter on the launch path.
#[derive(Default)]
pub(crate) struct QueueKernels(Mutex<FxHashMap<Key, Arc<Compiled>>>);

impl QueueKernels {
    #[inline]
    pub(super) fn get(&self, key: &Key) -> Option<Arc<Compiled>> {
        self.0.lock().get(key).cloned()
    }
}

impl Job {
    /// Makes the kernel ready to launch on `queue`, compiling it unless its device has.
    pub fn run(self, queue: &Queue) -> Result<Arc<Compiled>> {
        let (scheduler, device) = (&queue.0, &queue.0.open);
        let linked = self.compiler.as_ref().map(|compiler| compiler.kernels(queue.device()));
        let kernels = linked.as_deref().unwrap_or(&device.kernels);
        let cell = kernels.0.lock().entry(self.key.clone()).or_default().clone();
        let compiled = cell.get_or_init(|| self.guarded(|| self.compile(queue.device(), &*device.context))).clone();
        // A failure may be a passing one, such as a full device, so it is not kept.
        let compiled = compiled.inspect_err(|_| drop(kernels.0.lock().remove(&self.key)));
        let compiled = Arc::new(compiled.map_err(|error| device.observe(error))?);
        if compiled.can_fault {
            scheduler.prepare_for_faults()?;
        }
        if linked.is_none() {
            scheduler.kernels.0.lock().insert(self.key, compiled.clone());
        }
        Ok(compiled)
    }

    /// The kernel in device form, for no device in particular.
    pub fn device_form(&self) -> Result<ir::Kernel> {
        self.guarded(|| Ok(self.prepare(&self.lower()?, &self.key.shape)?.kernel))
    }

    fn guarded<T>(&self, compile: impl FnOnce() -> Result<T>) -> Result<T> {
        unwind::catch(compile).unwrap_or_else(|panic| Err(self.bug(&panic)))
    }

    fn compile(&self, device: &Device, context: &dyn Context) -> Result<Compiled> {
        let _span = tracing::info_span!("compile", kernel = self.source.name, %device).entered();
        let source = self.lower()?;
        requirements::check(&source, device)?;
        let mut shape = self.key.shape;
        loop {
            let prepared = self.prepare(&source, &shape)?;
            requirements::check(&prepared.kernel, device)?;
            let program = match &self.compiler {
                Some(compiler) => compiler.compile(device, &prepared.kernel),
                None => context.compile(&prepared.kernel).map(|program| (program, None)),
            };
            let (program, _module) =
                program.map_err(|e| e.context(format_args!("kernel `{}` on {device}", self.source.name)))?;
            process::precede_exit_handlers();

            let items: u32 = shape.group.iter().product();
            let Some(most) = program.max_group_items().filter(|&most| most < items) else {
                let sources = prepared.kernel.bindings().map(|(_, global)| global.source);
                let added: SmallVec<_> = sources.filter(|&source| source != ir::Source::Argument).collect();
                let can_fault = added.iter().any(|s| matches!(s, ir::Source::FaultClaims | ir::Source::FaultRecords));
                let (program, prepared) = (program.into(), Some(Arc::new(prepared)));
                return Ok(Compiled {
                    program,
                    prepared,
                    added,
                    can_fault,
                    in_groups: matches!(source.grid, ir::Grid::NdRange(_)),
                    _module,
                });
            };
            if !self.may_shrink || items == 1 {
                let (name, device) = (self.source.name, device.describe());
                let message = format!(
                    "kernel `{name}` asks for groups of {items} items, but needs so many registers that {device} \
                     allows it {most}; use smaller groups"
                );
                return Err(Error::new(ErrorKind::InvalidLaunch, message));
            }
            *shape.group.iter_mut().rfind(|size| **size > 1).expect("the group has several items") /= 2;
            shape.split = true;
        }
    }

    fn lower(&self) -> Result<ir::Kernel> {
        let name = self.source.name;
        let mut kernel = (self.source.lower)(&self.key.constants)
            .map_err(|error| Error::new(ErrorKind::Compile, format!("kernel `{name}` cannot be compiled: {error}")))?;
        let (bytes, written) = &self.layout;
        let arguments: Vec<_> = kernel.bindings().filter(|(_, global)| global.source == ir::Source::Argument).collect();
        let fits = arguments.len() == written.len()
            && arguments.iter().zip(written).all(|((_, global), &written)| written || !global.writable);
        if !fits || kernel.param_bytes() as usize != *bytes {
            let message = format!(
                "kernel `{name}` takes {} bytes of scalars and {} slices, but was given {bytes} and {}, or a slice \
                 that it may not write; an implementation of `Arg` is wrong",
                kernel.param_bytes(),
                arguments.len(),
                written.len(),
            );
            return Err(Error::new(ErrorKind::InvalidLaunch, message));
        }
        kernel.fix_parameters(&self.key.sizes);
        Ok(kernel)
    }

    fn prepare(&self, source: &ir::Kernel, shape: &ir::Shape) -> Result<ir::Prepared> {
        let dump = Dump::new(&source.name, format!("{:x}{shape:?}", source.fingerprint()));
        dump.iter().for_each(|dump| dump.write("source.ir", source.to_string()));
        let passes = settings::get().passes.clone()?;
        let prepared = ir::prepare(source, shape, &passes).map_err(|error| self.bug(&error.to_string()))?;
        dump.iter().for_each(|dump| dump.write("device.ir", prepared.kernel.to_string()));
        Ok(prepared)
    }

    fn bug(&self, cause: &str) -> Error {
        let message = format!("kernel `{}` met a bug in falx's compiler, which is worth reporting", self.source.name);
        Error::new(ErrorKind::Compile, message).with_log(cause)
    }
}
