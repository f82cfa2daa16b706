//! The kernel language of falx.

mod kernel;

pub use kernel::{Kernel, LowerError};

/// One work-item of a launch over a `Range`.
#[derive(Clone, Copy, Debug)]
pub struct Item<const D: usize>(());

/// One work-item of a launch over an `NdRange`.
#[derive(Clone, Copy, Debug)]
pub struct NdItem<const D: usize>(());
