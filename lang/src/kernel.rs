//! What the launcher needs of a kernel.

use std::fmt;

use falx_ir::Location;

use crate::lower::KernelDefinition;

/// One instance of a kernel, whose items each return an `R`. `#[kernel]` implements it.
///
/// # Safety
/// The IR that [`Kernel::lower`] gives must declare the parameters and buffers of [`Kernel::Params`], in order, and
/// must keep every access within its root.
pub unsafe trait Kernel<R = ()>: 'static {
    /// [`Item`](crate::Item), [`NdItem`](crate::NdItem) or [`Group`](crate::Group).
    type Item;
    /// A tuple of the types of the parameters, as the kernel sees them.
    type Params;
    /// The name in faults, logs and profiles.
    const NAME: &'static str;
    /// Whether its crate is built with debug assertions, so that its launches are checked for races.
    const DEBUG_ASSERTIONS: bool = false;
    /// What `#[kernel]` knows of it. Without that it cannot be reduced, nor launched over a range with a start.
    #[doc(hidden)]
    const DEFINITION: Option<fn() -> KernelDefinition> = None;

    /// The kernel in source form, given the launch-time constants among its arguments.
    fn lower(constants: &[u64]) -> Result<falx_ir::Kernel, LowerError>;
}

/// Something in a kernel that cannot run on a device, and that shows only once every call is inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LowerError {
    /// Where it is.
    pub location: Location,
    /// What it is, and what to do.
    pub message: String,
}

impl fmt::Display for LowerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Location { file, line, column } = self.location;
        write!(f, "{file}:{line}:{column}: {}", self.message)
    }
}

impl std::error::Error for LowerError {}
