//! A device's stream-ordered pool of whole blocks.
//!
//! A block is spare as soon as its last handle has gone, though commands may still be using it. A request is met in
//! the first of these ways that works: by a spare block, by one that it waits for because held work has too many
//! ([`backlog`]), by a new block ([`growth`]), or by making room for one ([`shortage`]).

mod accounts;
mod backlog;
mod growth;
mod request;
mod shortage;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use accounts::Account;
pub use accounts::MemoryStats;
use backlog::Backlog;
use falx_core::backend::{ALIGNMENT, Memory, MemoryKind};
use falx_core::{DeviceInfo, Error, ErrorKind, Result};
use falx_scheduler::sync::Mutex;
use falx_scheduler::{DeviceState, Scheduler, process};
pub use request::{Readiness, Request};
use rustc_hash::FxHashMap;

use crate::allocation::{Origin, Tenure};
use crate::hazards::Stamp;
use crate::poison::Poison;
use crate::{Allocation, Allocator, MemInfo, POOL_RANK, debug};

/// How many blocks are tried at each end of a size's list: the newest are likely on this queue, the oldest idle.
const CANDIDATES: usize = 4;
const KINDS: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Mapped];

/// The memory of one device.
pub struct Pool {
    device: Arc<DeviceState>,
    max_block: u64,
    device_total: Option<u64>,
    debug: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// In the order of [`KINDS`].
    shelves: [Shelf; 3],
    limit: Option<u64>,
    allocator: Option<Arc<dyn Allocator>>,
    /// Only the counts of the program's allocations are kept up here.
    stats: MemoryStats,
    /// How many threads are waiting for room.
    shortages: usize,
}

/// The blocks of one kind.
#[derive(Default)]
struct Shelf {
    /// Blocks that have no handle, by capacity, oldest first. Commands may still be using them.
    spare: FxHashMap<u64, VecDeque<Arc<Allocation>>>,
    account: Account,
    backlog: Backlog,
}

impl State {
    #[inline]
    fn shelf(&mut self, kind: MemoryKind) -> &mut Shelf {
        &mut self.shelves[kind as usize]
    }
}

impl Pool {
    /// An empty pool. With `debug` it reuses nothing, scribbles on new and freed memory, and lists leaks at exit.
    pub fn new(device: Arc<DeviceState>, info: &DeviceInfo, debug: bool) -> Arc<Self> {
        let max_block = info.limits.allocation.min(isize::MAX as u64) / ALIGNMENT * ALIGNMENT;
        let device_total = (info.memory > 0).then_some(info.memory);
        Arc::new(Self { device, max_block, device_total, debug, state: Mutex::new(POOL_RANK, State::default()) })
    }

    /// How much is in use.
    pub fn stats(&self) -> MemoryStats {
        let device_free = self.device.context().free_memory();
        let state = self.state.lock();
        let [reserved_bytes, pinned, mapped] = state.shelves.each_ref().map(|shelf| shelf.account.reserved);
        let reserved_host_bytes = pinned + mapped;
        MemoryStats { reserved_bytes, reserved_host_bytes, device_free, device_total: self.device_total, ..state.stats }
    }

    /// Bounds the device memory that it reserves.
    pub fn set_limit(&self, limit: Option<u64>) {
        self.state.lock().limit = limit;
    }

    /// Whether the program has set a limit.
    pub fn has_limit(&self) -> bool {
        self.state.lock().limit.is_some()
    }

    /// Takes the program's later buffers from `allocator`.
    pub fn set_allocator(&self, allocator: Option<Arc<dyn Allocator>>) {
        let replaced = std::mem::replace(&mut self.state.lock().allocator, allocator);
        drop(replaced);
    }

    /// Whether `memory` is this device's.
    pub fn holds(&self, memory: &MemInfo) -> bool {
        std::ptr::eq(memory.allocation.pool.as_ptr(), self)
    }

    /// A block for `queue`. This may call the driver, and wait for work whose blocks have been dropped.
    #[inline]
    pub fn allocate(self: &Arc<Self>, queue: &Arc<Scheduler>, request: Request) -> Result<MemInfo> {
        self.try_allocate(queue, request)?.map_or_else(|| self.allocate_slowly(queue, request), Ok)
    }

    /// A spare block for `queue`, if there is one. Never waits, and never calls the driver.
    #[inline]
    pub fn try_allocate(&self, queue: &Arc<Scheduler>, request: Request) -> Result<Option<MemInfo>> {
        self.device.check()?;
        Ok(self.reuse(queue, request, self.capacity(request)?, CANDIDATES))
    }

    #[cold]
    fn allocate_slowly(self: &Arc<Self>, queue: &Arc<Scheduler>, request: Request) -> Result<MemInfo> {
        let capacity = self.capacity(request)?;
        if request.is_optional {
            return self.grow_if_roomy(queue, request, capacity);
        }
        if let Some(memory) = self.wait_for_backlog(queue, request, capacity) {
            return Ok(memory);
        }
        self.limit_surplus(queue, request.kind, capacity);
        self.grow_or_make_room(queue, request, capacity)
    }

    /// The size of the block for a request: one of eight steps between powers of two, so that blocks can be reused.
    #[inline]
    fn capacity(&self, request: Request) -> Result<u64> {
        let needed = request.needed();
        if needed > self.max_block {
            let device = self.device.name();
            let max = self.max_block;
            let message = format!("cannot allocate {needed} bytes: {device} allows {max} in one buffer; use several");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        let step = (needed.next_power_of_two() / 16).clamp(ALIGNMENT, 32 << 20);
        Ok(needed.next_multiple_of(step).min(self.max_block))
    }

    /// A spare block that suits, from among the first and last `candidates` of its size.
    #[inline]
    fn reuse(&self, queue: &Arc<Scheduler>, request: Request, capacity: u64, candidates: usize) -> Option<MemInfo> {
        let State { shelves, allocator, stats, shortages, .. } = &mut *self.state.lock();
        if self.debug || allocator.is_some() && request.is_counted && request.kind == MemoryKind::Device {
            return None;
        }
        let allows = |stamp: &Stamp| match request.readiness {
            _ if stamp.is_complete() => true,
            _ if !stamp.queue.is(queue) => false,
            Readiness::Idle => false,
            // A block that is handed on while it is in flight never falls idle, which another thread is waiting for.
            _ if stamp.is_issued() => *shortages == 0,
            Readiness::Issued => false,
            Readiness::Submitted => true,
        };
        let Shelf { spare, account, backlog } = &mut shelves[request.kind as usize];
        let blocks = spare.get_mut(&capacity)?;
        let newest = (0..blocks.len()).rev().take(candidates);
        let at = newest.chain(0..blocks.len().min(candidates)).find(|&at| {
            let block = &mut *blocks[at].state.lock();
            let suits = block.hazards.stamps().iter().all(allows);
            if suits {
                if let (Tenure::Spare(Some(place)), Some(home)) = (block.tenure, &block.home) {
                    backlog.remove(home, place);
                }
                if !block.home.as_ref().is_some_and(|home| home.is(queue)) {
                    block.home = Some(queue.downgrade());
                }
                block.hazards.forget_guards();
                block.tenure = Tenure::Owned;
                block.counted = request.counted();
                block.is_resized = false;
            }
            suits
        })?;
        let block = blocks.remove(at)?;
        block.life.fetch_add(1, Relaxed);
        account.own(capacity);
        stats.count(request.counted());
        Some(request.handle(block))
    }

    fn account(&self, kind: MemoryKind) -> Account {
        self.state.lock().shelf(kind).account
    }

    /// The most that may be reserved.
    fn limit(&self, state: &State, kind: MemoryKind) -> Option<u64> {
        // A driver that overcommits, as the host does, would otherwise fail only when the memory is touched.
        state.limit.into_iter().chain(self.device_total).min().filter(|_| kind == MemoryKind::Device)
    }

    /// Notes that a block serves another request, without having come back in between.
    pub(crate) fn recount(&self, block: &Allocation, request: Request) {
        let stats = &mut self.state.lock().stats;
        stats.uncount(std::mem::replace(&mut block.state.lock().counted, request.counted()));
        stats.count(request.counted());
    }

    /// Takes note that a block's last handle has gone.
    ///
    /// No new use can come, so it is spare from now on, unless someone could tell that its life ended early.
    #[inline]
    pub(crate) fn release(&self, block: &Arc<Allocation>) {
        let State { shelves, stats, .. } = &mut *self.state.lock();
        let Shelf { spare, account, backlog } = &mut shelves[block.kind as usize];
        let state = &mut *block.state.lock();
        if state.tenure != Tenure::Owned {
            return;
        }
        account.owned -= block.capacity;
        let held = state.hazards.stamps().iter().filter(|stamp| !stamp.is_issued()).max_by_key(|stamp| stamp.last_use);
        let place = held.zip(state.home.as_ref()).map(|(last_use, home)| backlog.add(home, last_use, block.capacity));
        if block.origin != Origin::Pool || block.is_observed.load(Relaxed) || self.debug {
            state.tenure = Tenure::Detached;
            return;
        }
        state.tenure = Tenure::Spare(place);
        stats.uncount(state.counted.take());
        if block.is_poisoned.load(Relaxed) && state.hazards.stamps().iter().all(Stamp::is_complete) {
            state.poison = Poison::default();
            block.is_poisoned.store(false, Relaxed);
        }
        spare.entry(block.capacity).or_default().push_back(block.clone());
    }

    /// Notes that the last reference to a block has gone.
    pub(crate) fn end_life(&self, memory: &dyn Memory, counted: Option<u64>) {
        self.state.lock().stats.uncount(counted);
        if self.debug {
            debug::note_released(memory);
        }
    }

    /// Takes the memory of such a block, once its destructors have run.
    pub(crate) fn take_back(
        self: &Arc<Self>,
        memory: Box<dyn Memory>,
        kind: MemoryKind,
        capacity: u64,
        origin: Origin,
    ) {
        match origin {
            Origin::Foreign => {}
            Origin::Allocator => self.state.lock().shelf(kind).account.reserved -= capacity,
            Origin::Pool => {
                if self.debug && process::check().is_ok() {
                    // On a lost device nothing can see the pattern anyway.
                    drop(debug::scribble(self.device.context(), &*memory, kind, capacity, debug::FREED));
                }
                let block = Arc::new(Allocation::new(memory, kind, capacity, self, origin));
                self.state.lock().shelf(kind).spare.entry(capacity).or_default().push_back(block);
            }
        }
    }

    /// Gives every idle spare block back to the driver, and forgets how much the program has needed.
    pub fn trim(&self) {
        self.free_idle(&KINDS);
        self.state.lock().shelves.iter_mut().for_each(|Shelf { account, .. }| account.peak_owned = account.owned);
    }

    /// Gives the idle spare blocks of these kinds back to the driver, and says whether there were any.
    fn free_idle(&self, kinds: &[MemoryKind]) -> bool {
        let mut idle = Vec::new();
        let mut state = self.state.lock();
        for &kind in kinds {
            state.shelf(kind).spare.retain(|_, blocks| {
                for block in std::mem::take(blocks) {
                    match Arc::try_unwrap(block) {
                        Ok(block) => idle.push(block),
                        Err(in_use) => blocks.push_back(in_use),
                    }
                }
                !blocks.is_empty()
            });
        }
        // Freeing can wait for the whole device, so it comes after the lock. Until it ends, the block is reclaimable.
        drop(state);
        for block in &mut idle {
            drop(block.memory.take());
            self.state.lock().shelf(block.kind).account.reserved -= block.capacity;
        }
        !idle.is_empty()
    }
}
