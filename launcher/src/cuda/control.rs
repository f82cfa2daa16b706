//! Launch options, a compiled kernel's facts, and each stage of its compilation.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;

use falx_backend_cuda::{Function, LaunchOptions};
use falx_core::native::Build;

use super::{Artifacts, Attributes, CachePreference, not_cuda};
use crate::launch::{BackendOptions, Compiled};
use crate::native::{Code, Kernel};
use crate::{Device, Feature, Launch, Result};

/// CUDA's launch control. Other back ends ignore the two hints, and refuse the rest.
impl<I, R> Launch<'_, I, R> {
    /// Runs all groups at once, so that they can meet at a grid-wide barrier. Needs [`Feature::CooperativeLaunch`].
    ///
    /// More groups than fit are an error. [`CompiledKernel::resident_groups`] says how many do.
    pub fn cooperative(self) -> Self {
        self.with_options(|options| options.cooperative = true)
    }

    /// Gives each group this many bytes of `extern __shared__` memory, up to the device's limit on local memory.
    pub fn dynamic_shared_memory(self, bytes: u32) -> Self {
        self.with_options(|options| options.dynamic_shared_bytes = bytes)
    }

    /// Hints how to divide fast memory between L1 cache and shared memory. The hint stays with the kernel.
    pub fn cache_preference(self, preference: CachePreference) -> Self {
        self.with_options(|options| options.cache_preference = Some(preference))
    }

    /// The same hint as a percentage for shared memory, from 0 to 100, or -1 for the driver's choice.
    pub fn carve_out(self, percent: i32) -> Self {
        self.with_options(|options| options.carve_out = Some(percent))
    }

    /// The kernel that this launch would run, compiled now if need be.
    pub fn cuda_kernel(&self) -> Result<CompiledKernel> {
        CompiledKernel::new(self.plan.compile()?, self.plan.queue()?.device())
    }

    /// Compiles this Rust kernel for an architecture such as `sm_90`, and gives its CUDA C++, PTX and machine code.
    ///
    /// If its arguments are all host data, this needs NVRTC but no GPU and no driver. Under `FALX_CUDA_COMPILER=ptx` it
    /// needs none of them, and gives only the PTX.
    pub fn cuda_artifacts(&self, architecture: &str) -> Result<Artifacts> {
        let build = self.plan.compiler.as_ref().map(|compiler| compiler.build().clone()).unwrap_or_default();
        let kernel = self.plan.device_form(falx_backend_cuda::target)?;
        falx_backend_cuda::compile(&kernel, &aimed_at(build, architecture))
    }

    fn with_options(mut self, change: impl FnOnce(&mut LaunchOptions)) -> Self {
        let old = self.plan.options.as_deref().and_then(|old| (old as &dyn Any).downcast_ref());
        let mut options: LaunchOptions = old.copied().unwrap_or_default();
        change(&mut options);
        self.plan.options = Some(Arc::new(options));
        self
    }
}

impl Code {
    /// Builds it for an architecture such as `sm_90`, and gives its PTX and machine code. This needs no GPU.
    pub fn cuda_artifacts(&self, architecture: &str) -> Result<Artifacts> {
        falx_backend_cuda::compile_native(&aimed_at(self.compiler().build().clone(), architecture))
    }
}

impl<P> Kernel<P> {
    /// What CUDA says of it.
    pub fn cuda_kernel(&self) -> Result<CompiledKernel> {
        CompiledKernel::new(self.entry.compiled.clone(), self.entry.queue.device())
    }
}

fn aimed_at(mut build: Build, architecture: &str) -> Build {
    build.architecture = Some(architecture.to_owned());
    build
}

impl BackendOptions for LaunchOptions {
    fn check(&self, kernel: &Compiled, device: &Device, groups: [u64; 3], group_size: [u32; 3]) -> Result<()> {
        if self.cooperative {
            device.require(Feature::CooperativeLaunch, "a cooperative launch")?;
        }
        match function(kernel) {
            Some(function) => function.check(self, groups.iter().product(), group_size.iter().product()),
            None if self.dynamic_shared_bytes > 0 => Err(not_cuda(device).context("dynamic shared memory")),
            None => Ok(()),
        }
    }
}

fn function(kernel: &Compiled) -> Option<&Function> {
    (&*kernel.program as &dyn Any).downcast_ref()
}

/// A kernel that is loaded on a CUDA device, and stays so while this lives.
#[derive(Clone)]
pub struct CompiledKernel(Arc<Compiled>);

impl CompiledKernel {
    fn new(kernel: Arc<Compiled>, device: &Device) -> Result<Self> {
        if function(&kernel).is_some() { Ok(Self(kernel)) } else { Err(not_cuda(device)) }
    }

    fn function(&self) -> &Function {
        function(&self.0).expect("`new` has checked")
    }

    /// Its largest group, its registers, and its shared, local and constant memory.
    pub fn attributes(&self) -> Attributes {
        self.function().attributes()
    }

    /// Occupancy: how many groups of this many items one compute unit runs at once.
    pub fn resident_groups(&self, group_items: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        self.function().resident_groups(group_items, dynamic_shared_bytes)
    }

    /// The group size with the best occupancy. A Rust kernel is compiled for one size, and never suggests more.
    pub fn suggested_group_items(&self, dynamic_shared_bytes: u32) -> Result<u32> {
        self.function().suggested_group_items(dynamic_shared_bytes)
    }

    /// The `CUfunction`.
    pub fn raw(&self) -> *mut c_void {
        self.function().raw()
    }
}

impl std::fmt::Debug for CompiledKernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("CompiledKernel").field(&self.attributes()).finish()
    }
}
