//! What is expected of the drivers behind the wgpu back end.

use falx::Feature::{CooperativeLaunch, ExternalFunctions, Fences, ForeignMemory, ForwardProgress, MappedMemory};

use super::Expectations;

pub(super) const DRIVERS: &[Expectations] = &[Expectations {
    backend: "wgpu",
    matching: "llvmpipe",
    lacks: &[CooperativeLaunch, ExternalFunctions, Fences, ForeignMemory, ForwardProgress, MappedMemory],
    failures: &[],
}];
