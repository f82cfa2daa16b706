//! What is expected of the drivers behind the Level Zero back end.

use super::Expectations;

pub(super) const DRIVERS: &[Expectations] = &[];
