//! One block of a back end's memory, and a command's use of it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use falx_core::backend::{Access, Binding, Memory, MemoryKind, Region};
use falx_scheduler::sync::Mutex;
use falx_scheduler::{WeakScheduler, process, threads};
use smallvec::SmallVec;

use crate::bytes::{self, Bytes};
use crate::hazards::Hazards;
use crate::poison::Poison;
use crate::{ALLOCATION_RANK, MemInfo, Pool};

pub(crate) type Destructor = Box<dyn FnOnce() + Send>;

/// A block, shared by the program's handles and by the commands that use it.
///
/// A pooled block may begin a new *life*, as another buffer, while commands of the last are still in flight. Its
/// hazards carry over, which is what makes the pool stream-ordered.
pub struct Allocation {
    /// Taken only when the block is destroyed.
    pub(crate) memory: Option<Box<dyn Memory>>,
    pub(crate) kind: MemoryKind,
    pub(crate) capacity: u64,
    address: u64,
    pub(crate) pool: Weak<Pool>,
    pub(crate) origin: Origin,
    /// How many `MemInfo`s there are. Commands are not counted.
    pub(crate) handles: AtomicUsize,
    /// Whether a destructor or a weak reference could tell if its life ended before its last use.
    pub(crate) is_observed: AtomicBool,
    pub(crate) life: AtomicU32,
    /// How often its poison has been reported. It may wrap.
    pub(crate) reports: AtomicU16,
    /// Whether `State::poison` has anything, so that success takes no lock.
    pub(crate) is_poisoned: AtomicBool,
    pub(crate) state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// From the driver, and goes back to the pool.
    Pool,
    /// From the program's own allocator.
    Allocator,
    /// Adopted.
    Foreign,
}

#[derive(Default)]
pub(crate) struct State {
    pub hazards: Hazards,
    pub poison: Poison,
    pub tenure: Tenure,
    /// The queue that it was last allocated for.
    pub home: Option<WeakScheduler>,
    /// The size that it counts for in the device's statistics, if it is a program's.
    pub counted: Option<u64>,
    pub destructors: Vec<Destructor>,
    /// Whether its buffer has moved on to another block.
    pub is_resized: bool,
}

/// Where a block stands with its pool.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Tenure {
    /// The pool has handed it out, and it has a handle.
    Owned,
    /// It has no handle, and the pool may hand it out again. If held work still uses it, this is its place in the
    /// pool's backlog.
    Spare(Option<u64>),
    /// The pool hears of it only when it is dropped.
    #[default]
    Detached,
}

impl Allocation {
    pub(crate) fn new(
        memory: Box<dyn Memory>,
        kind: MemoryKind,
        capacity: u64,
        pool: &Arc<Pool>,
        origin: Origin,
    ) -> Self {
        let host = memory.host_address().map(|pointer| pointer.addr().get() as u64);
        Self {
            address: memory.device_address().filter(|_| kind == MemoryKind::Device).or(host).unwrap_or(0),
            memory: Some(memory),
            kind,
            capacity,
            pool: Arc::downgrade(pool),
            origin,
            handles: AtomicUsize::new(0),
            is_observed: AtomicBool::new(false),
            life: AtomicU32::new(0),
            reports: AtomicU16::new(0),
            is_poisoned: AtomicBool::new(false),
            state: Mutex::new(ALLOCATION_RANK, State::default()),
        }
    }

    /// Where it lives.
    #[inline]
    pub fn kind(&self) -> MemoryKind {
        self.kind
    }

    /// What its alignment is judged by: its address, or 0 if it has none.
    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }

    #[inline]
    pub(crate) fn memory(&self) -> &dyn Memory {
        self.memory.as_deref().expect("memory is taken only from a block that nobody can reach")
    }

    /// Whether other code allocated it.
    pub fn is_adopted(&self) -> bool {
        self.origin == Origin::Foreign
    }

    /// Whether its buffer has moved on to another block.
    pub fn is_resized(&self) -> bool {
        self.state.lock().is_resized
    }

    /// Notes that its buffer has moved on to another block.
    pub fn set_resized(&self) {
        self.state.lock().is_resized = true;
    }

    pub(crate) fn host_bytes(&self, offset: u64) -> *mut u8 {
        let start = self.memory().host_address().expect("pinned and mapped memory has a host address");
        start.as_ptr().wrapping_add(offset as usize)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Some(memory) = self.memory.take() else { return };
        let State { counted, destructors, .. } = std::mem::take(self.state.get_mut());
        if process::is_forked() {
            return std::mem::forget((memory, destructors));
        }
        let pool = self.pool.upgrade();
        let Self { kind, capacity, origin, .. } = *self;
        if let Some(pool) = &pool {
            pool.end_life(&*memory, counted);
        }
        let destroy = move || {
            // A program's destructors may still read the memory, and its finalizer, the first, frees it.
            destructors.into_iter().rev().for_each(threads::run_program_code);
            if let Some(pool) = pool {
                pool.take_back(memory, kind, capacity, origin);
            }
        };
        falx_scheduler::destroy(destroy);
    }
}

/// All the memory of one command.
pub type Uses = SmallVec<[Use; 4]>;

/// A run of bytes that a command reads or writes. It keeps the block alive.
#[derive(Clone)]
pub struct Use {
    pub(crate) allocation: Arc<Allocation>,
    offset: u64,
    len: u64,
    /// The allocation's counts when the command was made, which say what poison it sees.
    pub(crate) life: u32,
    pub(crate) reports: u16,
    pub(crate) writes: bool,
    pub(crate) overwrites: bool,
}

impl Use {
    #[inline]
    pub(crate) fn new(allocation: &Arc<Allocation>, offset: u64, len: u64, writes: bool) -> Self {
        debug_assert!(offset + len <= allocation.capacity);
        let life = allocation.life.load(Relaxed);
        let reports = allocation.reports.load(Relaxed);
        Self { allocation: allocation.clone(), offset, len, life, reports, writes, overwrites: false }
    }

    /// Makes it a write that replaces all that the buffer holds, by itself or with the commands right after it.
    #[must_use]
    #[inline]
    pub fn overwriting(self) -> Self {
        Self { writes: true, overwrites: true, ..self }
    }

    /// The same use, for a command that is made now.
    pub fn again(&self) -> Self {
        self.at(&self.allocation, self.offset)
    }

    /// Makes a use of some part of `from` into one of the same part of `to`.
    pub(crate) fn relocate(&mut self, from: &MemInfo, to: &MemInfo) {
        *self = self.at(&to.allocation, self.offset - from.offset + to.offset);
    }

    fn at(&self, allocation: &Arc<Allocation>, offset: u64) -> Self {
        Self { overwrites: self.overwrites, ..Self::new(allocation, offset, self.len, self.writes) }
    }

    /// Makes it stand for a `later` use of the same block too, as far as order and failures go.
    pub fn absorb(&mut self, later: &Self) {
        let hull = (self.offset..self.offset + self.len).hull(&(later.offset..later.offset + later.len));
        self.offset = hull.start;
        self.len = hull.end - hull.start;
        self.writes |= later.writes;
    }

    /// The bytes that failures pass through. There is always one, so that even an empty buffer can be marked.
    #[inline]
    pub(crate) fn bytes(&self) -> Range<u64> {
        if self.overwrites { bytes::WHOLE } else { self.offset..self.offset + self.len.max(1) }
    }

    /// The bytes that it is ordered by: whole words, since a device may store part of one by rewriting all of it.
    #[inline]
    pub(crate) fn words(&self) -> Range<u64> {
        let Range { start, end } = self.bytes();
        start & !3..end.saturating_add(3) & !3
    }

    /// Its block.
    #[inline]
    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.allocation
    }

    /// Whether the command may write the bytes.
    #[inline]
    pub fn writes(&self) -> bool {
        self.writes
    }

    /// The bytes, for a back end.
    #[inline]
    pub fn region(&self) -> Region<'_> {
        Region { memory: self.allocation.memory(), offset: self.offset, len: self.len }
    }

    /// The bytes, for a kernel.
    #[inline]
    pub fn binding(&self) -> Binding<'_> {
        Binding::new(self.region(), if self.writes { Access::Write } else { Access::Read })
    }

    /// The bytes on the host. The block must be pinned or mapped.
    pub fn host_bytes(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.allocation.host_bytes(self.offset), self.len as usize)
    }
}
