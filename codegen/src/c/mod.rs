//! One emitter with two dialects: CUDA C++ and OpenCL C 1.2. Neither needs a header.
//!
//! Each has a module, which writes its translation unit and spells what C does not have. The rest is in `shared`.
//!
//! The entry point takes the bindings in order, and then each parameter as a scalar of its own. In CUDA a binding is
//! one pointer. In OpenCL it is a buffer and a `ulong` offset in bytes, since a `cl_mem` has no offset.
//!
//! C leaves undefined much that Rust defines, so the text does its arithmetic in unsigned types, masks its shift
//! counts and saturates its casts. To keep floats exact the compiler also needs `--fmad=false` (NVRTC) or
//! `-cl-fp32-correctly-rounded-divide-sqrt` (OpenCL).

pub(crate) mod cuda;
mod opencl;
mod shared;
#[cfg(test)]
pub(crate) mod tests;

use falx_ir::{Capabilities, Kernel, LatePasses, Target, Workarounds, legalize};

pub use cuda::{Parameter, emit_function};
pub use opencl::Subgroups;

/// A language of the C family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// CUDA C++, for NVRTC.
    Cuda,
    /// OpenCL C 1.2.
    OpenCl,
}

impl Dialect {
    /// What the language has, on any device.
    pub fn target(self) -> Target {
        let mut target = Target::new(Capabilities::all());
        match self {
            Self::Cuda => {
                target.subgroups = Some(cuda::WARPS);
                // `sinf` and `cosf` of one angle each reduce it again.
                target.capabilities -= Capabilities::QUICK_ANGLES;
                // It has only one compiler.
                target.workarounds = Workarounds::HIDE_NARROW_ARITHMETIC | Workarounds::HIDE_REPEATED_TERMS;
                target.tuning.late = LatePasses::LOADS;
            }
            Self::OpenCl => target.capabilities -= Capabilities::OPAQUE_VALUES,
        }
        target
    }
}

/// How to emit a kernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The language.
    pub dialect: Dialect,
    /// What kernels are legalised for: [`Dialect::target`], with the workarounds that the driver needs.
    pub target: Target,
    /// Whether `#line` directives tie each statement to its line of Rust.
    pub line_info: bool,
    /// CUDA only, for a GPU with programmatic dependent launch: whether launches may start early.
    /// See [`TranslationUnit::chained`].
    pub chain: bool,
    /// OpenCL only: how the device offers subgroups, if it does.
    pub subgroups: Option<Subgroups>,
    /// CUDA only: whether to declare the group's size. That overrides any limit on registers.
    pub launch_bounds: bool,
}

impl Options {
    /// Plain text in `dialect`.
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, target: dialect.target(), line_info: false, chain: false, subgroups: None, launch_bounds: true }
    }
}

/// A kernel as text, and what it takes to build and launch it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TranslationUnit {
    /// The whole translation unit.
    pub text: String,
    /// The name of the entry point.
    pub entry: String,
    /// The OpenCL extensions that the text enables.
    pub extensions: Vec<&'static str>,
    /// The dynamic shared memory that a CUDA launch must ask for, where there is too much to declare statically.
    pub dynamic_local_bytes: u64,
    /// Whether the kernel itself waits for the one before it, so that CUDA may start it early.
    pub chained: bool,
}

/// What a dialect cannot express.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unsupported {
    /// A subgroup id or operation.
    Subgroups,
    /// A call to a function in native code.
    ExternalFunctions,
    /// Printing, the heap or an id, in a function that native code calls.
    NeedsLaunch,
}

impl std::fmt::Display for Unsupported {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Subgroups => "OpenCL C 1.2 has no subgroups",
            Self::ExternalFunctions => "OpenCL C kernels cannot call external functions",
            Self::NeedsLaunch => "it prints, allocates or asks for an id, and only a launch from Rust provides those",
        })
    }
}

impl std::error::Error for Unsupported {}

/// Emits a verified kernel in device form.
pub fn emit(kernel: &Kernel, options: &Options) -> Result<TranslationUnit, Unsupported> {
    let mut kernel = kernel.clone();
    legalize(&mut kernel, &options.target);
    match options.dialect {
        Dialect::Cuda => Ok(cuda::emit(&kernel, options)),
        Dialect::OpenCl => opencl::emit(&kernel, options),
    }
}
