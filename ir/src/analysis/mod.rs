//! Facts about a kernel that more than one pass needs.

mod slice;
mod uniformity;

pub(crate) use slice::Slice;
pub(crate) use uniformity::Uniformity;
