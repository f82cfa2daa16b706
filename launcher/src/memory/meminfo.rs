//! The counted reference to an allocation.

use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::{Arc, Weak};

use super::allocation::{self, Origin};
use super::{Allocation, Pool, Use};
use crate::backend::{MemoryKind, Region};
use crate::process;

/// A counted reference to one allocation. A [`Buffer`](crate::Buffer) is a typed owner of one.
///
/// The memory lives until the last `MemInfo` is gone and the last command that uses it has completed.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let buffer = queue.zeros::<u32>(100)?;
/// let (sender, released) = std::sync::mpsc::channel();
/// buffer.meminfo().on_release(move || sender.send(()).unwrap());
/// drop(buffer);
/// released.recv().unwrap();
/// # Ok::<(), falx::Error>(())
/// ```
pub struct MemInfo {
    pub(crate) allocation: Arc<Allocation>,
    /// Where it starts in the block, which is past the start only for the sake of alignment.
    pub(crate) offset: u64,
    bytes: u64,
}

impl MemInfo {
    /// A handle to a block that is new, or that the caller reaches through another handle.
    pub(crate) fn new(allocation: Arc<Allocation>, offset: u64, bytes: u64) -> Self {
        allocation.handles.fetch_add(1, Relaxed);
        Self { allocation, offset, bytes }
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.bytes as usize
    }

    /// Where it lives.
    pub fn kind(&self) -> MemoryKind {
        self.allocation.kind
    }

    /// Its address as native code on the device sees it, where the driver has such addresses.
    ///
    /// falx neither orders nor keeps alive for work that it does not know of.
    pub fn device_address(&self) -> Option<u64> {
        self.allocation.memory().device_address().map(|start| start + self.offset)
    }

    /// Its address on the host, if it has one. Using it is up to the caller to order; a guard does that safely.
    pub fn host_address(&self) -> Option<NonNull<u8>> {
        self.allocation.memory().host_address().and_then(|_| NonNull::new(self.host_bytes()))
    }

    /// Has `destructor` run exactly once, after the memory's last use and before it is reused.
    ///
    /// It runs where the last handle is dropped or, if a command outlives that, on a worker thread soon after the
    /// command completes. No lock is held, so it may call falx. Several run in the reverse of this order.
    pub fn on_release(&self, destructor: impl FnOnce() + Send + 'static) {
        self.allocation.observed.store(true, Relaxed);
        self.allocation.state.lock().destructors.push(Box::new(destructor));
    }

    /// A reference that does not keep the memory alive, and so can tell when it has been released.
    pub fn downgrade(&self) -> WeakMemInfo {
        self.allocation.observed.store(true, Relaxed);
        WeakMemInfo { allocation: Arc::downgrade(&self.allocation), offset: self.offset, bytes: self.bytes }
    }

    pub(crate) fn is_from(&self, pool: &Arc<Pool>) -> bool {
        self.allocation.pool.as_ptr() == Arc::as_ptr(pool)
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        Region { memory: self.allocation.memory(), offset: self.offset, len: self.bytes }
    }

    pub(crate) fn used(&self, write: bool) -> Use {
        Use::new(&self.allocation, self.offset, self.bytes, write)
    }

    /// Where it is on the host. It must be pinned or mapped.
    pub(crate) fn host_bytes(&self) -> *mut u8 {
        allocation::host_bytes(&self.allocation, self.offset)
    }
}

impl Clone for MemInfo {
    fn clone(&self) -> Self {
        Self::new(self.allocation.clone(), self.offset, self.bytes)
    }
}

impl Drop for MemInfo {
    fn drop(&mut self) {
        let allocation = &self.allocation;
        // With the last handle gone no new use can come, so the pool may offer the block to work that is ordered
        // after the old, unless someone could notice.
        if allocation.handles.fetch_sub(1, AcqRel) == 1
            && allocation.origin == Origin::Pool
            && !allocation.observed.load(Relaxed)
            && !process::is_forked()
            && let Some(pool) = allocation.pool.upgrade()
        {
            pool.offer(allocation);
        }
    }
}

/// Two are equal if they refer to the same allocation.
impl PartialEq for MemInfo {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
    }
}

impl Eq for MemInfo {}

impl fmt::Debug for MemInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemInfo").field("size", &self.bytes).field("kind", &self.kind()).finish_non_exhaustive()
    }
}

/// A reference to an allocation that does not keep it alive.
#[derive(Clone, Debug)]
pub struct WeakMemInfo {
    allocation: Weak<Allocation>,
    offset: u64,
    bytes: u64,
}

impl WeakMemInfo {
    /// The allocation, if a handle or a command still holds it.
    pub fn upgrade(&self) -> Option<MemInfo> {
        self.allocation.upgrade().map(|allocation| MemInfo::new(allocation, self.offset, self.bytes))
    }
}
