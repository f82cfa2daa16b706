//! The passes that make a kernel faster. None changes what it computes.

mod aliasing;

use crate::prepare::run;
use crate::{Kernel, Options, Shape, Var};

/// How a range's items are shared among threads.
pub(crate) struct Items {
    /// How many neighbours, in the last dimension, one thread does.
    pub per_thread: u32,
    /// Holds which of them is running, at every check.
    pub current: Option<Var>,
}

/// Optimises a kernel that still has its checks and its range.
pub(crate) fn source_form(kernel: &mut Kernel, _shape: &Shape, options: &Options) -> Items {
    if options.restrict {
        aliasing::mark_restrict(kernel);
    }
    run(kernel, aliasing::hide_racy_indices);
    Items { per_thread: 1, current: None }
}

/// Cleans up after the passes that lead to device form.
pub(crate) fn device_form(_kernel: &mut Kernel, _options: &Options) {}
