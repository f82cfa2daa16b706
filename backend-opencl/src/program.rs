//! A built kernel, and its launch.

use std::any::Any;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use falx_codegen::c::{self, Dialect, Unsupported};
use falx_core::backend::ir::{self, FloatMode, Workarounds};
use falx_core::backend::{self, Dispatch, Resources, downcast};
use falx_core::dump::Dump;
use falx_core::library::Argument;
use falx_core::native::Parameter;
use falx_core::{DeviceInfo, Error, Feature, Result, Vendor};
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::ClMem;
use opencl3::program::Program as ClProgram;
use opencl3::types::{cl_command_queue, cl_event};
use parking_lot::Mutex;

use crate::build;
use crate::context::Shared;
use crate::driver::enqueue;
use crate::memory::{Buffer, Memory};
use crate::overlap::Chain;
use crate::owned::Owned;

pub struct Program {
    /// Kernel objects that no thread is using. Each holds its arguments, so two launches cannot share one.
    idle: Mutex<Vec<Instance>>,
    entry: String,
    arguments: Vec<Argument>,
    origin: Origin,
    max_group_items: Option<u32>,
    resources: OnceLock<Resources>,
    built: Arc<Built>,
    shared: Arc<Shared>,
}

/// What the driver has built, which may hold several kernels.
pub struct Built {
    pub program: Owned<ClProgram>,
    /// Where its launches must not overlap.
    pub chain: Option<Chain>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// A binding is two of the kernel's parameters: the whole buffer in which it lies, and where in that it starts.
    Ir,
    /// A binding is one: a buffer that starts where it does.
    Native,
}

struct Instance {
    kernel: Owned<Kernel>,
    /// What each parameter was last set to: a scalar's bits, or the serial number of a buffer's memory.
    current: Vec<Option<u64>>,
}

impl Program {
    pub fn from_ir(shared: &Arc<Shared>, kernel: &ir::Kernel) -> Result<Self> {
        let info = &shared.device.info;
        let arguments = Argument::of_kernel(kernel, 16, &info.limits)?;
        let mut dialect = c::Options::new(Dialect::OpenCl);
        dialect.subgroups = shared.device.subgroups;
        dialect.target = crate::target::target(info);
        let source = c::emit(kernel, &dialect).map_err(|lack| {
            let feature = if lack == Unsupported::Subgroups { Feature::Subgroups } else { Feature::ExternalFunctions };
            Error::unsupported(feature, format!("it needs {feature}, but {lack}"))
        })?;
        if let Some(dump) = Dump::new(&kernel.name, &source.text) {
            dump.write("cl", &source.text);
        }
        let build = |language: &str| {
            let mut options = options(language, kernel, info, dialect.target.workarounds);
            let chain = Chain::start(shared, &source.text, &mut options);
            build::cached(shared, &source.text, &options).map(|program| Built { program, chain })
        };
        let has_fence = kernel.contains(|op| matches!(op, ir::Op::Fence(ir::Scope::Device)));
        let built = match shared.device.fence_languages.split_first().filter(|_| has_fence) {
            Some((first, others)) => others.iter().fold(build(first), |built, next| built.or_else(|_| build(next))),
            None => build("CL1.2"),
        };
        Self::new(shared, Arc::new(built?), &source.entry, arguments, Origin::Ir)
    }

    /// The kernel called `entry` in a built program, which has it.
    pub fn native(shared: &Arc<Shared>, built: Arc<Built>, entry: &str, signature: &[Parameter]) -> Result<Self> {
        Self::new(shared, built, entry, Argument::of_signature(signature), Origin::Native)
    }

    fn new(
        shared: &Arc<Shared>,
        built: Arc<Built>,
        entry: &str,
        arguments: Vec<Argument>,
        origin: Origin,
    ) -> Result<Self> {
        let entry = entry.to_owned();
        let shared = shared.clone();
        let mut this = Self {
            idle: Mutex::default(),
            entry,
            arguments,
            origin,
            max_group_items: None,
            resources: OnceLock::new(),
            built,
            shared,
        };
        let first = this.instantiate()?;
        this.max_group_items = first.max_group_items(&this.shared);
        this.idle.get_mut().push(first);
        Ok(this)
    }

    /// A new kernel object, with no argument set.
    pub fn kernel(&self) -> Result<Owned<Kernel>> {
        Ok(Owned::create(self.shared.driver, "clCreateKernel", || Kernel::create(&self.built.program, &self.entry))?)
    }

    #[cold]
    fn instantiate(&self) -> Result<Instance> {
        // No argument is more than two parameters.
        Ok(Instance { kernel: self.kernel()?, current: vec![None; 2 * self.arguments.len()] })
    }

    /// # Safety
    /// As for [`backend::Stream::launch`], on a stream whose queue this is.
    pub unsafe fn enqueue(&self, queue: cl_command_queue, dispatch: &Dispatch<'_>) -> Result<()> {
        let idle = self.idle.lock().pop();
        let mut instance = idle.map_or_else(|| self.instantiate(), Ok)?;
        // These need last only until the queue has references of its own.
        let _sub_buffers = instance.set_arguments(self, dispatch)?;

        let local = dispatch.group_size.map(|items| items as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * dispatch.groups[axis] as usize);
        // A native kernel can ask for the number of axes, so that must not vary with its range.
        let axes = if self.origin == Origin::Ir && global[1..] == [1, 1] { 1 } else { 3 };
        let driver = self.shared.driver;
        let kernel = instance.kernel.get();
        let global = global.as_ptr();
        let local = local.as_ptr();
        let launch = |after: Option<cl_event>, event: *mut cl_event| {
            let count = after.is_some().into();
            let after = after.as_ref().map_or(null(), std::ptr::from_ref);
            // SAFETY: every argument is set as the kernel expects, and the driver copies them.
            unsafe {
                enqueue!(
                    driver,
                    clEnqueueNDRangeKernel(queue, kernel, axes, null(), global, local, count, after, event)
                )
            }
        };
        match &self.built.chain {
            // SAFETY: the queue is valid, and a launch on it gives a new event.
            Some(chain) => unsafe { chain.extend(driver, queue, launch) },
            None => launch(None, null_mut()),
        }?;
        self.idle.lock().push(instance);
        Ok(())
    }
}

impl backend::Program for Program {
    fn max_group_items(&self) -> Option<u32> {
        self.max_group_items
    }

    /// Only Intel's drivers tell.
    fn resources(&self, _: u32, _: Option<&(dyn Any + Send + Sync)>) -> Resources {
        const CL_KERNEL_SPILL_MEM_SIZE_INTEL: u32 = 0x4109;
        const CL_KERNEL_REGISTER_COUNT_INTEL: u32 = 0x425b;
        let Shared { driver, device, .. } = &*self.shared;
        *self.resources.get_or_init(|| {
            let kernel = (device.info.vendor == Vendor::Intel).then(|| self.kernel().ok()).flatten();
            let number = |name| {
                let kernel = kernel.as_ref()?;
                let query = || kernel.get_work_group_data(device.id.raw(), name);
                // One has 32 bits and the other 64, on a little-endian host.
                Some(u32::from_le_bytes(*driver.call("clGetKernelWorkGroupInfo", query).ok()?.first_chunk()?))
            };
            let mut resources = Resources::default();
            resources.registers = number(CL_KERNEL_REGISTER_COUNT_INTEL);
            resources.spilled_bytes = number(CL_KERNEL_SPILL_MEM_SIZE_INTEL);
            resources
        })
    }
}

impl Instance {
    fn max_group_items(&self, shared: &Shared) -> Option<u32> {
        // NVIDIA's driver answers 256 for every kernel, and runs larger groups all the same.
        if shared.device.info.vendor == Vendor::Nvidia {
            return None;
        }
        let query = || self.kernel.get_work_group_size(shared.device.id.raw());
        shared.driver.call("clGetKernelWorkGroupInfo", query).ok()?.try_into().ok()
    }

    /// Gives the sub-buffers that it had to make.
    fn set_arguments(&mut self, program: &Program, dispatch: &Dispatch<'_>) -> Result<Vec<Buffer>> {
        let mut sub_buffers = Vec::new();
        let mut index = 0;
        let binding = |n: usize| (downcast::<Memory>(dispatch.bindings[n].region.memory), dispatch.bindings[n].region);
        for argument in &program.arguments {
            match *argument {
                Argument::Binding(n) if program.origin == Origin::Ir => {
                    let (memory, region) = binding(n);
                    let (buffer, offset) = memory.locate(region.offset);
                    self.set(index, Some(memory.serial), &buffer)?;
                    index += 1;
                    self.set(index, Some(offset as u64), &(offset as u64))?;
                }
                Argument::Binding(n) => {
                    let (memory, region) = binding(n);
                    let view = memory.sub_buffer(region.offset, region.len)?;
                    self.set(index, None, &view.as_ref().map_or(memory.locate(0).0, |view| view.get()))?;
                    sub_buffers.extend(view);
                }
                Argument::Bytes(ref range) => {
                    let bytes = &dispatch.parameters[range.clone()];
                    let word = bytes.try_into().map(|word| u32::from_ne_bytes(word).into());
                    self.set(index, word.or(bytes.try_into().map(u64::from_ne_bytes)).ok(), bytes)?;
                }
            }
            index += 1;
        }
        Ok(sub_buffers)
    }

    /// Sets an argument, unless it already has the value that `identity` stands for.
    #[inline]
    fn set<T: ?Sized>(&mut self, index: usize, identity: Option<u64>, value: &T) -> Result<()> {
        if identity.is_none() || self.current[index] != identity {
            let start = std::ptr::from_ref(value).cast();
            // SAFETY: no other thread has this kernel, and the value has the argument's type.
            let set = || unsafe { set_kernel_arg(self.kernel.get(), index as u32, size_of_val(value), start) };
            self.kernel.driver.call("clSetKernelArg", set)?;
            self.current[index] = identity;
        }
        Ok(())
    }
}

fn options(language: &str, kernel: &ir::Kernel, info: &DeviceInfo, needs: Workarounds) -> String {
    // Some drivers print warnings on the process's standard error.
    let mut options = format!("-cl-std={language} -w");
    if needs.contains(Workarounds::BUILD_UNOPTIMIZED)
        || needs.contains(Workarounds::BUILD_BARRIERS_UNOPTIMIZED)
            && kernel.contains(|op| matches!(op, ir::Op::Barrier))
    {
        options += " -cl-opt-disable";
    }
    if kernel.floats == FloatMode::Fast {
        options += " -cl-mad-enable -cl-denorms-are-zero";
    } else if info.accuracy.exact_division {
        options += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    options
}
