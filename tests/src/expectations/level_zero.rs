//! What is expected of the drivers behind the Level Zero back end.

use falx::Feature::{CooperativeLaunch, ExternalFunctions, ForeignMemory, ForwardProgress};

use super::Expectations;

pub(super) const DRIVERS: &[Expectations] = &[Expectations::of("level-zero", "test driver").lacking(&[
    ForwardProgress,
    CooperativeLaunch,
    ForeignMemory,
    ExternalFunctions,
])];
