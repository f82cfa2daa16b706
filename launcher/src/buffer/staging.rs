//! What uploads and downloads share: ordinary host memory goes to and from a device through pinned blocks.
//!
//! A device is never lent the program's memory, so no drop or cancelled future can pull it away. A large transfer
//! goes in chunks on several threads, each with two blocks: one is copied on the host while the other is on the bus.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

use falx_memory::Request;
use falx_scheduler::in_this_task;
use falx_scheduler::sync::{Mutex, Rank};

use crate::Result;
use crate::backend::MemoryKind;
use crate::blocking::released;

pub(super) const CHUNK: usize = 4 << 20;
/// More threads than this gain nothing: the bus or the host's memory is the limit.
const MAX_THREADS: usize = 8;

/// The request for a block to stage `bytes` in.
pub(super) fn block(bytes: usize) -> Request {
    Request::internal(bytes as u64, MemoryKind::Pinned)
}

/// Runs `work` on several threads, each drawing chunks, with their offsets in bytes, until none is left.
pub(super) fn in_parallel<C>(
    chunks: impl ExactSizeIterator<Item = C> + Send,
    work: impl Fn(&dyn Fn() -> Option<(u64, C)>) -> Result<()> + Sync,
) -> Result<()> {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    let threads = (chunks.len() / 2).clamp(1, MAX_THREADS.min(*CORES));
    let chunks = Mutex::new(Rank::LEAF, (0..).step_by(CHUNK).zip(chunks));
    let work = || work(&|| chunks.lock().next());
    thread::scope(|scope| {
        // Whatever a thread that cannot be started would have done falls to the others.
        let spawn = |_| thread::Builder::new().name("falx-staging".into()).spawn_scoped(scope, in_this_task(work)).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        helpers.into_iter().fold(work(), |result, helper| {
            result.and(released(|| helper.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}
