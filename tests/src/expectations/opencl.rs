//! What is expected of the drivers behind the OpenCL back end.

use super::Expectations;

pub(super) const DRIVERS: &[Expectations] = &[];
