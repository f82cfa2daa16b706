//! Native code that has yet to be built, and its copies on each device.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use falx_core::native::{Build, Format, Input};
use parking_lot::Mutex;

use super::module::{Callback, Callbacks};
use super::{Loaded, Module};
use crate::backend::Program;
use crate::blocking::released;
use crate::launch::{Compiler, DeviceKernels};
use crate::profile::{HostActivity, HostSpan};
use crate::{Device, Driver, Error, ErrorKind, Feature, Launch, Queue, Result, process};

/// Files or bytes that are built and linked together, with the options to build them by. A clone is the same code.
///
/// [`load`](Self::load) it to launch its kernels, or [`link`](Launch::link) it into a Rust kernel. A back end ignores
/// an option that it has no use for.
///
/// ```
/// # use falx::native::{Code, Format};
/// let source = r#"extern "C" __global__ void fill(int* out) { out[threadIdx.x] = VALUE; }"#;
/// let code = Code::new().bytes(Format::Cuda, "fill.cu", source).define("VALUE", 7).line_info();
/// ```
#[derive(Clone, Default)]
pub struct Code(Arc<Shared>);

#[derive(Default)]
struct Shared {
    build: Build,
    callbacks: Callbacks,
    modules: Mutex<Vec<Weak<Loaded>>>,
    /// The Rust kernels that it has been linked into. They are here, not in the device, so that they go when it does.
    kernels: Mutex<Vec<(Device, Arc<DeviceKernels>)>>,
}

impl Code {
    /// No code yet, and the default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file, whose extension gives its [`Format`]. It is read now; its headers are read when it is built.
    pub fn file(self, path: impl AsRef<Path>) -> Result<Self> {
        let input = Input::read(path.as_ref())?;
        Ok(self.with(|build, _| build.inputs.push(input)))
    }

    /// Adds code from memory, which messages will call `name`.
    #[must_use]
    pub fn bytes(self, format: Format, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.with(|build, _| build.inputs.push(Input::new(format, name, bytes.as_ref())))
    }

    /// Adds a folder of headers. A file's own folder and the CUDA toolkit's are searched anyway.
    #[must_use]
    pub fn include_path(self, folder: impl Into<PathBuf>) -> Self {
        self.with(|build, _| build.include_paths.push(folder.into()))
    }

    /// Defines a macro.
    #[must_use]
    pub fn define(self, name: &str, value: impl fmt::Display) -> Self {
        self.with(|build, _| build.defines.push((name.to_owned(), value.to_string())))
    }

    /// Builds for an instruction set such as `sm_90a`, in place of the device's own.
    #[must_use]
    pub fn architecture(self, name: &str) -> Self {
        self.with(|build, _| build.architecture = Some(name.to_owned()))
    }

    /// Bounds the registers that an item may use.
    #[must_use]
    pub fn max_registers(self, registers: u32) -> Self {
        self.with(|build, _| build.max_registers = Some(registers))
    }

    /// Lets a profiler or a sanitizer name source lines, those of a Rust kernel included. The code is no slower.
    #[must_use]
    pub fn line_info(self) -> Self {
        self.with(|build, _| build.line_info = true)
    }

    /// Builds it unoptimised, with what a debugger needs to show variables.
    #[must_use]
    pub fn debug_info(self) -> Self {
        self.with(|build, _| build.debug = true)
    }

    /// Passes one option to the compiler as it is, such as `--std=c++20`.
    #[must_use]
    pub fn flag(self, flag: &str) -> Self {
        self.with(|build, _| build.flags.push(flag.to_owned()))
    }

    /// Has `setup` run on each copy of the code, before anything else uses it. Its failure is that of the load.
    ///
    /// There is one copy on each device that loads it, and one in each Rust kernel that it is linked into.
    #[must_use]
    pub fn on_setup(self, setup: impl Fn(&Module) -> Result<()> + Send + Sync + 'static) -> Self {
        self.with(|_, callbacks| callbacks.setup.push(Arc::new(setup) as Callback))
    }

    /// Has `teardown` run on each copy of the code, after its last launch and before it is unloaded.
    ///
    /// It runs where the last handle is dropped or, if a launch outlives that, on a worker thread. Its failure or
    /// panic is logged.
    #[must_use]
    pub fn on_teardown(self, teardown: impl Fn(&Module) -> Result<()> + Send + Sync + 'static) -> Self {
        self.with(|_, callbacks| callbacks.teardown.push(Arc::new(teardown) as Callback))
    }

    /// Builds it for `queue`'s device and loads it, unless it is loaded there already.
    pub fn load(&self, queue: &Queue) -> Result<Module> {
        let device = queue.device();
        let open = queue.open_device();
        let Shared { build, callbacks, modules, .. } = &*self.0;
        open.check()?;
        if build.inputs.is_empty() {
            return Err(Error::new(ErrorKind::InvalidArgument, "there is no code to load; add a `file` or `bytes`"));
        }
        self.0.check_formats(device)?;
        // Declared first, so that a module's last handle never drops under the lock.
        let mut live = Vec::new();
        // Whoever holds the lock may wait for work, and needs the GIL back after that.
        let mut modules = released(|| modules.lock());
        modules.retain(|module| module.upgrade().map(|module| live.push(module)).is_some());
        if let Some(loaded) = live.iter().find(|loaded| loaded.device == *device) {
            return Ok(Module::new(loaded.clone(), queue));
        }
        let _span = tracing::info_span!("compile", code = build.inputs[0].name, %device).entered();
        let _slice = HostSpan::begin(HostActivity::Compile, &format_args!("compile {}", build.inputs[0].name));
        let raw = open.context.load(build).map_err(|error| open.observe(error))?;
        process::precede_exit_handlers();
        let loaded = Loaded::set_up(raw, device, build, callbacks)?;
        modules.push(Arc::downgrade(&loaded));
        Ok(Module::new(loaded, queue))
    }

    pub(crate) fn compiler(&self) -> Arc<dyn Compiler> {
        self.0.clone()
    }

    /// Changed code is other code, and shares nothing that was loaded.
    fn with(self, change: impl FnOnce(&mut Build, &mut Callbacks)) -> Self {
        let mut changed =
            Shared { build: self.0.build.clone(), callbacks: self.0.callbacks.clone(), ..Shared::default() };
        change(&mut changed.build, &mut changed.callbacks);
        Self(Arc::new(changed))
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Code").field(&self.0.build.inputs.iter().map(|input| &input.name).collect::<Vec<_>>()).finish()
    }
}

impl Shared {
    fn check_formats(&self, device: &Device) -> Result<()> {
        let Some(formats) = device.target().native_formats else { return Ok(()) };
        let Some(Input { name, format, .. }) = self.build.inputs.iter().find(|input| !formats.contains(&input.format))
        else {
            return Ok(());
        };
        let loaders: Vec<_> = Driver::all().iter().filter(|driver| driver.loads(*format)).map(Driver::name).collect();
        let cure = match &loaders[..] {
            [] => "turn on the cargo feature of a back end that can".to_owned(),
            names => format!("use a device of {}", names.join(" or ")),
        };
        let message = format!("{name} is {format}, which {} cannot load; {cure}", device.describe());
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

impl Compiler for Shared {
    fn build(&self) -> &Build {
        &self.build
    }

    fn kernels(&self, device: &Device) -> Arc<DeviceKernels> {
        let mut all = self.kernels.lock();
        let at = all.iter().position(|(known, _)| known == device).unwrap_or_else(|| {
            all.push((device.clone(), Arc::default()));
            all.len() - 1
        });
        all[at].1.clone()
    }

    fn check(&self, device: &Device) -> Result<()> {
        if !self.build.inputs.is_empty() {
            device.require(Feature::ExternalFunctions, "linking native code")?;
        }
        self.check_formats(device)
    }

    fn set_up(&self, device: &Device, program: &dyn Program) -> Result<Option<Arc<Loaded>>> {
        program.module().map(|raw| Loaded::set_up(raw, device, &self.build, &self.callbacks)).transpose()
    }
}

impl<I, R> Launch<'_, I, R> {
    /// Compiles this Rust kernel with the options of `code`, and links it with the external functions there.
    ///
    /// The compiled kernel is kept by `code`, so keep that from one launch to the next. It keeps the 1,024 that were
    /// used last; an older one is torn down, and is compiled and set up again if it comes back.
    pub fn link(mut self, code: &Code) -> Self {
        self.plan.compiler = Some(code.compiler());
        self
    }
}
