//! The benchmarks, one file a family. A `.cu` file beside one holds its hand-written baselines.

pub mod algorithms;
mod checks;
mod cpu;
mod cpu_algorithms;
mod halves;
mod kernels;
mod language;
mod launch;
#[cfg(feature = "opencl")]
mod opencl;
pub mod ptx;
mod reductions;
mod soak;
pub mod solvers;
mod stream;
mod tiles;
mod transfer;
mod vectors;
#[cfg(feature = "vulkan")]
mod vulkan;
#[cfg(feature = "wgpu")]
mod wgpu;

use crate::harness::Case;

/// In the order in which they run.
pub fn all() -> impl Iterator<Item = &'static Case> {
    [
        launch::CASES,
        #[cfg(feature = "vulkan")]
        vulkan::CASES,
        stream::CASES,
        halves::CASES,
        kernels::CASES,
        language::CASES,
        solvers::CASES,
        transfer::CASES,
        algorithms::CASES,
        tiles::CASES,
        cpu_algorithms::CASES,
        reductions::CASES,
        ptx::CASES,
        cpu::CASES,
        vectors::CASES,
        checks::CASES,
        #[cfg(feature = "wgpu")]
        wgpu::CASES,
        #[cfg(feature = "opencl")]
        opencl::CASES,
        soak::CASES,
    ]
    .into_iter()
    .flatten()
}
