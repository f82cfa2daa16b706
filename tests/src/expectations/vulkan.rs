//! What is expected of the drivers behind the Vulkan back end.

use super::Expectations;

pub(super) const DRIVERS: &[Expectations] = &[];
