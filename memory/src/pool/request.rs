//! What a pool is asked for.

use std::sync::Arc;

use falx_core::backend::{ALIGNMENT, MemoryKind};

use crate::{Allocation, MemInfo};

/// What a queue asks of the pool.
#[derive(Clone, Copy)]
pub struct Request {
    /// The size.
    pub bytes: u64,
    /// Where it is to live.
    pub kind: MemoryKind,
    /// A power of two.
    pub align: u64,
    /// What may still be using the block.
    pub readiness: Readiness,
    /// Whether it is the program's, and so counts in the statistics and comes from the program's allocator.
    pub is_counted: bool,
    /// Whether the asker would rather do without than wait, or leave the device short.
    pub is_optional: bool,
}

/// Which earlier work of the asking queue may still be using a block. No other queue's ever is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readiness {
    /// None, so the host may touch it at once.
    Idle,
    /// Work that the device has, which ends by itself. The block can then be used on any queue.
    Issued,
    /// Held work too. That costs nothing if the block's first use is the queue's next command, which waits anyway.
    Submitted,
}

impl Request {
    /// An idle block for the runtime's own use.
    pub fn internal(bytes: u64, kind: MemoryKind) -> Self {
        Self { bytes, kind, align: 1, readiness: Readiness::Idle, is_counted: false, is_optional: false }
    }

    /// A block for the runtime's own use, which the queue's next command writes.
    pub fn scratch(bytes: u64, kind: MemoryKind) -> Self {
        Self { readiness: Readiness::Submitted, ..Self::internal(bytes, kind) }
    }

    /// Scratch memory on the device that the runtime can do without.
    pub fn optional(bytes: u64) -> Self {
        Self { is_optional: true, ..Self::scratch(bytes, MemoryKind::Device) }
    }

    #[inline]
    pub(super) fn counted(self) -> Option<u64> {
        self.is_counted.then_some(self.bytes)
    }

    /// The least that a block must hold, wherever it starts.
    #[inline]
    pub(super) fn needed(self) -> u64 {
        self.bytes.saturating_add(self.align.saturating_sub(ALIGNMENT)).max(1)
    }

    #[inline]
    pub(super) fn handle(self, block: Arc<Allocation>) -> MemInfo {
        let offset = block.address().wrapping_neg() & (self.align - 1);
        MemInfo::new(block, offset, self.bytes)
    }
}
