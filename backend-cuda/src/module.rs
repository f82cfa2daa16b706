//! Machine code that the driver has loaded.

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use falx_core::Result;
use falx_core::backend::{self, Program};
use falx_core::native::{self, Parameter, missing_symbol, wrong_signature};

use crate::Function;
use crate::driver::{self, Handle, call, check, fetch, status};
use crate::jit::Jit;
use crate::memory::Memory;
use crate::primary::Primary;
use crate::sys;
use crate::toolkit::Version;

/// The first driver that lists a module's kernels and their parameters.
const REFLECTION: Version = Version { major: 12, minor: 4 };

pub(crate) struct Module {
    pub primary: Arc<Primary>,
    handle: Handle<sys::CUmodule>,
    log: String,
    /// The names of its variables, if the image tells.
    variables: Vec<String>,
}

impl Module {
    /// Loads a whole cubin, fatbin or PTX text. `log` is that of its build.
    pub fn load(primary: &Arc<Primary>, image: &[u8], log: &str) -> Result<Arc<Self>> {
        Self::load_with(primary, image, log, Jit::new())
    }

    /// The same, with options for any PTX that the driver has to compile.
    pub fn load_with(primary: &Arc<Primary>, image: &[u8], log: &str, mut jit: Jit) -> Result<Arc<Self>> {
        let _current = primary.enter_beside_capture();
        // The driver is told no length: text must be terminated, and binary headers aligned.
        let mut words = vec![0u64; image.len() / 8 + 1];
        // SAFETY: the words are longer than the image, and the options outlive the call.
        let loaded = unsafe {
            words.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(image.as_ptr(), image.len());
            let (count, names, values) = jit.options();
            fetch!(cuModuleLoadDataEx(words.as_ptr().cast(), count, names, values))
        };
        let handle = loaded.map_err(|error| jit.explain(error, "the driver refused the code", primary))?;
        let variables = crate::build::variables(image);
        Ok(Arc::new(Self { primary: primary.clone(), handle: Handle(handle), log: log.to_owned(), variables }))
    }

    pub fn function(&self, name: &str) -> Result<sys::CUfunction> {
        let _current = self.primary.enter();
        let mut function = null_mut();
        let symbol = CString::new(name).unwrap_or_default();
        // SAFETY: the module is loaded, and the name is terminated.
        match unsafe { status!(cuModuleGetFunction(&mut function, self.handle.0, symbol.as_ptr())) } {
            sys::CUDA_ERROR_NOT_FOUND | sys::CUDA_ERROR_INVALID_VALUE => {
                let present = self.kernels()?;
                let error = missing_symbol("kernel", name, &present);
                let mangled = present.iter().any(|symbol| symbol.starts_with("_Z") && symbol.contains(name));
                Err(if mangled { error.with_log("declare the kernel `extern \"C\"` to keep its name") } else { error })
            }
            status => check(status, "cuModuleGetFunction").map(|()| function),
        }
    }

    fn kernels(&self) -> Result<Vec<String>> {
        if self.primary.gpu.driver < REFLECTION {
            return Ok(Vec::new());
        }
        // SAFETY: the driver has these functions, the list is as long as it said, and names live with the module.
        let mut names = unsafe {
            let mut functions = vec![null_mut(); fetch!(cuModuleGetFunctionCount(self.handle.0))? as usize];
            if !functions.is_empty() {
                call!(cuModuleEnumerateFunctions(functions.as_mut_ptr(), functions.len() as u32, self.handle.0))?;
            }
            let name = |function| {
                let mut name = null();
                call!(cuFuncGetName(&mut name, function)).map(|()| driver::string(name))
            };
            functions.into_iter().map(name).collect::<Result<Vec<_>>>()?
        };
        names.sort();
        Ok(names)
    }

    /// The size of each parameter, if the driver tells.
    fn parameter_sizes(&self, function: sys::CUfunction) -> Option<Vec<usize>> {
        let _current = self.primary.enter();
        let size = |index| {
            let mut size = 0;
            // SAFETY: the driver has this function, which fails past the last parameter.
            let status = unsafe { status!(cuFuncGetParamInfo(function, index, &mut 0, &mut size)) };
            (status == sys::CUDA_SUCCESS).then_some(size)
        };
        (self.primary.gpu.driver >= REFLECTION).then(|| (0..).map_while(size).collect())
    }
}

impl native::Module for Module {
    fn log(&self) -> &str {
        &self.log
    }

    fn kernel(self: Arc<Self>, name: &str, signature: &[Parameter]) -> Result<Box<dyn Program>> {
        let function = self.function(name)?;
        if let Some(sizes) = self.parameter_sizes(function) {
            compare(signature, &sizes).map_err(|detail| wrong_signature(name, detail))?;
        }
        Ok(Box::new(Function::native(self, name, function, signature)?))
    }

    fn global(self: Arc<Self>, name: &str) -> Result<(Box<dyn backend::Memory>, u64)> {
        let _current = self.primary.enter();
        let symbol = CString::new(name).unwrap_or_default();
        let mut address = 0;
        let mut bytes = 0;
        // SAFETY: the module is loaded, and the name is terminated.
        match unsafe { status!(cuModuleGetGlobal_v2(&mut address, &mut bytes, self.handle.0, symbol.as_ptr())) } {
            sys::CUDA_ERROR_NOT_FOUND | sys::CUDA_ERROR_INVALID_VALUE => {
                return Err(missing_symbol("global variable", name, &self.variables));
            }
            status => check(status, "cuModuleGetGlobal")?,
        }
        Ok((Box::new(Memory::borrow(&self.primary, address, Some(self.clone()))), bytes as u64))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _current = self.primary.enter_beside_capture();
        // SAFETY: each of its functions and variables has been dropped, so no stream uses it.
        let _ = unsafe { status!(cuModuleUnload(self.handle.0)) };
    }
}

/// Machine code records only the size of each parameter.
fn compare(signature: &[Parameter], sizes: &[usize]) -> Result<(), String> {
    if signature.len() != sizes.len() {
        return Err(format!(
            "it has {} parameters, but the code has {}, of {sizes:?} bytes",
            signature.len(),
            sizes.len()
        ));
    }
    for (number, (parameter, &actual)) in (1..).zip(signature.iter().zip(sizes)) {
        let size = match *parameter {
            Parameter::Buffer { .. } => 8,
            Parameter::Scalar(ty) => ty.size(),
            Parameter::Struct(size) => size,
        };
        if size as usize != actual {
            return Err(format!("parameter {number} is {parameter} ({size} bytes), but the code's has {actual} bytes"));
        }
    }
    Ok(())
}
