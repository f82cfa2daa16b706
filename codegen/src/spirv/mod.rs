//! SPIR-V, in its two flavours: [`shader`] for Vulkan, and [`kernel`] for Level Zero and OpenCL.
//!
//! Both share the translation of control flow, arithmetic and memory accesses. They differ in how arguments arrive,
//! in what a pointer is, and in their libraries.

mod access;
mod arithmetic;
mod function;
mod kernel;
mod parse;
mod reflect;
mod shader;
#[cfg(test)]
mod tests;
mod writer;

pub use kernel::{KernelOptions, kernel};
pub use parse::Malformed;
pub use reflect::{Descriptor, Entry, Field, Reflection, reflect};
pub use rspirv::spirv::Capability;
pub use shader::{FloatControls, Shader, ShaderOptions, shader};

/// The name of every module's entry point.
pub const ENTRY: &str = "falx_kernel";

/// Why a kernel has no translation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// It calls a function in native code.
    External(String),
    /// One piece of its memory is larger than a module can declare.
    TooLarge {
        /// The name of the root.
        name: String,
        /// Its size.
        bytes: u64,
        /// The largest size that would do.
        limit: u64,
    },
    /// Its control flow is nested more deeply than SPIR-V allows.
    TooDeep(u32),
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::External(name) => write!(f, "SPIR-V cannot call the external function `{name}`"),
            Self::TooLarge { name, bytes, limit } => {
                write!(f, "`{name}` takes {bytes} bytes, but SPIR-V allows it {limit}; pass it in a buffer instead")
            }
            Self::TooDeep(limit) => write!(f, "its loops and branches nest more than {limit} deep; flatten them"),
        }
    }
}

impl std::error::Error for Error {}
