//! From a kernel instance to a program for one device, once.

use std::any::TypeId;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;
use std::thread;

use falx_core::dump::Dump;
use falx_core::native::Build;
use falx_ir as ir;
use falx_lang::__lang::{self, KernelDefinition, Usage};
use falx_lang::{Kernel, LowerError};

use super::args::{Constants, Sizes};
use super::cache::{DeviceEntry, DeviceKernels, ProgramKey, UsageKey};
use super::{Compiled, group, races, requirements, tiles};
use crate::backend::{Context, Program};
use crate::blocking::released;
use crate::native::Loaded;
use crate::profile::{HostActivity, HostSpan};
use crate::{Device, Error, ErrorKind, Queue, Result, process, settings, unwind};

/// Passes, emitters and drivers all recurse as deeply as a kernel nests, and a caller's stack may have little room.
const STACK_BYTES: usize = 256 << 20;

/// A [`Kernel`] with its type erased.
#[derive(Clone, Copy)]
pub(crate) struct RustKernel {
    pub name: &'static str,
    pub debug_assertions: bool,
    pub id: TypeId,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    Defined(fn() -> KernelDefinition),
    /// By an `impl Kernel` of the program's own, which has only the default [`Usage`].
    Lowered(fn(&[u64]) -> Result<ir::Kernel, LowerError>),
}

/// Compiles a Rust kernel in place of its back end's usual way, as linking it with native code does.
pub(crate) trait Compiler: Send + Sync {
    /// The options to compile by, and the code to link with.
    fn build(&self) -> &Build;

    /// Where its programs for `device` are kept.
    fn kernels(&self, device: &Device) -> Arc<DeviceKernels>;

    /// Fails unless `device` can link that code.
    fn check(&self, device: &Device) -> Result<()>;

    /// Sets up the native code that `program` holds, if its back end can link any.
    fn set_up(&self, device: &Device, program: &dyn Program) -> Result<Option<Arc<Loaded>>>;
}

/// All that it takes to compile one, owned so that a worker can do it.
pub(super) struct Compilation {
    pub source: RustKernel,
    pub usage: Usage,
    pub key: ProgramKey,
    pub compiler: Option<Arc<dyn Compiler>>,
    /// Whether the launcher chose the group size, and so may choose again.
    pub may_shrink: bool,
    pub range: [u64; 3],
    /// The arguments' scalars, and whether each slice may be written.
    pub scalars: Vec<u8>,
    pub written: Vec<bool>,
}

/// Which checks a program has.
#[derive(Clone, Copy, Debug)]
enum Checks {
    /// Those of its source.
    Own,
    /// None, since the host proves that they hold.
    Proven,
    /// Those of its source, which has been instrumented to find races.
    Watched {
        /// From [`Tuning::gangs`](ir::Tuning::gangs).
        in_gangs: bool,
    },
}

impl Checks {
    fn unwatched(proven: bool) -> Self {
        if proven { Self::Proven } else { Self::Own }
    }
}

impl RustKernel {
    #[inline]
    pub fn of<K: Kernel<R>, R>() -> Self {
        let source = const {
            match K::DEFINITION {
                Some(definition) => Source::Defined(definition),
                None => Source::Lowered(K::lower),
            }
        };
        Self { name: K::NAME, debug_assertions: K::DEBUG_ASSERTIONS, id: TypeId::of::<K>(), source }
    }

    /// No kernel with another definition may have this `id`.
    #[inline]
    pub fn defined(
        name: &'static str,
        debug_assertions: bool,
        id: TypeId,
        definition: fn() -> KernelDefinition,
    ) -> Self {
        Self { name, debug_assertions, id, source: Source::Defined(definition) }
    }

    #[inline]
    pub(super) fn key(
        &self,
        usage: &Usage,
        constants: &Constants,
        sizes: Sizes,
        shape: ir::Shape,
        watched: bool,
    ) -> ProgramKey {
        let constants = Constants::from_slice(constants);
        ProgramKey { kernel: self.id, usage: UsageKey::of(usage), constants, sizes, shape, watched }
    }
}

impl Compilation {
    /// Makes the kernel ready to launch on `queue`, compiling it unless its device has.
    pub fn run(mut self, queue: &Queue) -> Result<Arc<Compiled>> {
        let device = queue.open_device();
        let linked = self.compiler.as_ref().map(|compiler| compiler.kernels(queue.device()));
        let kernels = linked.as_deref().unwrap_or(&device.kernels);
        let source = OnceCell::new();
        let entry = kernels.entry(&self.key);
        let outcome = released(|| self.complete(&entry, &source, queue.device(), &*device.context));
        if let Some(source) = source.into_inner() {
            // Even dropping a kernel recurses.
            self.guarded(|| source.map(drop)).ok();
        }
        let (proof, proven, compiled) = outcome.map_err(|error| {
            // A failure may be a passing one, such as a full device, so it is not kept.
            kernels.forget(&self.key);
            device.observe(error)
        })?;
        kernels.account(&self.key);
        if compiled.can_fault
            && let Err(error) = queue.prepare_for_faults()
        {
            if compiled.shadow.is_none() {
                return Err(error);
            }
            // The unwatched program may have no need of a fault table.
            self.key.watched = races::unwatched(self.source.name, error).unwrap_or(false);
            return self.run(queue);
        }
        if linked.is_none() {
            queue.kernels().insert(&self.key, proof, proven, compiled.clone());
        }
        Ok(compiled)
    }

    /// Fills in what `entry` lacks for this launch, lowering the kernel into `source` if that takes it. Gives its
    /// proof, whether that holds, and the program.
    fn complete(
        &self,
        entry: &DeviceEntry,
        source: &OnceCell<Result<ir::Kernel>>,
        device: &Device,
        context: &dyn Context,
    ) -> Result<(Option<Arc<ir::Proof>>, bool, Arc<Compiled>)> {
        let lower = || {
            let _slice = self.slice("lower");
            self.guarded(|| self.lower(Some(device)))
        };
        let source = || source.get_or_init(lower).as_ref().map_err(Error::clone);
        let prove = || {
            let source = source()?;
            let _slice = self.slice("analyse");
            self.guarded(|| Ok(self.proof(source).map(Arc::new)))
        };
        let proof = entry.proof.get_or_init(prove).clone()?;
        let proven = proof.as_deref().is_some_and(|proof| proof.holds(self.range, &self.scalars));
        let compile = || self.compile(source()?, proven, device, context);
        let compiled = entry.programs[usize::from(proven)].get_or_init(compile).clone()?;
        Ok((proof, proven, Arc::new(compiled)))
    }

    /// The kernel in device form, for no device in particular.
    pub fn device_form(&self) -> Result<ir::Kernel> {
        self.guarded(|| {
            let source = self.lower(None)?;
            let proven = self.proof(&source).is_some_and(|proof| proof.holds(self.range, &self.scalars));
            let mut shape = self.key.shape;
            let source = tiles::lower(&source, &mut shape, None)?;
            Ok(self.prepare(&source, &shape, Checks::unwatched(proven))?.kernel)
        })
    }

    /// A hash of the kernel in source form, which is the same in each run of one program.
    pub fn fingerprint(&self) -> Result<u128> {
        self.guarded(|| Ok(self.lower(None)?.fingerprint()))
    }

    /// Linked code gets none, since a second program would have a second copy of its variables.
    fn proof(&self, source: &ir::Kernel) -> Option<ir::Proof> {
        let wanted = self.compiler.is_none() && settings::get().passes.as_ref().is_ok_and(|passes| passes.prove);
        let has_tiles = matches!(source.grid, ir::Grid::Tiles(_));
        (wanted && !has_tiles && source.verify().is_ok()).then(|| ir::Proof::of(source, &self.key.shape))?
    }

    /// Runs a step of the compiler on a stack that any kernel fits, and takes a panic for a bug of falx's.
    fn guarded<T: Send>(&self, step: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let subscriber = tracing::dispatcher::get_default(Clone::clone);
        let span = tracing::Span::current();
        let traced = || tracing::dispatcher::with_default(&subscriber, || span.in_scope(step));
        thread::scope(|scope| {
            let builder = thread::Builder::new().name("falx-compile".into()).stack_size(STACK_BYTES);
            let thread = builder.spawn_scoped(scope, || unwind::catch(traced)).map_err(|error| {
                let name = self.source.name;
                Error::new(ErrorKind::Compile, format!("cannot start a thread to compile kernel `{name}` on: {error}"))
            })?;
            thread.join().expect("its panics are caught").unwrap_or_else(|panic| Err(self.bug(&panic)))
        })
    }

    fn compile(&self, source: &ir::Kernel, proven: bool, device: &Device, context: &dyn Context) -> Result<Compiled> {
        let _span = tracing::info_span!("compile", kernel = self.source.name, %device).entered();
        let _slice = self.slice("compile");
        let mut compiled = match self.key.watched.then(|| self.fit_watched(source, proven, device, context)).flatten() {
            Some(watched) => watched,
            None => self.guarded(|| self.fit(source, Checks::unwatched(proven), device, context))?,
        };
        compiled.certain_races = self.guarded(|| Ok(ir::CertainRace::all(source)))?;
        let Some(compiler) = &self.compiler else { return Ok(compiled) };
        // This runs the program's own callbacks, so it stays on the program's thread.
        let set_up = || compiler.set_up(device, &*compiled.program);
        let module = unwind::into_error(ErrorKind::Compile, "a module's setup", set_up);
        Ok(compiled.part_of(module.map_err(|error| self.blame(error, device))?))
    }

    /// The program that looks for races, unless there can be none or the device cannot take it.
    fn fit_watched(
        &self,
        source: &ir::Kernel,
        proven: bool,
        device: &Device,
        context: &dyn Context,
    ) -> Option<Compiled> {
        let fitted = self.guarded(|| {
            let mut source = source.clone();
            // Until its tiles are lowered, each group of such a kernel acts as one item.
            if matches!(source.grid, ir::Grid::Tiles(_)) && source.verify().is_ok() {
                ir::spell_out_tiles(&mut source);
            }
            let Some(shadow) = races::shadow_of(&source, &self.key.shape, device).map(Arc::new) else {
                return Ok(None);
            };
            // The proof does not cover the checks that are about to be added.
            if proven {
                source.remove_checks();
            }
            shadow.instrument(&mut source);
            let checks = Checks::Watched { in_gangs: device.target().tuning.gangs };
            let mut compiled = self.fit(&source, checks, device, context)?;
            compiled.shadow = Some(shadow);
            Ok(Some(compiled))
        });
        fitted.unwrap_or_else(|error| races::unwatched(self.source.name, error))
    }

    /// Compiles it for the launch's group or, if falx chose that, for the largest that suits the kernel.
    fn fit(&self, source: &ir::Kernel, checks: Checks, device: &Device, context: &dyn Context) -> Result<Compiled> {
        requirements::check(source, device)?;
        let mut shape = self.key.shape;
        loop {
            let scalar = tiles::lower(source, &mut shape, Some(device))?;
            let prepared = self.prepare(&scalar, &shape, checks)?;
            let kernel = &prepared.kernel;
            if self.may_shrink && group::shrink(&mut shape, group::most_items(kernel, device.target())) {
                continue;
            }
            requirements::check(kernel, device)?;
            requirements::check_limits(kernel, device)?;
            let program = match &self.compiler {
                Some(compiler) => compiler.check(device).and_then(|()| context.compile_with(kernel, compiler.build())),
                None => context.compile(kernel),
            };
            let program = program.map_err(|error| self.blame(error, device))?;
            process::precede_exit_handlers();

            let items = shape.group.iter().product::<u32>();
            let Some(most) = program.max_group_items().filter(|&most| most < items) else {
                return Ok(Compiled::new(program.into(), prepared, source.grid));
            };
            if !(self.may_shrink && group::shrink(&mut shape, most.into())) {
                let name = self.source.name;
                let device = device.describe();
                let message = format!(
                    "kernel `{name}` asks for groups of {items} items, but needs so many registers that {device} \
                     allows it {most}; use smaller groups"
                );
                return Err(Error::new(ErrorKind::InvalidLaunch, message));
            }
        }
    }

    /// Shows a step in the profile, if there is one.
    fn slice(&self, step: &str) -> Option<Box<HostSpan>> {
        HostSpan::begin(HostActivity::Compile, &format_args!("{step} {}", self.source.name))
    }

    fn blame(&self, error: Error, device: &Device) -> Error {
        error.context(format_args!("kernel `{}` on {device}", self.source.name))
    }

    fn lower(&self, device: Option<&Device>) -> Result<ir::Kernel> {
        let name = self.source.name;
        let lowered = match self.source.source {
            Source::Defined(definition) => __lang::lower(&self.key.constants, definition(), &self.usage),
            Source::Lowered(lower) if self.key.usage == UsageKey::default() => lower(&self.key.constants),
            Source::Lowered(_) => {
                let message = format!(
                    "kernel `{name}` implements `Kernel` by hand, so it cannot be reduced, and its range must start at \
                     zero; write it with `#[kernel]`"
                );
                return Err(Error::new(ErrorKind::InvalidLaunch, message));
            }
        };
        let mut kernel = lowered
            .map_err(|error| Error::new(ErrorKind::Compile, format!("kernel `{name}` cannot be compiled: {error}")))?;
        let bytes = self.scalars.len();
        let written = &self.written;
        let arguments: Vec<_> = kernel.bindings().filter(|(_, global)| global.source == ir::Source::Argument).collect();
        let fits = arguments.len() == written.len()
            && arguments.iter().zip(written).all(|((_, global), &written)| written || !global.writable);
        if !fits || kernel.param_bytes() as usize != bytes {
            let message = format!(
                "kernel `{name}` takes {} bytes of scalars and {} slices, but was given {bytes} and {}, or a slice \
                 that it may not write; an implementation of `Arg` is wrong",
                kernel.param_bytes(),
                arguments.len(),
                written.len(),
            );
            return Err(Error::new(ErrorKind::InvalidLaunch, message));
        }
        requirements::check_depth(&kernel, device)?;
        kernel.fix_parameters(&self.key.sizes);
        kernel.fix_subgroups(&self.key.shape);
        Ok(kernel)
    }

    fn prepare(&self, source: &ir::Kernel, shape: &ir::Shape, checks: Checks) -> Result<ir::Prepared> {
        let dump = Dump::new(&source.name, format!("{:x}{shape:?}{checks:?}", source.fingerprint()));
        dump.iter().for_each(|dump| dump.write("source.ir", source.to_string()));
        let mut passes = settings::get().passes.clone()?;
        let mut source = Cow::Borrowed(source);
        match checks {
            Checks::Own => {}
            Checks::Proven => source.to_mut().remove_checks(),
            Checks::Watched { in_gangs } => {
                // These copy code, which would now take long to compile and gain little.
                [passes.hoist, passes.vectorize, passes.late] = [false; 3];
                // But a gang loses sight of the stride of an index that passes through an array in memory.
                passes.unroll &= in_gangs;
            }
        }
        let prepared = ir::prepare(&source, shape, &passes).map_err(|error| self.bug(&error.to_string()))?;
        dump.iter().for_each(|dump| dump.write("device.ir", prepared.kernel.to_string()));
        if let Some(dump) = dump.filter(|_| !prepared.checks.is_empty()) {
            dump.write("checks", prepared.checks.iter().map(|check| format!("{check}\n")).collect::<String>());
        }
        Ok(prepared)
    }

    fn bug(&self, cause: &str) -> Error {
        let message = format!("kernel `{}` met a bug in falx's compiler, which is worth reporting", self.source.name);
        Error::new(ErrorKind::Compile, message).with_log(cause)
    }
}
