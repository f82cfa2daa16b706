//! Modules, their build logs, and kernels.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use falx_backend_level_zero::sys::*;

use crate::device::GROUP_ITEMS;
use crate::opencl::{self, Argument, Runtime};
use crate::order::{Access, Command};
use crate::reflect::{Entry, Parameter, Reflection};
use crate::state::{Failure, Id, Outcome, STATE, State, entry_points, give_list, require, tagged};

const LARGE_BUFFERS: &str = "-ze-opt-greater-than-4GB-buffer-required";
/// A native binary is this, a byte that says whether it was built for large buffers, and the SPIR-V.
const NATIVE_MAGIC: &[u8] = b"test driver";

pub struct Module {
    context: Id,
    native: Vec<u8>,
    large_buffers: bool,
    reflection: Reflection,
    program: opencl::Program,
}

impl Module {
    fn build(context: Id, spirv: &[u8], large_buffers: bool) -> Result<Self, String> {
        let reflection = Reflection::new(spirv)?;
        let program = Runtime::get()?.build(spirv)?;
        let native = [NATIVE_MAGIC, &[large_buffers.into()], spirv].concat();
        Ok(Self { context, native, large_buffers, reflection, program })
    }
}

pub struct Kernel {
    module: ze_module_handle_t,
    entry: Entry,
    group_size: Option<[u32; 3]>,
    arguments: Vec<Option<Argument>>,
    code: Arc<opencl::Kernel>,
}

impl State {
    /// The command that runs a kernel with the arguments that it has now.
    pub fn launch(&mut self, context: Id, handle: ze_kernel_handle_t, groups: [u32; 3]) -> Outcome<Command> {
        let kernel = self.kernels.get(handle.0)?;
        let unset = |what: &str| Failure::Violation(format!("{what} has not been set"));
        let size = kernel.group_size.ok_or_else(|| unset("the group size"))?;
        let arguments: Vec<_> =
            kernel.arguments.iter().cloned().collect::<Option<_>>().ok_or_else(|| unset("an argument"))?;
        let module = kernel.module;
        let parameters = kernel.entry.parameters.clone();
        let code = kernel.code.clone();
        require(!groups.contains(&0), || "the launch has no groups".to_owned())?;

        let &mut Module { context: owner, large_buffers, reflection: Reflection { indirect, .. }, .. } =
            self.modules.get(module.0)?;
        require(owner == context, || "the kernel is of another context".to_owned())?;
        require(!indirect || self.allocations.values().all(|held| held.context != context || held.resident), || {
            "the kernel makes pointers of its own, and may reach memory that is not resident".to_owned()
        })?;

        let mut accesses = Vec::new();
        let mut uses = vec![handle.0.addr(), module.0.addr()];
        for pair in parameters.iter().zip(&arguments) {
            let (&Parameter::Pointer { writes }, &Argument::Pointer(address @ 1..)) = pair else { continue };
            let bytes = self.allocation(context, address, 0)?;
            let addressable = large_buffers || bytes.len() <= 1 << 32;
            require(addressable, || format!("a buffer is over 4 GiB, and the module lacks {LARGE_BUFFERS}"))?;
            uses.push(bytes.start);
            // Work on other parts of the allocation may overlap this, and only the start of the kernel's part is known.
            accesses.push(Access { bytes: address..bytes.end.min(address + 1), writes });
        }
        let work = Box::new(move || {
            code.run(&arguments, groups, size).inspect_err(|code| eprintln!("a kernel failed with {code}")).is_ok()
        });
        Ok(Command { name: "launch", accesses, uses, work })
    }
}

entry_points! {
    fn zeModuleCreate(
        context: ze_context_handle_t,
        _device: ze_device_handle_t,
        description: *const ze_module_desc_t,
        out: *mut ze_module_handle_t,
        out_log: *mut ze_module_build_log_handle_t,
    ) {
        let ze_module_desc_t { format, inputSize: size, pInputModule: input, pBuildFlags: flags, .. } =
            tagged(description)?;
        let input = std::slice::from_raw_parts(input, size);
        let flags = if flags.is_null() { c"" } else { CStr::from_ptr(flags) }.to_string_lossy();
        let (spirv, large_buffers) = match (format, input.strip_prefix(NATIVE_MAGIC)) {
            (ZE_MODULE_FORMAT_IL_SPIRV, _) => (input, flags.split_whitespace().any(|flag| flag == LARGE_BUFFERS)),
            (_, Some([large_buffers, spirv @ ..])) => (spirv, *large_buffers != 0),
            _ => return Err(Failure::Code(ZE_RESULT_ERROR_INVALID_NATIVE_BINARY)),
        };
        let built = Module::build(context.0.addr(), spirv, large_buffers);

        let mut state = STATE.lock();
        state.contexts.get(context.0)?;
        if !out_log.is_null() {
            let handle = state.handle(context.0.addr());
            state.logs.insert(handle, built.as_ref().err().cloned().unwrap_or_default());
            out_log.write(ze_module_build_log_handle_t(handle));
        }
        let module = built.map_err(|_| Failure::Code(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE))?;
        let handle = state.handle(context.0.addr());
        state.modules.insert(handle, module);
        out.write(ze_module_handle_t(handle));
        Ok(())
    }

    fn zeModuleDestroy(module: ze_module_handle_t) {
        let mut state = STATE.lock();
        state.release(module.0.addr(), "module")?;
        state.modules.remove(module.0);
        Ok(())
    }

    fn zeModuleGetNativeBinary(module: ze_module_handle_t, size: *mut usize, binary: *mut u8) {
        give_list(&STATE.lock().modules.get(module.0)?.native, size, binary)
    }

    fn zeModuleBuildLogGetString(log: ze_module_build_log_handle_t, size: *mut usize, text: *mut c_char) {
        give_list(format!("{}\0", STATE.lock().logs.get(log.0)?).as_bytes(), size, text.cast())
    }

    fn zeModuleBuildLogDestroy(log: ze_module_build_log_handle_t) {
        let mut state = STATE.lock();
        state.release(log.0.addr(), "build log")?;
        state.logs.remove(log.0);
        Ok(())
    }

    fn zeKernelCreate(module: ze_module_handle_t, description: *const ze_kernel_desc_t, out: *mut ze_kernel_handle_t) {
        let name = CStr::from_ptr(tagged(description)?.pKernelName);
        let mut state = STATE.lock();
        let Module { reflection, program, .. } = state.modules.get(module.0)?;
        let entry = reflection.entries.iter().find(|entry| *entry.name == *name).cloned();
        let (entry, code) = entry.zip(program.kernel(name)).ok_or(Failure::Code(ZE_RESULT_ERROR_INVALID_KERNEL_NAME))?;
        let arguments = vec![None; entry.parameters.len()];
        let handle = state.handle(module.0.addr());
        state.kernels.insert(handle, Kernel { module, entry, group_size: None, arguments, code: Arc::new(code) });
        out.write(ze_kernel_handle_t(handle));
        Ok(())
    }

    fn zeKernelDestroy(kernel: ze_kernel_handle_t) {
        let mut state = STATE.lock();
        state.release(kernel.0.addr(), "kernel")?;
        state.kernels.remove(kernel.0);
        Ok(())
    }

    fn zeKernelGetProperties(kernel: ze_kernel_handle_t, properties: *mut ze_kernel_properties_t) {
        let arguments = STATE.lock().kernels.get(kernel.0)?.arguments.len();
        properties.write(ze_kernel_properties_t { numKernelArgs: arguments as u32, ..tagged(properties)? });
        Ok(())
    }

    fn zeKernelSetGroupSize(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32) {
        let mut state = STATE.lock();
        let kernel = state.kernels.get(kernel.0)?;
        let fits = (1..=GROUP_ITEMS).contains(&x.saturating_mul(y).saturating_mul(z));
        if !fits || kernel.entry.group_size.is_some_and(|required| required != [x, y, z]) {
            return Err(Failure::Code(ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION));
        }
        kernel.group_size = Some([x, y, z]);
        Ok(())
    }

    fn zeKernelSetArgumentValue(kernel: ze_kernel_handle_t, index: u32, size: usize, value: *const c_void) {
        let mut state = STATE.lock();
        let kernel = state.kernels.get(kernel.0)?;
        kernel.arguments[index as usize] = Some(match kernel.entry.parameters.get(index as usize) {
            Some(Parameter::Pointer { .. }) if size == 8 => Argument::Pointer(value.cast::<usize>().read_unaligned()),
            Some(&Parameter::Scalar { bytes }) if size == bytes => {
                Argument::Scalar(std::slice::from_raw_parts(value.cast::<u8>(), size).to_vec())
            }
            Some(_) => return Err(Failure::Code(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE)),
            None => return Err(Failure::Code(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX)),
        });
        Ok(())
    }
}
