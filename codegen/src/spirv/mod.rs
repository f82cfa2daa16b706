//! SPIR-V, in its two flavours: [`shader`] for Vulkan, and [`kernel`] for Level Zero and OpenCL.
//!
//! Both share the translation of control flow, arithmetic and memory accesses. They differ in how arguments arrive,
//! in what a pointer is, and in their libraries.

mod access;
mod arithmetic;
mod function;
mod kernel;
mod reflect;
mod shader;
#[cfg(test)]
mod tests;
mod writer;

use rspirv::binary::Disassemble;

pub use kernel::{KernelOptions, kernel};
pub use reflect::{Descriptor, Entry, Field, Reflection, reflect};
pub use rspirv::spirv::Capability;
pub use shader::{FloatControls, Shader, ShaderOptions, shader};

/// The name of every module's entry point.
pub const ENTRY: &str = "falx_kernel";

/// Why a kernel has no translation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It calls a function in native code.
    #[error("SPIR-V cannot call the external function `{0}`")]
    External(String),
    /// One piece of its memory is larger than a module can declare.
    #[error("`{name}` takes {bytes} bytes, but SPIR-V allows it {limit}; pass it in a buffer instead")]
    TooLarge {
        /// The name of the root.
        name: String,
        /// Its size.
        bytes: u64,
        /// The largest size that would do.
        limit: u64,
    },
    /// Its control flow is nested more deeply than SPIR-V allows.
    #[error("its loops and branches nest more than {0} deep; flatten them")]
    TooDeep(u32),
}

/// A module as text, or `None` if the words are not a module.
pub fn disassemble(words: &[u32]) -> Option<String> {
    Some(rspirv::dr::load_words(words).ok()?.disassemble())
}
