//! Allocations: who holds them, who has used them, and where they go when nobody does.

mod allocation;
mod allocator;
pub(crate) mod debug;
pub(crate) mod hazards;
mod meminfo;
mod pool;

pub(crate) use allocation::{Allocation, Use};
pub use allocator::Allocator;
pub use meminfo::{MemInfo, WeakMemInfo};
pub use pool::MemoryStats;
pub(crate) use pool::{Pool, Request};
