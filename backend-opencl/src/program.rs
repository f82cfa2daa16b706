//! A built kernel, and its launch.

use std::ffi::CString;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use falx_codegen::c::{self, Dialect, Unsupported};
use falx_core::backend::ir::{self, FloatMode};
use falx_core::backend::{self, Dispatch, downcast};
use falx_core::dump::Dump;
use falx_core::{DeviceInfo, Error, ErrorKind, Feature, Result, Vendor};
use opencl_sys::*;
use parking_lot::Mutex;

use crate::api::{call, create, query};
use crate::context::Shared;
use crate::memory::Memory;
use crate::{build, handle};

pub struct Program {
    /// Kernel objects that no thread is using. Each holds its arguments, so two launches cannot share one.
    idle: Mutex<Vec<Instance>>,
    entry: CString,
    arguments: Vec<Argument>,
    max_group_items: Option<u32>,
    program: Arc<handle::Program>,
    shared: Arc<Shared>,
}

/// Where in a dispatch one of the kernel's arguments comes from.
pub enum Argument {
    /// The whole buffer in which a binding lies.
    Buffer(usize),
    /// Where in that buffer the binding starts.
    Offset(usize),
    /// A buffer that starts where a binding does.
    View(usize),
    /// Part of the parameter block.
    Bytes(Range<usize>),
}

impl Argument {
    pub fn bytes(offset: u32, size: u32) -> Self {
        Self::Bytes(offset as usize..(offset + size) as usize)
    }
}

struct Instance {
    kernel: handle::Kernel,
    /// What each argument was last set to: a scalar's bits, or the serial number of a buffer's memory.
    current: Vec<Option<u64>>,
}

impl Program {
    pub fn from_ir(shared: &Arc<Shared>, kernel: &ir::Kernel) -> Result<Self> {
        let info = &shared.device.info;
        check_argument_bytes(kernel, info)?;
        let mut dialect = c::Options::new(Dialect::OpenCl);
        (dialect.subgroups, dialect.nvidia) = (shared.device.subgroups, info.vendor == Vendor::Nvidia);
        let source = c::emit(kernel, &dialect).map_err(|lack| {
            let feature = if lack == Unsupported::Subgroups { Feature::Subgroups } else { Feature::ExternalFunctions };
            Error::unsupported(feature, format!("it needs {feature}, but {lack}"))
        })?;
        if let Some(dump) = Dump::new(&kernel.name, &source.text) {
            dump.write("cl", &source.text);
        }
        let bindings = (0..kernel.bindings().count()).flat_map(|n| [Argument::Buffer(n), Argument::Offset(n)]);
        let params = kernel.params.iter().map(|param| Argument::bytes(param.offset, param.ty.size()));
        let program = build::cached(shared, &source.text, &options(kernel.floats, info))?;
        Self::new(shared, Arc::new(program), &source.entry, bindings.chain(params).collect())
    }

    /// The kernel called `entry` in a built program, which has it.
    pub fn new(
        shared: &Arc<Shared>,
        program: Arc<handle::Program>,
        entry: &str,
        arguments: Vec<Argument>,
    ) -> Result<Self> {
        let entry = CString::new(entry).expect("an identifier has no zero byte");
        let mut this =
            Self { idle: Mutex::default(), entry, arguments, max_group_items: None, program, shared: shared.clone() };
        let first = this.instantiate()?;
        this.max_group_items = first.max_group_items(shared);
        this.idle.get_mut().push(first);
        Ok(this)
    }

    /// A new kernel object, with no argument set.
    pub fn kernel(&self) -> Result<handle::Kernel> {
        let api = self.shared.api;
        // SAFETY: the program is built, and the kernel is ours.
        Ok(unsafe { handle::Kernel::own(api, create!(api, clCreateKernel(self.program.raw(), self.entry.as_ptr()))?) })
    }

    #[cold]
    fn instantiate(&self) -> Result<Instance> {
        Ok(Instance { kernel: self.kernel()?, current: vec![None; self.arguments.len()] })
    }

    /// # Safety
    /// As for [`backend::Stream::launch`], on a stream whose queue this is.
    pub unsafe fn enqueue(&self, queue: cl_command_queue, dispatch: &Dispatch<'_>) -> Result<()> {
        let idle = self.idle.lock().pop();
        let mut instance = idle.map_or_else(|| self.instantiate(), Ok)?;
        // These need last only until the queue has references of its own.
        let _sub_buffers = instance.set_arguments(&self.arguments, dispatch)?;

        let local = dispatch.group_size.map(|items| items as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * dispatch.groups[axis] as usize);
        let (api, kernel, global, local) = (self.shared.api, instance.kernel.raw(), global.as_ptr(), local.as_ptr());
        // SAFETY: every argument is set as the kernel expects, and the driver copies them.
        unsafe { call!(api, clEnqueueNDRangeKernel(queue, kernel, 3, null(), global, local, 0, null(), null_mut())) }?;
        self.idle.lock().push(instance);
        Ok(())
    }
}

impl backend::Program for Program {
    fn max_group_items(&self) -> Option<u32> {
        self.max_group_items
    }
}

impl Instance {
    fn max_group_items(&self, shared: &Shared) -> Option<u32> {
        // NVIDIA's driver answers 256 for every kernel, and runs larger groups all the same.
        if shared.device.info.vendor == Vendor::Nvidia {
            return None;
        }
        let (kernel, device) = (self.kernel.raw(), shared.device.id.raw);
        // SAFETY: the kernel was built for the device.
        let items = unsafe { query!(shared.api, clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE)) };
        items.ok().and_then(|items: usize| items.try_into().ok())
    }

    /// Gives the sub-buffers that it had to make.
    fn set_arguments(&mut self, arguments: &[Argument], dispatch: &Dispatch<'_>) -> Result<Vec<handle::Buffer>> {
        let mut sub_buffers = Vec::new();
        let binding = |n: usize| (downcast::<Memory>(dispatch.bindings[n].region.memory), dispatch.bindings[n].region);
        for (index, argument) in arguments.iter().enumerate() {
            match *argument {
                Argument::Buffer(n) => {
                    let (memory, _) = binding(n);
                    self.set(index, Some(memory.serial), &memory.locate(0).0)?;
                }
                Argument::Offset(n) => {
                    let (memory, region) = binding(n);
                    let offset = memory.locate(region.offset).1 as u64;
                    self.set(index, Some(offset), &offset)?;
                }
                Argument::View(n) => {
                    let (memory, region) = binding(n);
                    let view = memory.sub_buffer(region.offset, region.len)?;
                    self.set(index, None, &view.as_ref().map_or(memory.locate(0).0, handle::Buffer::raw))?;
                    sub_buffers.extend(view);
                }
                Argument::Bytes(ref range) => {
                    let bytes = &dispatch.parameters[range.clone()];
                    let word = bytes.try_into().map(|word| u32::from_ne_bytes(word).into());
                    self.set(index, word.or(bytes.try_into().map(u64::from_ne_bytes)).ok(), bytes)?;
                }
            }
        }
        Ok(sub_buffers)
    }

    /// Sets an argument, unless it already has the value that `identity` stands for.
    #[inline]
    fn set<T: ?Sized>(&mut self, index: usize, identity: Option<u64>, value: &T) -> Result<()> {
        if identity.is_none() || self.current[index] != identity {
            let (api, kernel, start) = (self.kernel.api, self.kernel.raw(), std::ptr::from_ref(value).cast());
            // SAFETY: no other thread has this kernel, and the value has the argument's type.
            unsafe { call!(api, clSetKernelArg(kernel, index as u32, size_of_val(value), start)) }?;
            self.current[index] = identity;
        }
        Ok(())
    }
}

/// The device's limit covers buffers and their offsets too.
fn check_argument_bytes(kernel: &ir::Kernel, info: &DeviceInfo) -> Result<()> {
    let (bytes, limit) = (16 * kernel.bindings().count() as u32 + kernel.param_bytes(), info.limits.parameter_bytes);
    if bytes <= limit {
        return Ok(());
    }
    let message = format!("it takes {bytes} bytes of arguments, but the device allows {limit}; pass some in a buffer");
    Err(Error::new(ErrorKind::InvalidLaunch, message))
}

fn options(floats: FloatMode, info: &DeviceInfo) -> String {
    // Some drivers print warnings on the process's standard error.
    let mut options = "-cl-std=CL1.2 -w".to_owned();
    if floats == FloatMode::Fast {
        options += " -cl-mad-enable -cl-denorms-are-zero";
    } else if info.accuracy.exact_division {
        options += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    options
}
