//! The CPU back end of falx.
//!
//! Cranelift compiles each kernel to machine code. A work-group runs on one thread, as loops over its items, several
//! at a time in the lanes of vectors. The groups of a launch spread over all cores.

mod compile;
mod device;
mod host;
mod memory;
mod program;
mod stream;
mod target;
mod team;
#[cfg(test)]
mod tests;

// The pass fuzzer's kernels and its interpreter, which find each other at the root of a crate.
#[cfg(test)]
#[path = "../../ir/tests/passes/generate/mod.rs"]
mod generate;
#[cfg(test)]
#[allow(dead_code, reason = "the tests of the passes use the rest")]
#[path = "../../ir/tests/passes/interpret.rs"]
mod interpret;
#[cfg(test)]
#[allow(dead_code, reason = "the tests of the passes use the rest")]
#[path = "../../ir/tests/passes/launch.rs"]
mod launch;

/// The lanes in a subgroup: as many `u32`s as fit in a vector.
const SUBGROUP_SIZE: u32 = 4;

/// The most items in a group.
const MAX_GROUP_ITEMS: u32 = 1024;

/// The back end named `cpu`. It has one adapter, which can be opened any number of times.
pub fn backend() -> impl falx_core::backend::Backend {
    device::Cpu
}
