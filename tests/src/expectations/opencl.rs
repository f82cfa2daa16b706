//! What is expected of the drivers behind the OpenCL back end.

use falx::Feature::{CooperativeLaunch, ExternalFunctions, ForeignMemory, ForwardProgress, MappedMemory, Subgroups};

use super::Expectations;

const ROUNDS_TWICE: &str = "Oclgrind rounds twice when it converts a signed 64-bit integer to f32";

pub(super) const DRIVERS: &[Expectations] = &[
    Expectations::of("opencl", "").lacking(&[ForwardProgress, CooperativeLaunch, ForeignMemory, ExternalFunctions]),
    Expectations::of("opencl", "Oclgrind")
        .lacking(&[Subgroups, MappedMemory])
        .failing(&[("operators::of_i64", ROUNDS_TWICE), ("operators::of_isize", ROUNDS_TWICE)]),
    Expectations::of("opencl", "Portable Computing").lacking(&[Subgroups]),
];
