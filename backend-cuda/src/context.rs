//! An open GPU.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;

use falx_core::Result;
use falx_core::backend::{self, MemoryKind, Program};
use falx_core::native::{self, Build};
use falx_ir::Kernel;

use crate::driver::call;
use crate::jit::Jit;
use crate::memory::Memory;
use crate::module::Module;
use crate::primary::Primary;
use crate::registers::{TighterLimit, unless_refused};
use crate::{Compiler, Function, Stream, build};

/// An open GPU: a reference to its primary context.
pub struct Context {
    primary: Arc<Primary>,
}

impl Context {
    /// Blocks until all work in the context has ended, on whatever stream.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.primary.enter();
        // SAFETY: the context is current.
        unsafe { call!(cuCtxSynchronize()) }
    }

    pub(crate) fn new(primary: Arc<Primary>) -> Self {
        Self { primary }
    }

    fn function(&self, kernel: &Kernel, build: &Build, compiler: Compiler) -> Result<Function> {
        let (source, artifacts) = build::kernel(kernel, build, build::Site::Gpu(&self.primary), compiler)?;
        let jit = match compiler {
            Compiler::Nvrtc => Jit::new(),
            Compiler::Ptx => Jit::with_lines_for(&build::with_settings(build)),
        };
        let module = Module::load_with(&self.primary, artifacts.image(), artifacts.log(), jit)?;
        Function::generated(module, kernel, build, &source)
    }

    /// The `CUcontext`.
    pub fn raw(&self) -> *mut c_void {
        self.primary.context.0.cast()
    }

    /// The device's number in CUDA.
    pub fn ordinal(&self) -> i32 {
        self.primary.gpu.device
    }

    /// The GPU's instruction set, such as `sm_90`.
    pub fn architecture(&self) -> String {
        self.primary.gpu.target.architecture.to_string()
    }

    /// Wraps a `CUstream` that other code made, or CUDA's handle of the legacy or the per-thread stream.
    ///
    /// # Safety
    ///
    /// `stream` is valid for as long as `owner` lives.
    pub unsafe fn foreign_stream(&self, stream: *mut c_void, owner: impl Send + 'static) -> Result<Stream> {
        // SAFETY: the caller's promise.
        unsafe { Stream::foreign(&self.primary, stream.cast(), Box::new(owner)) }
    }
}

// SAFETY: the facts and sizes are the driver's, and the emitter keeps the meaning of the IR.
unsafe impl backend::Context for Context {
    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Box<dyn backend::Memory>> {
        Ok(Box::new(Memory::allocate(&self.primary, bytes, kind)?))
    }

    unsafe fn adopt(&self, address: u64, _bytes: u64) -> Result<Box<dyn backend::Memory>> {
        Ok(Box::new(Memory::borrow(&self.primary, address, None)))
    }

    fn compile(&self, kernel: &Kernel) -> Result<Box<dyn Program>> {
        self.compile_with(kernel, &Build::default())
    }

    fn compile_with(&self, kernel: &Kernel, build: &Build) -> Result<Box<dyn Program>> {
        crate::matrices::check_setting()?;
        let compiler = build::compiler(build, &self.primary)?;
        let function = self.function(kernel, build, compiler)?;
        let used = function.attributes();
        let tighter = TighterLimit::worth_trying(compiler, kernel.group().iter().product(), used.registers);
        if let Some(limit) =
            tighter.filter(|_| build.max_registers.or(kernel.max_registers).is_none() && !kernel.has_matrices())
        {
            let mut build = build.clone();
            build.max_registers = Some(limit.registers);
            if let Some(lean) = unless_refused(self.function(kernel, &build, compiler))?
                && lean.attributes().local_bytes <= used.local_bytes + limit.spilled_bytes
            {
                return Ok(Box::new(lean));
            }
        }
        Ok(Box::new(function))
    }

    fn load(&self, build: &Build) -> Result<Arc<dyn native::Module>> {
        // Finished machine code needs no toolkit. If the driver refuses it, it may yet be linked.
        let refusal = match build::finished(build)?.map(|image| Module::load(&self.primary, image, "")) {
            Some(Ok(module)) => return Ok(module),
            refusal => refusal.and_then(Result::err),
        };
        let linked = build::native(build, build::Site::Gpu(&self.primary)).map_err(|error| refusal.unwrap_or(error))?;
        Ok(Module::load(&self.primary, linked.image(), linked.log())?)
    }

    fn stream(&self) -> Result<Box<dyn backend::Stream>> {
        Ok(Box::new(Stream::create(&self.primary)?))
    }

    fn free_memory(&self) -> Option<u64> {
        let _current = self.primary.enter();
        let mut free = 0;
        // SAFETY: it writes to two integers of ours.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut 0)) }.ok().map(|()| free as u64)
    }

    /// The driver copies and waits between any two GPUs, and a fault on one fails all CUDA work of the process.
    fn has_peer(&self, other: &dyn backend::Context) -> bool {
        (other as &dyn Any).is::<Self>()
    }
}
