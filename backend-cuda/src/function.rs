//! A loaded kernel: how its arguments are passed, how it starts, and what it uses.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use falx_codegen::c::TranslationUnit;
use falx_core::backend::{Dispatch, Program, Resources};
use falx_core::native::{self, Build, Parameter};
use falx_core::{Error, ErrorKind, Result};
use falx_ir::Kernel;

use crate::driver::{Handle, call, fetch};
use crate::launch::{Launch, Start};
use crate::memory::address;
use crate::module::Module;
use crate::nvtx::Label;
use crate::sys::CUfunc_cache::*;
use crate::sys::CUfunction_attribute::*;
use crate::sys::{CUDA_KERNEL_NODE_PARAMS, CUdeviceptr, CUfunction, CUtensorMap};
use crate::tensor_map::TensorMap;

/// A kernel that is loaded on a GPU.
pub struct Function {
    pub(crate) module: Arc<Module>,
    handle: Handle<CUfunction>,
    places: Vec<ArgumentPlace>,
    /// Its last arguments.
    maps: Vec<TensorMap>,
    attributes: Attributes,
    /// The dynamic shared memory that the code itself lays out.
    shared_bytes: u32,
    /// Whether the kernel itself waits for the one before it, and so may start early.
    chained: bool,
    /// Whether it may also go in a batch, which keeps its module loaded.
    pub(crate) batches: bool,
    /// The range around each of its launches, if a tool is attached.
    pub(crate) label: Option<Label>,
}

/// Where a dispatch holds one argument.
#[derive(Clone, Copy)]
enum ArgumentPlace {
    Binding(u32),
    Bytes(u32),
}

/// What a compiled kernel uses of the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attributes {
    /// The most items in a group.
    pub max_group_items: u32,
    /// Registers for each item.
    pub registers: u32,
    /// Bytes of shared memory for each group, before any that a launch adds.
    pub shared_bytes: u32,
    /// Bytes of stack for each item, which CUDA calls local memory.
    pub local_bytes: u32,
    /// Bytes of constant memory.
    pub constant_bytes: u32,
}

/// How a multiprocessor should divide its fast memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CachePreference {
    /// As the driver sees fit.
    None,
    /// More shared memory.
    Shared,
    /// More L1 cache.
    L1,
    /// As much of each.
    Equal,
}

/// What a [`Dispatch`] may carry as its options.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct LaunchOptions {
    /// Whether all groups run at once, so that they can meet at a barrier.
    pub cooperative: bool,
    /// Bytes of `extern __shared__` memory.
    pub dynamic_shared_bytes: u32,
    /// A hint, which stays with the kernel.
    pub cache_preference: Option<CachePreference>,
    /// The percentage of fast memory to use as shared memory, or -1. A hint, which stays with the kernel.
    pub carve_out: Option<i32>,
}

impl Function {
    pub(crate) fn generated(
        module: Arc<Module>,
        kernel: &Kernel,
        build: &Build,
        source: &TranslationUnit,
    ) -> Result<Self> {
        let bindings = (0..kernel.bindings().count() as u32).map(ArgumentPlace::Binding);
        let places = bindings.chain(kernel.params.iter().map(|param| ArgumentPlace::Bytes(param.offset))).collect();
        let chained = source.chained;
        let label = Label::new(&kernel.name);
        // A batch reaches the driver later, outside the range.
        let batches = source.chained && build.inputs.is_empty() && label.is_none();
        let handle = module.function(&source.entry)?;
        let maps = TensorMap::all(kernel);
        Ok(Self {
            maps,
            chained,
            batches,
            label,
            ..Self::new(module, handle, places, source.dynamic_local_bytes as u32)?
        })
    }

    pub(crate) fn native(module: Arc<Module>, name: &str, handle: CUfunction, signature: &[Parameter]) -> Result<Self> {
        let place = |(parameter, position): (&Parameter, u32)| match parameter {
            Parameter::Buffer { .. } => ArgumentPlace::Binding(position),
            Parameter::Scalar(_) | Parameter::Struct(_) => ArgumentPlace::Bytes(position),
        };
        let places = signature.iter().zip(Parameter::positions(signature)).map(place).collect();
        Ok(Self { label: Label::new(name), ..Self::new(module, handle, places, 0)? })
    }

    fn new(module: Arc<Module>, handle: CUfunction, places: Vec<ArgumentPlace>, shared_bytes: u32) -> Result<Self> {
        let primary = module.primary.clone();
        let _current = primary.enter();
        // SAFETY: the function is the module's.
        let fact = |attribute| unsafe { fetch!(cuFuncGetAttribute(attribute, handle)) }.map(|value: i32| value as u32);
        let declared = fact(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let attributes = Attributes {
            max_group_items: fact(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            registers: fact(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            shared_bytes: declared + shared_bytes,
            local_bytes: fact(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            constant_bytes: fact(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)?,
        };
        // This only raises a ceiling, so doing it once spares launches on several threads from racing over it.
        let ceiling = primary.gpu.shared_bytes.saturating_sub(declared) as i32;
        if ceiling > fact(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)? as i32 {
            // SAFETY: as above.
            unsafe { call!(cuFuncSetAttribute(handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, ceiling)) }?;
        }
        Ok(Self {
            module,
            handle: Handle(handle),
            places,
            maps: Vec::new(),
            attributes,
            shared_bytes,
            chained: false,
            batches: false,
            label: None,
        })
    }

    /// The `CUfunction`.
    pub fn raw(&self) -> *mut c_void {
        self.handle.0.cast()
    }

    /// What it uses of the GPU.
    pub fn attributes(&self) -> Attributes {
        self.attributes
    }

    /// How many groups of this size one multiprocessor runs at once.
    pub fn resident_groups(&self, group_items: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        let _current = self.module.primary.enter();
        let bytes = self.dynamic_bytes(dynamic_shared_bytes)? as usize;
        let items = group_items.try_into().unwrap_or(i32::MAX);
        // SAFETY: the function is loaded.
        unsafe { fetch!(cuOccupancyMaxActiveBlocksPerMultiprocessor(self.handle.0, items, bytes)) }
            .map(|n: i32| n as u32)
    }

    /// The group size that keeps the most items running.
    pub fn suggested_group_items(&self, dynamic_shared_bytes: u32) -> Result<u32> {
        let _current = self.module.primary.enter();
        let bytes = self.dynamic_bytes(dynamic_shared_bytes)? as usize;
        let mut items = 0;
        // SAFETY: the function is loaded.
        unsafe { call!(cuOccupancyMaxPotentialBlockSize(&mut 0, &mut items, self.handle.0, None, bytes, 0)) }?;
        Ok(items as u32)
    }

    /// Says why the driver would refuse a launch with these options, before it is submitted.
    pub fn check(&self, options: &LaunchOptions, groups: u64, group_items: u32) -> Result<()> {
        self.dynamic_bytes(options.dynamic_shared_bytes)?;
        if let Some(percent) = options.carve_out.filter(|percent| !(-1..=100).contains(percent)) {
            return Err(invalid(format!(
                "the carve-out is {percent}, but it must be a percentage, or -1 for the default"
            )));
        }
        if options.cooperative {
            let each = self.resident_groups(group_items, options.dynamic_shared_bytes)?;
            let most = u64::from(each) * u64::from(self.module.primary.gpu.multiprocessors);
            if groups > most {
                let message = format!("a cooperative launch has {groups} groups, but only {most} can run at once");
                return Err(invalid(message + "; use fewer, and loop in the kernel"));
            }
        }
        Ok(())
    }

    /// A dispatch as the driver takes it. That points into its parameters, and into `arguments`.
    #[inline]
    pub(crate) fn launch(&self, dispatch: &Dispatch<'_>, arguments: &mut Arguments) -> Result<Launch> {
        let (start, shared_bytes) = self.configure(dispatch)?;
        let node = CUDA_KERNEL_NODE_PARAMS {
            func: self.handle.0,
            gridDimX: dispatch.groups[0],
            gridDimY: dispatch.groups[1],
            gridDimZ: dispatch.groups[2],
            blockDimX: dispatch.group_size[0],
            blockDimY: dispatch.group_size[1],
            blockDimZ: dispatch.group_size[2],
            sharedMemBytes: shared_bytes,
            kernelParams: arguments.point_at(self, dispatch)?,
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        Ok(Launch { node, start })
    }

    /// Applies a dispatch's hints, and gives its start and its dynamic shared memory.
    #[inline]
    fn configure(&self, dispatch: &Dispatch<'_>) -> Result<(Start, u32)> {
        let start = if self.chained { Start::Early } else { Start::InTurn };
        let Some(options) = dispatch.options.and_then(|options| options.downcast_ref::<LaunchOptions>()) else {
            return Ok((start, self.shared_bytes));
        };
        self.hint(options)?;
        Ok((
            if options.cooperative { Start::Together } else { start },
            self.dynamic_bytes(options.dynamic_shared_bytes)?,
        ))
    }

    fn hint(&self, options: &LaunchOptions) -> Result<()> {
        let _current = self.module.primary.enter();
        if let Some(preference) = options.cache_preference {
            let config = match preference {
                CachePreference::None => CU_FUNC_CACHE_PREFER_NONE,
                CachePreference::Shared => CU_FUNC_CACHE_PREFER_SHARED,
                CachePreference::L1 => CU_FUNC_CACHE_PREFER_L1,
                CachePreference::Equal => CU_FUNC_CACHE_PREFER_EQUAL,
            };
            // SAFETY: the function is loaded.
            unsafe { call!(cuFuncSetCacheConfig(self.handle.0, config)) }?;
        }
        if let Some(percent) = options.carve_out {
            // SAFETY: the function is loaded.
            unsafe {
                call!(cuFuncSetAttribute(self.handle.0, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, percent))
            }?;
        }
        Ok(())
    }

    /// The dynamic shared memory of a launch that asks for `extra` bytes.
    fn dynamic_bytes(&self, extra: u32) -> Result<u32> {
        let own = self.attributes.shared_bytes;
        let limit = self.module.primary.gpu.shared_bytes;
        if extra > limit.saturating_sub(own) {
            let asked = format!("the launch asks for {extra} bytes of shared memory, and the kernel has {own}");
            return Err(invalid(format!("{asked}, but the GPU allows {limit} in all")));
        }
        Ok(self.shared_bytes + extra)
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidLaunch, message)
}

impl Program for Function {
    fn max_group_items(&self) -> Option<u32> {
        Some(self.attributes.max_group_items)
    }

    fn resources(&self, group_items: u32, options: Option<&(dyn Any + Send + Sync)>) -> Resources {
        let options: LaunchOptions = options.and_then(|options| options.downcast_ref()).copied().unwrap_or_default();
        let groups = self.resident_groups(group_items, options.dynamic_shared_bytes).ok();
        // A multiprocessor runs whole warps.
        let items = groups.map(|groups| groups * group_items.next_multiple_of(32));
        let mut resources = Resources::default();
        resources.registers = Some(self.attributes.registers);
        resources.spilled_bytes = Some(self.attributes.local_bytes);
        resources.occupancy = items.and_then(|items| (100 * items).checked_div(self.module.primary.gpu.resident_items));
        resources
    }

    fn module(&self) -> Option<Arc<dyn native::Module>> {
        Some(self.module.clone())
    }
}

/// The array of pointers through which the driver reads a launch's arguments. A stream reuses one.
#[derive(Default)]
pub(crate) struct Arguments {
    addresses: Vec<CUdeviceptr>,
    maps: Vec<CUtensorMap>,
    pointers: Vec<Handle<*mut c_void>>,
}

impl Arguments {
    /// The result is valid while `dispatch` is, until the next call.
    #[inline]
    fn point_at(&mut self, function: &Function, dispatch: &Dispatch<'_>) -> Result<*mut *mut c_void> {
        self.addresses.clear();
        self.addresses.extend(dispatch.bindings.iter().map(|binding| address(&binding.region)));
        self.pointers.clear();
        self.pointers.extend(function.places.iter().map(|&place| match place {
            ArgumentPlace::Binding(index) => Handle((&raw const self.addresses[index as usize]).cast_mut().cast()),
            ArgumentPlace::Bytes(offset) => Handle(dispatch.parameters[offset as usize..].as_ptr().cast_mut().cast()),
        }));
        if !function.maps.is_empty() {
            self.add_maps(function, dispatch)?;
        }
        Ok(self.pointers.as_mut_ptr().cast())
    }

    fn add_maps(&mut self, function: &Function, dispatch: &Dispatch<'_>) -> Result<()> {
        let _current = function.module.primary.enter();
        self.maps.clear();
        for map in &function.maps {
            self.maps.push(map.encode(dispatch)?);
        }
        self.pointers.extend(self.maps.iter_mut().map(|map| Handle((&raw mut *map).cast())));
        Ok(())
    }
}
