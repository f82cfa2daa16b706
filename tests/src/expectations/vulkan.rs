//! What is expected of the drivers behind the Vulkan back end.

use falx::Feature;

use super::Expectations;

pub(super) const DRIVERS: &[Expectations] =
    &[Expectations::of("vulkan", "llvmpipe").lacking(&[Feature::ForeignMemory])];
