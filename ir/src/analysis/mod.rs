//! Facts about a kernel that more than one pass needs.

mod uniformity;

pub use uniformity::Uniformity;
