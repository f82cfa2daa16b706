//! What is expected of the drivers behind the wgpu back end.

use super::Expectations;

pub(super) const DRIVERS: &[Expectations] = &[];
