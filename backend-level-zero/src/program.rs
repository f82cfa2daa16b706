//! A built kernel, and its launch.

use std::any::Any;
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Arc;

use falx_codegen::spirv;
use falx_core::Result;
use falx_core::backend::{self, Dispatch, Resources, ir};
use falx_core::dump::Dump;
use falx_core::library::Argument;
use parking_lot::Mutex;

use crate::api::{call, get};
use crate::context::Shared;
use crate::memory::address;
use crate::module::{CompilerInput, Module};
use crate::sys::*;

pub struct Program {
    /// Kernel objects that no thread is using. Each holds its arguments, so two launches cannot share one.
    idle: Mutex<Vec<ze_kernel_handle_t>>,
    entry: CString,
    arguments: Vec<Argument>,
    module: Arc<Module>,
}

impl Program {
    pub fn from_ir(shared: &Arc<Shared>, kernel: &ir::Kernel) -> Result<Self> {
        let arguments = Argument::of_kernel(kernel, 8, &shared.device.info.limits)?;
        let source = CompilerInput::new(kernel, &shared.device.info)?;
        if let Some(dump) = Dump::new(&kernel.name, &source.spirv) {
            dump.write("spv", &source.spirv);
        }
        Self::new(Arc::new(Module::build(shared, &source)?), spirv::ENTRY, arguments)
    }

    /// The kernel called `entry` in a module.
    pub fn new(module: Arc<Module>, entry: &str, arguments: Vec<Argument>) -> Result<Self> {
        let entry = CString::new(entry).expect("a name in a module has no zero byte");
        let mut program = Self { idle: Mutex::default(), entry, arguments, module };
        program.idle = Mutex::new(vec![program.instantiate()?]);
        Ok(program)
    }

    #[cold]
    fn instantiate(&self) -> Result<ze_kernel_handle_t> {
        let description = ze_kernel_desc_t { pKernelName: self.entry.as_ptr(), ..Default::default() };
        // SAFETY: the module is built, and the description outlives the call.
        unsafe { get!(self.module.shared.api, zeKernelCreate(self.module.raw, &description)) }
    }

    /// # Safety
    /// As for [`backend::Stream::launch`], on a stream whose list this is.
    pub unsafe fn append(&self, list: ze_command_list_handle_t, dispatch: &Dispatch<'_>) -> Result<()> {
        let idle = self.idle.lock().pop();
        let kernel = idle.map_or_else(|| self.instantiate(), Ok)?;
        // SAFETY: the caller's promise, and no other thread has this kernel.
        let appended = unsafe { self.append_with(kernel, list, dispatch) };
        self.idle.lock().push(kernel);
        appended
    }

    /// # Safety
    /// As for [`append`](Self::append), and no other thread has `kernel`.
    unsafe fn append_with(
        &self,
        kernel: ze_kernel_handle_t,
        list: ze_command_list_handle_t,
        dispatch: &Dispatch<'_>,
    ) -> Result<()> {
        let api = self.module.shared.api;
        let [x, y, z] = dispatch.group_size;
        let [count_x, count_y, count_z] = dispatch.groups;
        let groups = ze_group_count_t { groupCountX: count_x, groupCountY: count_y, groupCountZ: count_z };
        // SAFETY: each value has its argument's type, and the list copies them all. Every allocation is resident, so
        // the kernel needs no indirect access.
        unsafe {
            call!(api, zeKernelSetGroupSize(kernel, x, y, z))?;
            for (index, argument) in (0..).zip(&self.arguments) {
                let bytes = match argument {
                    Argument::Binding(n) => &address(dispatch.bindings[*n].region).addr().to_ne_bytes(),
                    Argument::Bytes(range) => &dispatch.parameters[range.clone()],
                };
                call!(api, zeKernelSetArgumentValue(kernel, index, bytes.len(), bytes.as_ptr().cast()))?;
            }
            call!(api, zeCommandListAppendLaunchKernel(list, kernel, &groups, Default::default(), 0, null_mut()))
        }
    }
}

impl backend::Program for Program {
    fn resources(&self, _: u32, _: Option<&(dyn Any + Send + Sync)>) -> Resources {
        let api = self.module.shared.api;
        // SAFETY: the lock keeps the kernel from every other thread.
        let ask = |&kernel| unsafe { get!(api, zeKernelGetProperties(kernel)) }.ok();
        let properties: Option<ze_kernel_properties_t> = self.idle.lock().last().and_then(ask);
        let mut resources = Resources::default();
        resources.spilled_bytes = properties.map(|properties| properties.spillMemSize);
        resources
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        for &kernel in &*self.idle.get_mut() {
            // SAFETY: falx drops only a program that no stream uses.
            self.module.shared.destroy(|api| unsafe { call!(api, zeKernelDestroy(kernel)) });
        }
    }
}
