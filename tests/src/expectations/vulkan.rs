//! What is expected of the drivers behind the Vulkan back end.

use falx::Feature;

use super::Expectations;

pub(super) const DRIVERS: &[Expectations] =
    &[Expectations { backend: "vulkan", matching: "llvmpipe", lacks: &[Feature::ForeignMemory], failures: &[] }];
