//! What is expected of the drivers behind the OpenCL back end.

use falx::Feature::{CooperativeLaunch, ExternalFunctions, ForeignMemory, ForwardProgress, MappedMemory, Subgroups};

use super::Expectations;

pub(super) const DRIVERS: &[Expectations] = &[
    Expectations {
        backend: "opencl",
        matching: "",
        lacks: &[ForwardProgress, CooperativeLaunch, ForeignMemory, ExternalFunctions],
        failures: &[],
    },
    Expectations { backend: "opencl", matching: "Oclgrind", lacks: &[Subgroups, MappedMemory], failures: &[] },
    Expectations { backend: "opencl", matching: "Portable Computing", lacks: &[Subgroups], failures: &[] },
];
