//! The CUDA back end of falx.
//!
//! Kernels become CUDA C++ where there is an NVRTC to compile it, and otherwise PTX, which the driver compiles. The
//! driver, NVRTC and nvJitLink all load at run time, so one binary serves CUDA 12 and 13, and also runs where there is no
//! CUDA at all.

mod adapter;
mod batch;
mod build;
mod compiler;
mod context;
mod copy;
mod driver;
#[cfg(all(test, target_os = "linux"))]
mod fake_driver;
mod function;
mod graph;
mod jit;
mod launch;
mod mark;
mod matrices;
mod memory;
mod module;
mod nvtx;
mod primary;
mod registers;
mod signal;
mod stream;
mod sys;
mod target;
mod tensor_map;
mod toolkit;

pub use build::{Artifacts, DeviceFunction, compile, compile_native};
pub use compiler::Compiler;
pub use context::Context;
use falx_core::Result;
use falx_core::backend::{Adapter, Backend, Finding};
pub use function::{Attributes, CachePreference, Function, LaunchOptions};
pub use stream::Stream;
pub use target::target;

/// The back end. Making it loads nothing.
pub fn backend() -> impl Backend {
    Cuda { compiler: None }
}

/// The back end, with this compiler for Rust kernels whatever is installed or set. It is for comparing the two.
pub fn backend_with(compiler: Compiler) -> impl Backend {
    Cuda { compiler: Some(compiler) }
}

struct Cuda {
    compiler: Option<Compiler>,
}

impl Backend for Cuda {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn native_formats(&self) -> &'static [falx_ir::Format] {
        crate::target::NATIVE_FORMATS
    }

    fn adapters(&self) -> Result<Vec<Result<Box<dyn Adapter>>>> {
        adapter::all(self.compiler)
    }

    fn diagnose(&self) -> Vec<Finding> {
        let driver = driver::load();
        let found = |version| format!("{}, for CUDA {version}, by the system's loader", driver::LIBRARY);
        let finding = Finding::new("driver", driver.map(found));
        let compilers = adapter::compiler_findings(self.compiler);
        [vec![finding], compilers, toolkit::Toolkit::get().findings(adapter::newest_toolkit())].concat()
    }
}
