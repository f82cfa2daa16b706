//! A built kernel, and its launch.

use std::ffi::CString;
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
    params: Vec<ir::Param>,
    max_group_items: Option<u32>,
    program: handle::Program,
    _shared: Arc<Shared>,
}

struct Instance {
    kernel: handle::Kernel,
    /// What each argument was last set to: a scalar's bits, or the serial number of a buffer's memory.
    arguments: Vec<Option<u64>>,
}

impl Program {
    pub fn from_ir(shared: &Arc<Shared>, kernel: &ir::Kernel) -> Result<Self> {
        let info = &shared.device.info;
        check_argument_bytes(kernel, info)?;
        let source = c::emit(kernel, &c::Options::new(Dialect::OpenCl)).map_err(|lack| {
            let feature = if lack == Unsupported::Subgroups { Feature::Subgroups } else { Feature::ExternalFunctions };
            Error::unsupported(feature, format!("kernel `{}` needs {feature}, but {lack}", kernel.name))
        })?;
        if let Some(dump) = Dump::new(&kernel.name, &source.text) {
            dump.write("cl", &source.text);
        }
        build::cached(shared, &source.text, &options(kernel.floats, info))
            .and_then(|program| Self::new(shared, program, &source.entry, kernel.params.clone()))
            .map_err(|error| error.context(format_args!("kernel `{}`", kernel.name)))
    }

    fn new(shared: &Arc<Shared>, program: handle::Program, entry: &str, params: Vec<ir::Param>) -> Result<Self> {
        let entry = CString::new(entry).expect("an identifier has no zero byte");
        let first = Instance::new(&program, &entry)?;
        let max_group_items = first.max_group_items(shared);
        Ok(Self { idle: Mutex::new(vec![first]), entry, params, max_group_items, program, _shared: shared.clone() })
    }

    /// # Safety
    /// As for [`backend::Stream::launch`], on a stream whose queue this is.
    pub unsafe fn enqueue(&self, queue: cl_command_queue, dispatch: &Dispatch<'_>) -> Result<()> {
        let idle = self.idle.lock().pop();
        let mut instance = idle.map_or_else(|| Instance::new(&self.program, &self.entry), Ok)?;
        instance.set_arguments(dispatch, &self.params)?;

        let local = dispatch.group_size.map(|items| items as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * dispatch.groups[axis] as usize);
        let (api, kernel, global, local) = (self.program.api, instance.kernel.raw(), global.as_ptr(), local.as_ptr());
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
    #[cold]
    fn new(program: &handle::Program, entry: &CString) -> Result<Self> {
        // SAFETY: the program is built.
        let kernel = unsafe {
            handle::Kernel::own(program.api, create!(program.api, clCreateKernel(program.raw(), entry.as_ptr()))?)
        };
        Ok(Self { kernel, arguments: Vec::new() })
    }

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

    fn set_arguments(&mut self, dispatch: &Dispatch<'_>, params: &[ir::Param]) -> Result<()> {
        let first_param = 2 * dispatch.bindings.len();
        self.arguments.resize(first_param + params.len(), None);
        for (n, binding) in dispatch.bindings.iter().enumerate() {
            let memory = downcast::<Memory>(binding.region.memory);
            let (buffer, offset) = memory.locate(binding.region.offset);
            self.set(2 * n, memory.serial, buffer)?;
            self.set(2 * n + 1, offset as u64, offset as u64)?;
        }
        for (index, param) in (first_param..).zip(params) {
            let bytes = &dispatch.parameters[param.offset as usize..];
            if param.ty.size() == 8 {
                let value = u64::from_ne_bytes(*bytes.first_chunk().expect("the block holds every parameter"));
                self.set(index, value, value)?;
            } else {
                let value = u32::from_ne_bytes(*bytes.first_chunk().expect("the block holds every parameter"));
                self.set(index, value.into(), value)?;
            }
        }
        Ok(())
    }

    /// Sets an argument, unless it already has the value that `identity` stands for.
    #[inline]
    fn set<T: Copy>(&mut self, index: usize, identity: u64, value: T) -> Result<()> {
        if self.arguments[index] != Some(identity) {
            let (api, kernel) = (self.kernel.api, self.kernel.raw());
            // SAFETY: no other thread has this kernel, and the value has the argument's type.
            unsafe { call!(api, clSetKernelArg(kernel, index as u32, size_of::<T>(), (&raw const value).cast())) }?;
            self.arguments[index] = Some(identity);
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
    let message = format!(
        "kernel `{}` takes {bytes} bytes of arguments, but {} allows {limit}; pass the large ones in a buffer",
        kernel.name, info.name
    );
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
