//! The middle layer of falx's runtime: allocations, and their uses by commands. Programs use the `falx` crate instead.
//!
//! A [`MemInfo`] is the program's handle to an [`Allocation`], and a [`Use`] is a command's. From the uses follow the
//! order of commands ([`hazards`]) and the way of a failure through the data ([`poison`]). The [`Pool`] takes a block
//! back as soon as its last handle has gone, and a graph's [`Arena`] does the same while it is recorded.

mod allocation;
mod allocator;
mod arena;
mod bytes;
mod debug;
pub mod hazards;
mod meminfo;
pub mod poison;
mod pool;
mod stamps;

pub use allocation::{Allocation, Use, Uses};
pub use allocator::Allocator;
pub use arena::Arena;
use falx_scheduler::sync::Rank;
pub use meminfo::{MemInfo, MemInfoExt, WeakMemInfo};
pub use pool::{MemoryStats, Pool, Readiness, Request};

const POOL_RANK: Rank = Rank::first("a pool");
const ALLOCATION_RANK: Rank = POOL_RANK.then("an allocation").nested();
