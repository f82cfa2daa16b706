//! Automatic order: each allocation remembers who last read and wrote its parts, and who may not until the host is done.

use std::sync::Arc;

use falx_core::backend::MemoryKind;
use falx_core::{Error, ErrorKind, Result};
use falx_scheduler::sync::MutexGuard;
use falx_scheduler::{Point, Scheduler, Wait, WeakScheduler};
use futures::channel::oneshot;
use smallvec::SmallVec;

use crate::allocation::State;
use crate::stamps::{self, Stamps, Timeline};
use crate::{Allocation, Use, bytes};

#[derive(Default)]
pub(crate) struct Hazards {
    stamps: Stamps<WeakScheduler>,
    /// How many commands have ever used it.
    pub commands: u64,
    /// The host's guards: how many read it, and the one that writes it.
    host_readers: usize,
    host_writer: Option<Box<HostWriter>>,
}

pub(crate) type Stamp = stamps::Stamp<WeakScheduler>;

struct HostWriter {
    /// The host task that opened the guard.
    task: Option<(WeakScheduler, u64)>,
    /// Dropped with the guard, which wakes their receivers.
    waiters: Vec<oneshot::Sender<()>>,
}

impl Timeline for WeakScheduler {
    #[inline]
    fn has_completed(&self, number: u64) -> bool {
        Self::has_completed(self, number)
    }
}

impl Stamp {
    #[inline]
    pub fn is_issued(&self) -> bool {
        self.queue.has_issued(self.last_use)
    }
}

impl Hazards {
    #[inline]
    pub fn stamps(&self) -> &[Stamp] {
        self.stamps.all()
    }

    /// Whether no use is left once command `number` of `queue` has completed.
    pub fn end_with(&self, queue: &Scheduler, number: u64) -> bool {
        self.stamps().iter().all(|stamp| stamp.is_complete() || stamp.queue.is(queue) && stamp.last_use <= number)
    }

    /// Lifts the guards that were forgotten in its last life.
    #[inline]
    pub fn forget_guards(&mut self) {
        self.host_readers = 0;
        self.host_writer = None;
    }

    #[inline]
    fn check_guards(&self, writes: bool) -> Result<()> {
        if self.host_writer.is_some() || writes && self.host_readers > 0 {
            let message = "the host has this memory open through a guard; drop the guard first";
            return Err(Error::new(ErrorKind::InvalidState, message));
        }
        Ok(())
    }

    /// The commands that an access to all of it would have to wait for.
    fn pending(&self, writes: bool) -> Vec<Point> {
        self.stamps.conflicts(bytes::WHOLE, writes).filter_map(|(queue, number)| queue.pending(number)).collect()
    }

    /// `uses` are all that one command makes of the allocation.
    #[inline]
    fn enter(&mut self, queue: &Arc<Scheduler>, number: u64, uses: &[&Use], waits: &mut Vec<Wait>) {
        self.commands += 1;
        let is_repeated = matches!(uses, [only] if !is_read_at_once(only)
            && self.stamps.repeat(|other| other.is(queue), number, only.words(), only.writes));
        if !is_repeated {
            self.enter_parts(queue, number, uses, waits);
        }
    }

    fn enter_parts(&mut self, queue: &Arc<Scheduler>, number: u64, uses: &[&Use], waits: &mut Vec<Wait>) {
        let is_own = |other: &WeakScheduler| other.is(queue);
        for used in uses {
            let on_host = is_read_at_once(used);
            let conflicts = self.stamps.conflicts(used.words(), used.writes);
            for (other, earlier) in conflicts.filter(|(other, _)| on_host || !is_own(other)) {
                if let Some(point) = other.pending(earlier) {
                    add_wait(waits, Wait { point, on_host });
                }
            }
        }
        // Only now, so that the command never waits for itself.
        for used in uses {
            self.stamps.add((is_own, || queue.downgrade()), number, used.words(), used.writes);
        }
    }
}

/// A back end may read pinned memory as soon as it is asked to copy it.
#[inline]
fn is_read_at_once(used: &Use) -> bool {
    used.allocation.kind == MemoryKind::Pinned && !used.writes
}

/// Of two like waits for one queue, only the later is needed.
fn add_wait(waits: &mut Vec<Wait>, new: Wait) {
    let is_alike = |wait: &&mut Wait| wait.on_host == new.on_host && Arc::ptr_eq(wait.point.queue(), new.point.queue());
    match waits.iter_mut().find(is_alike) {
        Some(wait) if wait.point.number() < new.point.number() => *wait = new,
        Some(_) => {}
        None => waits.push(new),
    }
}

/// Notes that command `number` of `queue` makes these uses, and adds what it must wait for to `waits`.
///
/// All its allocations are locked at once, or two commands could each come first on one and wait for the other.
#[inline]
pub fn enter(queue: &Arc<Scheduler>, number: u64, uses: &[Use], waits: &mut Vec<Wait>) -> Result<()> {
    let mut sorted: SmallVec<[&Use; 8]> = uses.iter().collect();
    sorted.sort_unstable_by_key(|used| Arc::as_ptr(&used.allocation));
    let by_allocation = || sorted.chunk_by(|a, b| Arc::ptr_eq(&a.allocation, &b.allocation));

    let mut states = SmallVec::<[MutexGuard<'_, State>; 8]>::new();
    for uses in by_allocation() {
        let state = uses[0].allocation.state.lock();
        state.hazards.check_guards(uses.iter().any(|used| used.writes))?;
        states.push(state);
    }
    for (state, uses) in states.iter_mut().zip(by_allocation()) {
        state.hazards.enter(queue, number, uses, waits);
    }
    Ok(())
}

impl Use {
    /// A command that writes some of its bytes, and that is still held on the host.
    pub fn held_writer(&self) -> Option<Point> {
        let state = self.allocation.state.lock();
        let mut writers = state.hazards.stamps.conflicts(self.words(), false);
        let (queue, number) = writers.find(|(queue, number)| !queue.has_issued(*number))?;
        queue.pending(number)
    }
}

impl Allocation {
    /// The commands that a write of all of it would have to wait for.
    pub fn pending_uses(&self) -> Vec<Point> {
        self.state.lock().hazards.pending(true)
    }

    /// Whether every command that may still use it is one that `queue` has already given to its driver.
    pub fn is_left_to(&self, queue: &Scheduler) -> bool {
        self.state.lock().hazards.stamps().iter().all(|stamp| stamp.queue.is(queue) && stamp.is_issued())
    }

    /// The running host task that is writing it through a guard, and a future that ends when that guard is dropped.
    pub fn guarding_task(&self) -> Option<(Point, oneshot::Receiver<()>)> {
        let mut state = self.state.lock();
        let HostWriter { task, waiters } = state.hazards.host_writer.as_deref_mut()?;
        let task = task.as_ref().and_then(|(queue, number)| queue.pending(*number))?;
        let (sender, dropped) = oneshot::channel();
        waiters.push(sender);
        Some((task, dropped))
    }
}

/// The host's hold on an allocation. While it lives, commands that conflict with it are refused.
pub struct HostAccess<'a> {
    allocation: &'a Allocation,
    writes: bool,
}

impl<'a> HostAccess<'a> {
    /// Keeps later work out, and gives the earlier work that the host must wait for before it touches the memory.
    pub fn begin(allocation: &'a Allocation, writes: bool) -> Result<(Self, Vec<Point>)> {
        let task = falx_scheduler::running_task().map(|task| (task.queue().downgrade(), task.number()));
        let hazards = &mut allocation.state.lock().hazards;
        hazards.check_guards(writes)?;
        hazards.host_writer = writes.then(|| Box::new(HostWriter { task, waiters: Vec::new() }));
        hazards.host_readers += usize::from(!writes);
        Ok((Self { allocation, writes }, hazards.pending(writes)))
    }
}

impl Drop for HostAccess<'_> {
    fn drop(&mut self) {
        let mut state = self.allocation.state.lock();
        state.hazards.host_readers -= usize::from(!self.writes);
        let writer = state.hazards.host_writer.take();
        // Waking runs an executor's code.
        drop(state);
        drop(writer);
    }
}
