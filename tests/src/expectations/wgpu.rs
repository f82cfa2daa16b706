//! What is expected of the drivers behind the wgpu back end.

use falx::Feature::{CooperativeLaunch, ExternalFunctions, Fences, ForeignMemory, ForwardProgress, MappedMemory};

use super::Expectations;

pub(super) const DRIVERS: &[Expectations] = &[Expectations::of("wgpu", "llvmpipe").lacking(&[
    CooperativeLaunch,
    ExternalFunctions,
    Fences,
    ForeignMemory,
    ForwardProgress,
    MappedMemory,
])];
